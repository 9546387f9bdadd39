package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/source/local"
)

// redacting keeps other users' command lines out of what is recorded, unless the user is root or asks for them.
func (n *narrowing) redacting() func([]sample.Sample) []sample.Sample {
	scope := n.minded()
	var redactor recording.Redactor
	return func(look []sample.Sample) []sample.Sample {
		redacted := make([]sample.Sample, len(look))
		for i, s := range look {
			redacted[i] = redactor.Redact(s, func(p *sample.Program) bool { return scope.Owns(s.Host, p.User, p.UID) })
		}
		return redacted
	}
}

type recordingRun struct {
	sourcing
	narrowing
	path                       string
	span                       duration
	timed                      bool
	untilEnded, untilStdinEnds bool
	onFinding                  string
}

func recordCommand() *cobra.Command {
	var r recordingRun
	cmd := &cobra.Command{
		Use: "record", Short: "Record history with no screen, for nohup or a batch script",
		Example: "  nohup ddptop record --until-ended &\n  ddptop record -o run.zst --for 2h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r.timed = cmd.Flags().Changed("for")
			return r.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&r.path, "output", "o", "", "write to this new `file` instead of history; - is plain JSON lines on stdout")
	flags.Var(&r.span, "for", "stop after this long; 0 takes one look")
	flags.BoolVar(&r.untilEnded, "until-ended", false, "stop once a job has been seen, and all have ended")
	flags.BoolVar(&r.untilStdinEnds, "until-stdin-closes", false, "stop when stdin closes, as when an ssh connection drops")
	r.addNarrowing(flags)
	r.addInterval(flags)
	addOnFinding(flags, &r.onFinding)
	r.addHosts(cmd)
	return cmd
}

func (r *recordingRun) run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	to, err := openSink(r.path, stop)
	if err != nil {
		return err
	}
	if r.untilStdinEnds {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop(nil)
		}()
	}
	r.stops = &local.Stops{}
	alerts := alert.New(r.minded(), r.onFinding)
	defer alerts.Wait(commandPatience)
	narrow := r.narrower()
	m := monitor.Start(ctx, r.source(), monitor.Options{Filter: r.minded(), OnLook: func(look []sample.Sample, s *state.State) {
		alerts.Observe(s)
		if ctx.Err() == nil {
			to.Write(narrow(look, s), s)
		}
	}})
	var said troubles
	err = r.wait(ctx, m, func(now ...string) { said.update(append(now, to.Problem(), alerts.Problem())...) })
	if errors.Is(err, context.Canceled) {
		err = untilStopped(context.Cause(ctx))
	}
	stop(nil)
	if err = to.finish(err); err != nil || to.Problem() == "" {
		return err
	}
	said.update(to.Problem())
	return exitStatus(exitUsage)
}

func (r *recordingRun) narrower() func([]sample.Sample, *state.State) []sample.Sample {
	redact, filter := r.redacting(), r.shown()
	excerpt := history.Excerpt{Filter: filter}
	return func(look []sample.Sample, s *state.State) []sample.Sample {
		if !filter.KeepsAll() {
			look = excerpt.Of(look, s)
		}
		return redact(look)
	}
}

// wait returns when recording should end. After each look, or the lack of one, it tells what is wrong with the source.
func (r *recordingRun) wait(ctx context.Context, m *monitor.Monitor, tell func(troubles ...string)) error {
	s, err := m.Next(ctx, driverPatience)
	if err != nil {
		return err
	}
	if err := r.checkGPUs(s); err != nil {
		return err
	}
	if r.timed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(r.span.value(), cancel).Stop()
	}
	for seenJob := false; ; s, err = m.Next(ctx, r.interval.value()+driverPatience) {
		if errors.Is(err, monitor.ErrNoAnswer) {
			tell(err.Error())
			continue
		} else if err != nil {
			return err
		}
		var down []string
		for _, h := range s.Hosts {
			if h.Err != "" {
				down = append(down, h.Name+": "+h.Err)
			}
		}
		tell(down...)
		running := isRunning(s)
		if seenJob = seenJob || running; r.untilEnded && seenJob && !running {
			return nil
		}
	}
}

// isRunning counts lone processes only where there has been no job.
func isRunning(s *state.State) bool {
	onlyLone := !slices.ContainsFunc(s.Jobs, func(j state.Job) bool { return !j.Lone })
	return slices.ContainsFunc(s.Jobs, func(j state.Job) bool { return j.End == nil && (!j.Lone || onlyLone) })
}

// troubles are those that stand and have been said.
type troubles []string

func (said *troubles) update(now ...string) {
	for _, trouble := range now {
		if trouble != "" && !slices.Contains(*said, trouble) {
			complain(trouble)
		}
	}
	*said = now
}
