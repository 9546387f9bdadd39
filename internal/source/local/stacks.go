package local

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/python"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// stackWatch is the looks' side of reading stacks: it chooses the processes, and a sampler reads them.
type stackWatch struct {
	sampler *sampler
	// subjects stay for as long as their processes are followed, so that none that was refused is tried again.
	subjects   map[sample.ProcessID]*subject
	newSubject func(sample.ProcessID) *subject
	viewerUID  int
	awaited    bool
}

// WatchStacks makes later Samples carry the stacks of the user's own jobs, or for root of all, until the context ends.
func (c *Collector) WatchStacks(ctx context.Context) {
	if !c.fs.NumbersAsKernel() {
		return
	}
	c.stacks = &stackWatch{sampler: newSampler(), viewerUID: os.Geteuid(), newSubject: func(id sample.ProcessID) *subject {
		files := c.fs.Mapped(id)
		s := &subject{pid: id.PID, lives: files.Lives, attach: func() (stackReader, error) { return python.Attach(id.PID, files) }}
		if runnerPID := runnerOf(c.followed[id.PID], c.followed); runnerPID != 0 {
			s.throughRunner = borrower{fs: c.fs, pid: id.PID, runnerPID: runnerPID}
		}
		return s
	}}
	crash.Go(func() { c.stacks.sampler.run(ctx) })
}

// AwaitStacks makes the next look wait, for under a second, for a few reads of every rank and all its loader
// workers. It does nothing without WatchStacks.
func (c *Collector) AwaitStacks() {
	if c.stacks != nil {
		c.stacks.awaited = true
	}
}

// take returns the reads since it was last called.
func (w *stackWatch) take() []sample.StackRead {
	if w == nil {
		return nil
	}
	return w.sampler.take()
}

// await makes the burst of reads that was asked for, if any, and reports whether it did.
func (w *stackWatch) await() bool {
	if w == nil || !w.awaited {
		return false
	}
	w.awaited = false
	w.sampler.burst()
	return true
}

// choose tells the sampler whom to read from now on.
func (w *stackWatch) choose(all map[int]*followed) {
	if w == nil {
		return
	}
	subjects := make(map[sample.ProcessID]*subject, len(w.subjects))
	workers := map[int][]*subject{} // by their rank's pid
	var ranks []rankSubjects
	for _, f := range all {
		if !f.ofJob || f.UID != w.viewerUID && w.viewerUID != 0 {
			continue
		}
		s := w.subjects[f.ProcessID]
		if s == nil {
			s = w.newSubject(f.ProcessID)
		}
		subjects[f.ProcessID] = s
		s.program.Store(f.Program)
		served := servedRank(f, all)
		switch {
		case f.Defunct:
		case served != nil:
			workers[served.PID] = append(workers[served.PID], s)
		case f.holds || mayBecomeRank(f.Program):
			ranks = append(ranks, rankSubjects{rank: s})
		}
	}
	slices.SortFunc(ranks, func(a, b rankSubjects) int { return cmp.Compare(a.rank.pid, b.rank.pid) })
	for i := range ranks {
		ranks[i].workers = workers[ranks[i].rank.pid]
	}
	w.subjects = subjects
	w.sampler.setRanks(ranks)
}

func mayBecomeRank(p *sample.Program) bool {
	return launcher.IsPython(p) && launcher.HelperRole(p) == state.NoRole && launcher.Starter(p) == nil
}

// servedRank returns the process that f may be a loader worker of, or nil. A holder is read in its own right.
func servedRank(f *followed, all map[int]*followed) *followed {
	parent := all[f.Parent]
	if f.holds || parent == nil {
		return nil
	}
	role := launcher.HelperRole(f.Program)
	// An older PyTorch does not name its workers. A rank that another starts has variables of its own.
	mayBeWorker := role == state.LoaderWorker || role == state.NoRole && maps.Equal(f.Vars, parent.Vars)
	grandparent := all[parent.Parent]
	switch {
	case mayBeWorker && parent.holds:
		return parent
	case mayBeWorker && grandparent != nil && grandparent.holds: // through a fork server
		return grandparent
	case role == state.LoaderWorker:
		return parent
	}
	return nil
}

// unread says which ranks cannot be read, in pid order.
func (w *stackWatch) unread() []sample.UnreadStack {
	if w == nil {
		return nil
	}
	var unread []sample.UnreadStack
	for _, r := range w.sampler.chosen() {
		if why := r.rank.unread.Load(); why != nil {
			unread = append(unread, *why)
		}
	}
	return unread
}
