package local

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

const (
	maxAncestors = 32
	// A parent with more children than this is no launcher.
	maxChildren = 1024
	// A process younger than this may not have run exec yet, so what it looks like is not final.
	youth = 10 * time.Second
)

// kinSearch remembers what is not worth reading again.
type kinSearch struct {
	strangers map[int]bool              // children of listed parents that belong to no job
	crowded   map[sample.ProcessID]bool // parents whose children are too many, or cannot be listed
}

// findKin follows the ancestors of every job process, and the other processes of their jobs.
func (c *Collector) findKin(now time.Time) {
	needed := map[int]bool{}
	parents := map[int]*followed{}
	for _, f := range c.jobProcesses() {
		line := c.ancestors(f)
		for _, ancestor := range line {
			needed[ancestor.PID] = true
		}
		if f.vital {
			parents[f.PID] = f
		}
		if f.holds {
			for _, ancestor := range launchLine(f, line) {
				parents[ancestor.PID] = ancestor
				if launcher.IsPython(ancestor.Program) || launcher.Starter(ancestor.Program) != nil {
					ancestor.ofJob = true
					ancestor.vital = true
				}
			}
		}
	}
	before := c.kin
	c.kin = kinSearch{strangers: map[int]bool{}, crowded: map[sample.ProcessID]bool{}}
	listed := map[int]bool{}
	for _, parent := range parents {
		c.followChildren(parent, before, listed, now)
	}
	for pid, f := range c.followed {
		if !f.ofJob && !needed[pid] {
			delete(c.followed, pid)
		} else if !listed[pid] {
			f.Children = opt.Value[int]{}
		}
	}
}

func (c *Collector) jobProcesses() []*followed {
	var found []*followed
	for _, f := range c.followed {
		if f.ofJob {
			found = append(found, f)
		}
	}
	return found
}

// ancestors follows and returns a process's ancestors, the parent first.
func (c *Collector) ancestors(f *followed) []*followed {
	var line []*followed
	for len(line) < maxAncestors {
		parent, err := c.read(f.Parent)
		if err != nil || parent.StartTicks > f.StartTicks { // a younger parent is a reused pid
			break
		}
		c.followed[parent.PID] = parent
		line = append(line, parent)
		f = parent
	}
	return line
}

// launchLine returns the ancestors whose other children may be a holder's peers: up to the nearest launcher
// that is known by name, or else the first ancestor that is no wrapper.
func launchLine(holder *followed, line []*followed) []*followed {
	for i, ancestor := range line {
		if starter := launcher.Starter(ancestor.Program); starter != nil && !starter.Shared {
			return line[:i+1]
		}
	}
	for i, ancestor := range line {
		if len(launcher.Identify(ancestor.Program)) > 0 {
			continue
		}
		if i == 0 && !isKin(holder, ancestor) {
			return nil
		}
		return line[:i+1]
	}
	return line
}

func (c *Collector) followChildren(parent *followed, before kinSearch, listed map[int]bool, now time.Time) {
	if listed[parent.PID] {
		return
	}
	var pids []int
	ok := false
	if !before.crowded[parent.ProcessID] {
		pids, ok = c.children(parent)
	}
	if !ok || len(pids) > maxChildren {
		c.kin.crowded[parent.ProcessID] = true
		return
	}
	listed[parent.PID] = true
	parent.Children = opt.Of(len(pids))
	for _, pid := range pids {
		if before.strangers[pid] && c.followed[pid] == nil {
			c.kin.strangers[pid] = true
			continue
		}
		child, err := c.read(pid)
		switch {
		case err != nil:
		case isKin(child, parent):
			child.ofJob = true
			c.followed[pid] = child
			if launcher.HelperRole(child.Program) != state.LoaderWorker {
				c.followChildren(child, before, listed, now)
			}
		case now.Sub(child.Started) > youth && !child.incomplete && !parent.incomplete:
			c.kin.strangers[pid] = true
		}
	}
}

// children asks every thread only where the main one does not list a child that is known. Some launchers
// start ranks from other threads, but a rank has too many threads to ask them all as a rule.
func (c *Collector) children(parent *followed) ([]int, bool) {
	pids, ok := c.fs.Children(parent.PID)
	for _, f := range c.followed {
		if ok && f.Parent == parent.PID && !slices.Contains(pids, f.PID) {
			return c.fs.AllChildren(parent.PID)
		}
	}
	return pids, ok
}

// isKin reports whether a child may be a rank or a rank's worker.
func isKin(child, parent *followed) bool {
	if starter := launcher.Starter(parent.Program); starter != nil && !starter.Shared {
		return true
	}
	return launcher.HelperRole(child.Program) != state.NoRole || launcher.IsSpawned(child.Program) ||
		len(launcher.Identify(child.Program)) > 0 ||
		launcher.IsPython(parent.Program) && len(child.Args) > 0 && slices.Equal(child.Args, parent.Args)
}
