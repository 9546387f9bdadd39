package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui"
)

type reportRun struct {
	inputFlags
	json, csv, ascii bool
	output, html     string
}

func reportCommand() *cobra.Command {
	var r reportRun
	cmd := &cobra.Command{
		Use: "report [FILE...|-]", Short: "Say what happened and why, from history, a job's log or nvidia-smi's output",
		Long: "Say what happened and why: each job with its end and its ranks' peaks, then findings and advice.\n\n" +
			"With no file it reads ddptop's history. A file may be a recording, a pasted nvidia-smi table, a\n" +
			"--query-gpu CSV log or a job's own log, packed or not; - is stdin. It needs no GPU.",
		Example: "  ddptop report --since 12h\n  ddptop report --job 3f9a61c2 -o run.zst    pack one job for a colleague\n" +
			"  ddptop report --html run.html              one page with plots, to share\n" +
			"  ddptop report train.log                    why it died, from what it printed\n" +
			"  ddptop report gpu_log.csv\n  nvidia-smi | ddptop report -",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.paths = args
			if cmd.Flags().Changed("html") {
				return r.writePage(cmd.Context())
			}
			return r.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.json, "json", false, "print JSON")
	flags.BoolVar(&r.csv, "csv", false, "print each rank's memory over time as CSV")
	flags.StringVar(&r.html, "html", "", "write one self-contained page with plots to this `file`; - is stdout")
	flags.StringVarP(&r.output, "output", "o", "", "pack one job's history into this `file`: that of each --job, or else the last to fail or run")
	r.addTo(flags)
	addASCII(flags, &r.ascii)
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "html", "output")
	return cmd
}

func (r *reportRun) run(ctx context.Context) error {
	switch {
	case r.csv:
		return r.printCSV(ctx)
	case r.output != "":
		return r.pack(ctx)
	}
	s, notes, err := r.track(ctx)
	if err != nil {
		return err
	}
	if r.json {
		return jsondoc.Write(os.Stdout, jsondoc.Report(s, notes), true)
	}
	_, err = os.Stdout.WriteString(plain.Report(s, notes, r.ascii))
	return err
}

func (r *reportRun) printCSV(ctx context.Context) error {
	out := bufio.NewWriter(os.Stdout)
	table := plain.NewCSV(out)
	filter := r.shown()
	notes, err := r.follow(ctx, func(look []sample.Sample, s *state.State) error { return table.Add(look, filter.Apply(s)) })
	if err != nil {
		return err
	}
	for _, note := range notes {
		complain(note)
	}
	return errors.Join(table.Close(), out.Flush())
}

func (r *reportRun) pack(ctx context.Context) error {
	excerpt := history.Excerpt{Filter: r.shown()}
	packed := "every job that matches, since a pipe can be read only once"
	if r.reader().CanReread() {
		s, _, err := r.track(ctx)
		if err != nil {
			return err
		}
		jobs := r.jobsToPack(s)
		if len(jobs) == 0 {
			return errors.New("there is no job to pack")
		}
		excerpt.Filter = state.Filter{Jobs: list.Map(jobs, func(j state.Job) string { return j.ID })}
		packed = humanize.List(list.Map(jobs, func(j state.Job) string { return strings.TrimSpace("job " + j.ID + " " + j.Title) }))
	}
	out, err := history.CreateOutput(r.output)
	if err != nil {
		return err
	}
	_, err = r.follow(ctx, func(look []sample.Sample, s *state.State) error { return out.Write(excerpt.Of(look, s)) })
	if err := out.Finish(err); err != nil {
		return err
	}
	complain("packed " + packed)
	pointToHTML(r.output)
	return nil
}

// jobsToPack picks one for each --job, or one of them all.
func (r *reportRun) jobsToPack(s *state.State) []state.Job {
	filters := list.Map(r.shown().Jobs, r.narrowedTo)
	if len(filters) == 0 {
		filters = []state.Filter{{}}
	}
	picked := map[string]bool{}
	for _, filter := range filters {
		if j := jobToPack(filter.Apply(s)); j != nil {
			picked[j.ID] = true
		}
	}
	return list.Filter(s.Jobs, func(j state.Job) bool { return picked[j.ID] })
}

func jobToPack(s *state.State) *state.Job {
	for _, wanted := range []func(state.Job) bool{
		func(j state.Job) bool { return j.End != nil && j.End.Cause.Failed() },
		func(j state.Job) bool { return !j.Lone },
		func(state.Job) bool { return true },
	} {
		for i, j := range slices.Backward(s.Jobs) {
			if wanted(j) && j.Origin != sample.FromTrainingLog { // it has no history
				return &s.Jobs[i]
			}
		}
	}
	return nil
}

func replayCommand() *cobra.Command {
	var r inputFlags
	var v screenFlags
	cmd := &cobra.Command{
		Use: "replay [FILE...|-]", Short: "Show history in the live view's screen",
		Long: "Show history, a recording or an nvidia-smi log in the live view's screen. It opens at the last failure,\n" +
			"or else at the end. Left and Right move in time, + and - zoom, [ and ] go to events. It needs no GPU.",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.paths = args
			s, notes, err := r.track(cmd.Context())
			if err != nil {
				return err
			}
			if !hasScreen() {
				_, err = os.Stdout.WriteString(plain.Report(s, notes, v.ascii))
				return err
			}
			view := v.options(s)
			view.NoStop = "Nothing can be stopped in a replay."
			if len(notes) > 0 {
				view.Notice = notes[0]
			}
			return untilStopped(ui.Run(cmd.Context(), view))
		},
	}
	r.addTo(cmd.Flags())
	v.addScreen(cmd.Flags())
	return cmd
}
