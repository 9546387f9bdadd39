package cli

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/linux/sourcecode"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// How long after the first look stacks may still come. Another host sends its reads as it makes them.
const (
	localStacksTimeout  = 2 * time.Second
	remoteStacksTimeout = 5 * time.Second
)

type stacksRun struct {
	liveFlags
	json bool
}

func stacksCommand() *cobra.Command {
	var c stacksRun
	cmd := &cobra.Command{
		Use: "stacks", Short: "Say where each rank and its loader workers are now",
		Long: "Read the Python stack of each rank and its loader workers, without stopping them.\n" +
			"Ranks with equal stacks are one group, and the smallest group comes first.",
		Example: "  ddptop stacks\n  ddptop stacks --slurm 4242 --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&c.json, "json", false, "print JSON, with every frame")
	c.addFilters(flags)
	c.addHosts(cmd)
	return cmd
}

func (c *stacksRun) run(ctx context.Context) error {
	c.interval.duration = duration(500 * time.Millisecond)
	c.awaitsStacks = true
	s, err := c.stateWithStacks(ctx)
	if err != nil {
		return err
	}
	pythons := withPythonsOnly(s)
	allAnswered := len(s.LostHosts()) == 0
	switch {
	case c.json:
		err = jsondoc.Write(os.Stdout, jsondoc.Stacks(s), true)
	case len(pythons.Jobs) == 0 && allAnswered && !c.shown().KeepsAll():
		_, err = os.Stdout.WriteString("No running job matches.\n")
	default:
		_, err = os.Stdout.WriteString(plain.Stacks(pythons, c.sourceReader()))
	}
	if err != nil {
		return err
	}
	return noHostAnswered(s)
}

// withPythonsOnly leaves out the lone processes that could have no stack, such as a desktop's.
func withPythonsOnly(s *state.State) *state.State {
	out := *s
	out.Jobs = list.Filter(s.Jobs, func(j state.Job) bool {
		isRead := slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return r.Whereabouts != nil })
		return j.End == nil && (!j.Lone || isRead || launcher.IsPython(j.Program))
	})
	return &out
}

// sourceReader is nil unless the jobs run on this host.
func (s *sourceFlags) sourceReader() state.ReadSource {
	if !s.isLocal() {
		return nil
	}
	return new(sourcecode.Reader).Read
}

// stateWithStacks returns the first State in which no stack is still awaited, or else the last in time.
func (c *stacksRun) stateWithStacks(ctx context.Context) (*state.State, error) {
	var last *state.State
	var end time.Time
	timeout := remoteStacksTimeout
	if c.isLocal() {
		timeout = localStacksTimeout
	}
	delays := c.delayNotices()
	for update, err := range c.watch(ctx, monitor.Options{Filter: c.shown(), FirstTimeout: monitor.CallTimeout}) {
		if err != nil {
			return nil, err
		}
		delays.tell(update)
		if last == nil {
			end = time.Now().Add(timeout)
		}
		if update.State != nil {
			last = update.State
		}
		if last != nil && (time.Now().After(end) || !lacksStacks(last)) {
			return last, nil
		}
	}
	return nil, exitStatus(exitUnreadable)
}

// lacksStacks reports whether a rank that may be read has had too few reads to tell whether it moves, or
// lacks the workers that it waits for.
func lacksStacks(s *state.State) bool {
	mine := state.Filter{Mine: true}.Apply(withPythonsOnly(s))
	for i := range mine.Jobs {
		j := &mine.Jobs[i]
		for r := range j.PresentRanks {
			seen := r.Whereabouts
			if seen == nil || seen.Reads.Count() < len(seen.Reads) {
				return true
			}
			hasWorkers := slices.ContainsFunc(j.Helpers, func(h state.Helper) bool { return h.Role == state.LoaderWorker && h.Rank.Or(-1) == r.Number })
			if seen.InLoader && hasWorkers && len(seen.Workers) == 0 {
				return true
			}
		}
	}
	return false
}
