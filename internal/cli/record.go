package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/source/local"
)

type recordRun struct {
	liveFlags
	path                       string
	span                       duration
	timed                      bool
	untilEnded, untilStdinEnds bool
	commands                   alert.Commands
}

func recordCommand() *cobra.Command {
	var r recordRun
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
	r.addFilters(flags)
	r.addInterval(flags)
	r.addNoStacks(flags)
	addCommands(flags, &r.commands)
	r.addHosts(cmd)
	return cmd
}

func (r *recordRun) run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	sink, err := history.OpenSink(r.path, history.TrimTo(r.shown(), r.own()), stop)
	if err != nil {
		return err
	}
	pointToHTML(r.path)
	if r.untilStdinEnds {
		crash.Go(func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop(nil)
		})
	}
	r.stops = &local.Stops{}
	alerts := alert.New(r.own(), r.commands)
	defer alerts.Wait(context.Background(), commandTimeout)
	var told complaints
	tell := func(troubles ...string) { told.update(append(troubles, sink.Problem(), alerts.Problem())...) }
	listeners := []monitor.Listener{alertListener(alerts.Observe), recordingListener(sink)}
	if r.path == "" {
		keepers, done := r.keepDigest(r.shown())
		defer done()
		listeners = append(listeners, keepers...)
	}
	err = r.untilDone(ctx, tell, listeners...)
	if err == nil && r.commands.OnEnd != "" { // it ended by itself, and a batch script may end with it
		alerts.Wait(ctx, onEndTimeout)
		tell()
	}
	if errors.Is(err, context.Canceled) {
		err = untilStopped(context.Cause(ctx))
	}
	stop(nil)
	if err := sink.Finish(err); err != nil {
		return err
	}
	if problem := sink.Problem(); problem != "" {
		told.update(problem)
		return exitStatus(exitUsage)
	}
	return nil
}

// untilDone returns when recording should end. After each look, or in the lack of one, it tells what is wrong.
func (r *recordRun) untilDone(ctx context.Context, tell func(troubles ...string), listeners ...monitor.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var last *state.State
	seenJob := false
	options := monitor.Options{Filter: r.own(), Listeners: listeners}
	if r.timed { // the span starts with the first look, but must end without one too
		options.FirstTimeout = max(r.span.value(), monitor.CallTimeout)
		options.OneLook = r.span == 0
	}
	delays := r.delayNotices()
	delays.repeatsSlow = r.untilStdinEnds
	for update, err := range r.watch(ctx, options) {
		if err != nil {
			return err
		}
		delays.tell(update)
		if update.State == nil {
			continue
		}
		if last == nil && r.timed {
			time.AfterFunc(r.span.value(), cancel)
		}
		last = update.State
		tell(troublesOf(last)...)
		if isRunning(last) {
			seenJob = true
		} else if seenJob && r.untilEnded {
			break
		}
	}
	return nil
}

// troublesOf names the hosts that cannot be read, and the parts of ddptop that are off.
func troublesOf(s *state.State) []string {
	var troubles []string
	for _, h := range s.Hosts {
		if h.Err != "" {
			troubles = append(troubles, h.Name+": "+h.Err)
		}
	}
	return append(troubles, s.Problems...)
}

// isRunning counts lone processes only where there has been no job.
func isRunning(s *state.State) bool {
	onlyLone := !slices.ContainsFunc(s.Jobs, func(j state.Job) bool { return !j.Lone })
	return slices.ContainsFunc(s.Jobs, func(j state.Job) bool { return j.End == nil && (!j.Lone || onlyLone) })
}
