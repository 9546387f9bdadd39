package local

import (
	"context"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/source"
)

const (
	// A start is over once every rank has held a GPU of its own for settledAfter, or maxStart after the first context.
	settledAfter = 10 * time.Second
	maxStart     = 2 * time.Minute
)

// WatchStart is Watch for as long as a command's job is starting. Making a CUDA context holds its line for only some
// tenths of a second, so it looks five times a second, and reads the stacks of ranks that hold no GPU yet.
// Without WatchStacks it returns at once.
func (c *Collector) WatchStart(ctx context.Context, commandPID int, interval time.Duration, observe source.Observe) {
	if c.stacks == nil {
		return
	}
	c.stacks.sampler.setOften(true)
	defer c.stacks.sampler.setOften(false)
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	var search rankSearch
	progress := startProgress{lastUnplaced: time.Now()}
	var lastLook time.Time
	source.Every(ctx, min(interval, oftenStackPeriod), func() {
		now := time.Now()
		ranks := search.run(c, commandPID, now)
		isPython := func(f *followed) bool { return launcher.IsPython(f.Program) }
		if !slices.ContainsFunc(ranks, isPython) && now.Sub(lastLook) < interval {
			return
		}
		lastLook = now
		look := c.look()
		observe(look)
		if progress.isOver(ranks, look.GPUs, now) {
			finish()
		}
	})
}

// rankSearch walks down from a command to the processes that hold a GPU, or are Pythons that start no others.
type rankSearch struct {
	seen, seenBefore map[int]bool
}

func (s *rankSearch) run(c *Collector, commandPID int, now time.Time) []*followed {
	s.seenBefore = s.seen
	s.seen = map[int]bool{}
	return s.below(c, commandPID, now)
}

func (s *rankSearch) below(c *Collector, pid int, now time.Time) (ranks []*followed) {
	if s.seen[pid] || len(s.seen) == maxChildren {
		return nil
	}
	s.seen[pid] = true
	if !s.seenBefore[pid] { // it may not have run exec yet
		return nil
	}
	f, err := c.read(pid)
	if err != nil {
		return nil
	}
	if f.holds {
		return []*followed{f}
	}
	listChildren := c.fs.AllChildren
	if launcher.IsPython(f.Program) { // which has many threads, and starts ranks from the main one
		listChildren = c.fs.Children
	}
	children, _ := listChildren(pid)
	for _, child := range children {
		ranks = append(ranks, s.below(c, child, now)...)
	}
	if len(ranks) > 0 || !mayBecomeRank(f.Program) {
		return ranks
	}
	if !f.ofJob {
		f.ofJob = true
		c.followed[pid] = f
		c.lastChange = now
	}
	return []*followed{f}
}

// startProgress follows how far a job's ranks have come in taking their GPUs.
type startProgress struct {
	firstContext time.Time
	lastUnplaced time.Time
}

func (p *startProgress) isOver(ranks []*followed, gpus []sample.GPU, now time.Time) bool {
	holders := map[int]bool{}
	heldGPUs := map[int]bool{}
	for i := range gpus {
		for _, row := range gpus[i].Rows {
			if slices.ContainsFunc(ranks, func(f *followed) bool { return f.PID == row.Owner }) {
				holders[row.Owner] = true
				heldGPUs[i] = true
			}
		}
	}
	if len(holders) > 0 && p.firstContext.IsZero() {
		p.firstContext = now
	}
	// Ranks that are all on GPU 0 so far hold fewer GPUs than they will.
	placed := len(ranks) > 0 && len(holders) == len(ranks) && len(heldGPUs) >= min(len(ranks), len(gpus))
	if !placed {
		p.lastUnplaced = now
	}
	isSettled := now.Sub(p.lastUnplaced) >= settledAfter
	isOverdue := !p.firstContext.IsZero() && now.Sub(p.firstContext) >= maxStart
	return isSettled || isOverdue
}
