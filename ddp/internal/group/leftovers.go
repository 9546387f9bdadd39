package group

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// dropUnconvincing undoes the new launches that use no GPU, and those that are one process with no sign of peers.
func (g *Grouping) dropUnconvincing(before *Grouping) {
	for _, l := range slices.Clone(g.Launches) {
		known := slices.ContainsFunc(before.Launches, func(old *Launch) bool { return old.Key == l.Key && !old.Lone })
		if !l.lostMember && !known && !g.isConvincing(l) {
			g.dissolve(l)
		}
	}
}

func (g *Grouping) isConvincing(l *Launch) bool {
	if !slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.Process.usesGPU() }) {
		return false
	}
	first := l.Ranks[0].Identity
	switch {
	case l.Launcher.Elastic || l.Leader.isDedicatedStarter() && !l.Launcher.Serves:
		return true
	case first.Doubtful: // LoRA ranks in a sweep do not count up from 0
		numbers := list.Map(l.Ranks, (*Rank).declaredNumber)
		return len(numbers) > 1 && slices.Min(numbers) == 0 && slices.Max(numbers) < 2*len(numbers)
	}
	return len(l.Ranks) > 1 || first.WorldSize.Or(0) > 1 || g.origin == sample.FromGPULog
}

// usesGPU is also true of a rank whose workers hold memory before it does, or whose rows cannot be told.
func (p *Process) usesGPU() bool {
	isWorkerWithContext := func(child *Process) bool { return child.rank == nil && child.holds() }
	return p.holds() || p.OpensGPU || slices.ContainsFunc(p.children, isWorkerWithContext)
}

// addHelpers folds what is left below a rank into that rank, and what lies between ranks and leader into the launch.
func (g *Grouping) addHelpers() {
	for _, p := range g.all {
		if p.assigned {
			continue
		}
		if r := p.rankAbove(); r != nil {
			r.Launch.addHelper(p, cmp.Or(p.role, state.Subprocess), r)
		}
	}
	for _, l := range g.Launches {
		for _, r := range l.Ranks {
			l.addWrappersOf(r)
		}
		// A notebook that holds a model and also starts ranks is a neighbour, not a stray.
		if l.LeaderIsLauncher() && !l.Leader.assigned {
			l.addHelper(l.Leader, state.JobLauncher, nil)
		}
	}
}

func (p *Process) rankAbove() *Rank {
	for above := range p.ancestors {
		if above.rank != nil {
			return above.rank
		}
	}
	return nil
}

func (l *Launch) addWrappersOf(r *Rank) {
	if l.Leader == nil {
		return
	}
	for above := range r.Process.ancestors {
		if above.assigned || !above.descendsFrom(l.Leader) {
			return
		}
		l.addHelper(above, state.JobLauncher, nil)
	}
}

// addLone gives each remaining holder a launch of its own, which it keeps while it lives.
func (g *Grouping) addLone(before *Grouping) {
	for _, p := range g.all {
		old := before.Find(p.ID())
		wasLone := old != nil && old.rank != nil && old.rank.Launch.Lone
		isLivingHolder := p.holds() && !p.contexts[0].Dead
		if p.assigned || !wasLone && !isLivingHolder {
			continue
		}
		if p.role != state.NoRole && p.parent != nil && p.parent.rank != nil {
			p.parent.rank.Launch.addHelper(p, p.role, p.parent.rank)
			continue
		}
		l := g.launch("lone "+keyOf(p), launcher.Unknown, nil)
		l.Lone = true
		r := l.addRank(p, launcher.Identity{})
		for _, child := range p.children {
			if !child.assigned && (child.role != state.NoRole || !child.holds()) {
				l.addHelper(child, cmp.Or(child.role, state.Subprocess), r)
			}
		}
	}
}
