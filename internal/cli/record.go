package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/alert"
	"github.com/ddptop/ddptop/internal/collect"
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/recording"
	"github.com/ddptop/ddptop/internal/sample"
	"github.com/ddptop/ddptop/internal/state"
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
	untilEnded, untilStdinEnds bool
	onFinding                  string
}

func recordCommand() *cobra.Command {
	var r recordingRun
	cmd := &cobra.Command{
		Use: "record", Short: "Record history with no screen, for nohup or a batch script",
		Example: "  nohup ddptop record --until-ended &\n  ddptop record -o run.zst --for 2h",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&r.path, "output", "o", "", "write to this new `file` instead of history; - is plain JSON lines on stdout")
	flags.Var(&r.span, "for", "stop after this long")
	flags.BoolVar(&r.untilEnded, "until-ended", false, "stop once a job has been seen, and all have ended")
	flags.BoolVar(&r.untilStdinEnds, "until-stdin-closes", false, "stop when stdin closes, as when an ssh connection drops")
	r.addNarrowing(flags)
	r.addInterval(flags)
	addOnFinding(flags, &r.onFinding)
	r.addHosts(cmd)
	return cmd
}

// sink is where record's looks go.
type sink struct {
	write   func([]sample.Sample, *state.State) error
	problem func() string
	finish  func(error) error
}

func (r *recordingRun) sink() (sink, error) {
	if r.path != "" {
		out, err := createOutput(r.path)
		return sink{func(look []sample.Sample, _ *state.State) error { return out.write(look) }, func() string { return "" }, out.finish}, err
	}
	folder, err := history.DefaultFolder()
	if err != nil {
		return sink{}, err
	}
	recorder := folder.Record()
	write := func(look []sample.Sample, s *state.State) error {
		recorder.Write(look, s)
		return nil
	}
	return sink{write, recorder.Problem, func(err error) error {
		if recorder.Close(); err == nil && recorder.Problem() != "" {
			return exitStatus(exitUsage)
		}
		return err
	}}, nil
}

func (r *recordingRun) run(ctx context.Context) error {
	to, err := r.sink()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.untilStdinEnds {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop(nil)
		}()
	}
	r.stops = &collect.Stops{}
	alerts := alert.New(r.minded(), r.onFinding)
	defer alerts.Wait(commandPatience)
	narrow := r.narrower()
	var writing sync.Mutex // the source may still be running when the sink is finished
	m := monitor.Start(ctx, r.source(), monitor.Options{Filter: r.minded(), OnLook: func(look []sample.Sample, s *state.State) {
		alerts.Observe(s)
		writing.Lock()
		defer writing.Unlock()
		if ctx.Err() == nil {
			if err := to.write(narrow(look, s), s); err != nil {
				stop(err)
			}
		}
	}})
	if err = r.wait(ctx, m, to.problem); errors.Is(err, context.Canceled) {
		err = causeOf(ctx)
	}
	stop(nil)
	writing.Lock()
	defer writing.Unlock()
	return to.finish(err)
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

// wait returns when recording should end. It says each problem once.
func (r *recordingRun) wait(ctx context.Context, m *monitor.Monitor, problem func() string) error {
	s, err := m.Next(ctx, driverPatience)
	if err != nil {
		return err
	}
	if err := r.checkGPUs(s); err != nil {
		return err
	}
	if r.span > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer time.AfterFunc(r.span.value(), cancel).Stop()
	}
	said, seenJob := "", false
	for {
		trouble := problem()
		if err != nil {
			trouble = err.Error()
		}
		if trouble != said && trouble != "" {
			complain(trouble)
		}
		if said = trouble; s != nil {
			running := slices.ContainsFunc(s.Jobs, func(j state.Job) bool { return j.End == nil && (!j.Lone || !hasRealJob(s)) })
			if seenJob = seenJob || running; r.untilEnded && seenJob && !running {
				return nil
			}
		}
		if s, err = m.Next(ctx, r.interval.value()+driverPatience); err != nil && !errors.Is(err, monitor.ErrNoAnswer) {
			return err
		}
	}
}

// hasRealJob is false where there are only lone processes, which --until-ended then waits for instead.
func hasRealJob(s *state.State) bool {
	return slices.ContainsFunc(s.Jobs, func(j state.Job) bool { return !j.Lone })
}
