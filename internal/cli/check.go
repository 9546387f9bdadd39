package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/source/local"
)

// commandPatience is how long ddptop waits for --on-finding's commands before it exits. They run on after that.
const commandPatience = time.Second

type checking struct {
	sourcing
	narrowing
	span      duration
	failOn    string
	ignored   []string
	json      bool
	onFinding string
}

func checkCommand() *cobra.Command {
	c := checking{span: duration(30 * time.Second)}
	cmd := &cobra.Command{
		Use: "check", Short: "Watch for a while, print the findings, and fail if a warning stands",
		Long: "Watch your jobs for a while, then print the findings that stand.\n\n" +
			"Exit status: 0 all is well, 1 a finding stands, 2 bad usage, 3 no driver,\n4 no finding stands but a GPU or host could not be read.",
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
	c.addNarrowing(flags)
	c.addInterval(flags)
	addOnFinding(flags, &c.onFinding)
	c.addHosts(cmd)
	return cmd
}

func (c *checking) run(ctx context.Context) error {
	severities := []state.Severity{state.Info, state.Warning, state.Critical}
	threshold := slices.IndexFunc(severities, func(s state.Severity) bool { return s.String() == c.failOn })
	if threshold < 0 {
		return fmt.Errorf("--fail-on takes info, warning or critical, not %q", c.failOn)
	}
	for _, kind := range c.ignored {
		if !slices.Contains(state.Kinds(), state.Kind(kind)) {
			return fmt.Errorf("--ignore: %q is no kind of finding; they are %v", kind, state.Kinds())
		}
	}
	c.stops = &local.Stops{}
	alerts := alert.New(c.minded(), c.onFinding)
	defer alerts.Wait(commandPatience)
	if c.span > 0 { // the last look must not lie far beyond the span
		c.interval.duration = min(c.interval.duration, max(c.span, duration(time.Second)))
	}
	onLook := func(_ []sample.Sample, s *state.State) { alerts.Observe(c.heeded(s)) }
	s, stale, err := c.watch(ctx, monitor.Start(ctx, c.source(), monitor.Options{Filter: c.minded(), OnLook: onLook}))
	if err != nil {
		return err
	}
	judged := c.heeded(s)
	if c.json {
		err = jsondoc.Write(os.Stdout, jsondoc.Look(judged), true)
	} else {
		_, err = os.Stdout.WriteString(plain.Findings(judged))
	}
	if stale {
		complain(monitor.ErrNoAnswer.Error() + " any more; these findings are from " + s.Time.Format(time.TimeOnly))
	}
	switch {
	case err != nil:
		return err
	case len(judged.Findings) > 0 && judged.Findings[0].Severity >= severities[threshold]:
		return exitStatus(exitWarning)
	case stale || judged.Unreadable():
		return exitStatus(exitUnreadable)
	}
	return nil
}

// heeded returns s without the findings that are ignored.
func (c *checking) heeded(s *state.State) *state.State {
	out := *s
	out.Findings = slices.DeleteFunc(slices.Clone(s.Findings), func(f state.Finding) bool {
		return slices.Contains(c.ignored, string(f.Kind))
	})
	return &out
}

// watch returns the last State of the span, and whether the driver had stopped answering by then.
// An interrupt ends the span early.
func (c *checking) watch(ctx context.Context, m *monitor.Monitor) (last *state.State, stale bool, err error) {
	const lateAfter = 3 * time.Second
	if last, err = m.Next(ctx, driverPatience); errors.Is(err, context.Canceled) {
		return nil, false, exitStatus(exitUnreadable)
	} else if err != nil {
		return nil, false, err
	}
	if err := c.checkGPUs(last); err != nil {
		return nil, false, err
	}
	interval := c.interval.value()
	for end := time.Now().Add(c.span.value()); time.Until(end) > min(interval, time.Second)/2; {
		s, err := m.Next(ctx, min(time.Until(end), interval)+lateAfter)
		switch {
		case errors.Is(err, monitor.ErrNoAnswer):
			stale = time.Since(last.Time) > interval+lateAfter/2
		case errors.Is(err, context.Canceled):
			return last, stale, nil
		case err != nil:
			return nil, false, err
		default:
			last, stale = s, false
		}
	}
	return last, stale, nil
}
