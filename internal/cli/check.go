package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/source/local"
)

// lastLookTimeout is how late the last look of the span may be.
const lastLookTimeout = 3 * time.Second

type checkRun struct {
	liveFlags
	span      duration
	failOn    string
	ignored   []string
	json      bool
	onFinding string
}

func checkCommand() *cobra.Command {
	c := checkRun{span: duration(30 * time.Second)}
	cmd := &cobra.Command{
		Use: "check", Short: "Watch for a while, print the findings, and fail if a warning stands",
		Long: "Watch your jobs for a while, then print the findings that stand.\n\n" +
			"Exit status: 0 all is well, 1 a finding stands, 2 bad usage, 3 no driver,\n4 no finding stands but a GPU or host could not be read, or a part of ddptop has failed.",
		Example: "  ddptop check --for 0 --user all && torchrun ...\n  ddptop check --for 2m --ignore skew",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(&c.span, "for", "how long to watch; 0 takes one look")
	flags.StringVar(&c.failOn, "fail-on", state.Warning.String(), "the least `severity` that fails: info, warning or critical")
	flags.StringSliceVar(&c.ignored, "ignore", nil, "`kinds` of finding to leave out")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	c.addFilters(flags)
	c.addInterval(flags)
	c.addNoStacks(flags)
	addOnFinding(flags, &c.onFinding)
	c.addHosts(cmd)
	return cmd
}

func (c *checkRun) run(ctx context.Context) error {
	severities := []state.Severity{state.Info, state.Warning, state.Critical}
	threshold := slices.IndexFunc(severities, func(s state.Severity) bool { return s.String() == c.failOn })
	if threshold < 0 {
		return fmt.Errorf("--fail-on takes info, warning or critical, not %q", c.failOn)
	}
	for _, kind := range c.ignored {
		if !slices.Contains(ddp.Kinds(), state.Kind(kind)) {
			return fmt.Errorf("--ignore: %q is no kind of finding; they are %v", kind, ddp.Kinds())
		}
	}
	c.stops = &local.Stops{}
	alerts := alert.New(c.own(), alert.Commands{OnFinding: c.onFinding})
	defer alerts.Wait(context.Background(), commandTimeout)
	if c.span > 0 { // the last look must not lie far beyond the span
		c.interval.duration = min(c.interval.duration, max(c.span, duration(time.Second)))
	}
	s, stale, err := c.lastState(ctx, alertListener(func(s *state.State) { alerts.Observe(c.withoutIgnored(s)) }))
	if err != nil {
		return err
	}
	return c.judge(c.withoutIgnored(s), stale, severities[threshold])
}

// judge prints the findings, and returns the exit status.
func (c *checkRun) judge(s *state.State, stale error, threshold state.Severity) error {
	var err error
	if c.json {
		err = jsondoc.Write(os.Stdout, jsondoc.Look(s), true)
	} else {
		_, err = os.Stdout.WriteString(plain.Findings(s))
	}
	if stale != nil {
		complain(stale.Error() + "; these findings are from " + s.Time.Format(time.TimeOnly))
	}
	switch {
	case err != nil:
		return err
	case len(s.Findings) > 0 && s.Findings[0].Severity >= threshold:
		return exitStatus(exitWarning)
	case stale != nil || s.Unreadable() || len(s.Problems) > 0:
		return exitStatus(exitUnreadable)
	}
	return nil
}

// withoutIgnored returns s without the findings that are ignored.
func (c *checkRun) withoutIgnored(s *state.State) *state.State {
	out := *s
	out.Findings = slices.DeleteFunc(slices.Clone(s.Findings), func(f state.Finding) bool {
		return slices.Contains(c.ignored, string(f.Kind))
	})
	return &out
}

// lastState returns the last State of the span, and why looks had stopped coming by then, if they had.
// The span starts with the first look. An interrupt ends it early.
func (c *checkRun) lastState(ctx context.Context, alerts monitor.Listener) (last *state.State, stale, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	interval := c.interval.value()
	var end time.Time
	// This ends the wait if the driver falls silent, so that no update comes to end it.
	backstop := time.AfterFunc(math.MaxInt64, cancel)
	defer backstop.Stop()
	delays := c.delayNotices()
	options := monitor.Options{
		Filter: c.own(), FirstTimeout: monitor.CallTimeout, OneLook: c.span == 0, Listeners: []monitor.Listener{alerts},
	}
	for update, err := range c.watch(ctx, options) {
		if errors.Is(err, context.Canceled) {
			break
		}
		if err != nil {
			return nil, nil, err
		}
		if last == nil && update.State != nil {
			end = time.Now().Add(c.span.value())
			backstop.Reset(c.span.value() + lastLookTimeout)
		}
		last = cmp.Or(update.State, last)
		stale = update.Cause.Err()
		delays.tell(update)
		// The look that lands nearest to the span's end is the last. One that is only a little late is waited for.
		spanIsOver := last != nil && time.Until(end) <= min(interval, time.Second)/2
		awaitsLook := update.State == nil && update.Stale < interval+lastLookTimeout
		if spanIsOver && !awaitsLook {
			break
		}
	}
	if last == nil {
		return nil, nil, exitStatus(exitUnreadable)
	}
	return last, stale, nil
}
