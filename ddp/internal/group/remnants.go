package group

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Remnant is the memory of a dead rank. The driver still lists it under the dead pid, because forked workers
// inherited the rank's device files.
type Remnant struct {
	Dead    Key
	Rank    opt.Value[int]
	Workers []*Process
}

func (g *Grouping) findRemnants(before *Grouping) {
	dead := list.Filter(g.all, func(p *Process) bool { return !p.Seen() && p.holds() && (p.rank == nil || p.contexts[0].Dead) })
	leftover := list.Filter(g.all, (*Process).isLeftoverWorker)
	for _, gone := range dead {
		known := before.formerWorkers(gone.PID)
		workers := list.Filter(leftover, func(p *Process) bool {
			return !p.assigned && (slices.Contains(known, p.ID()) || g.guessesWorkerOf(p, gone, len(dead)))
		})
		// torchrun gives each rank a session, which tells its workers from those that other ranks have left.
		surelyOwn := list.Filter(workers, func(p *Process) bool { return p.Session == gone.PID || slices.Contains(known, p.ID()) })
		if len(surelyOwn) > 0 {
			workers = surelyOwn
		}
		if len(workers) == 0 {
			continue
		}
		l, number := g.launchOfRemnant(before, gone, workers[0])
		l.Remnants = append(l.Remnants, Remnant{gone.Key, number, workers})
		gone.assigned = true
		for _, p := range workers {
			l.addHelper(p, state.LoaderWorker, nil)
		}
	}
}

func (p *Process) isLeftoverWorker() bool {
	isLoader := p.role == state.LoaderWorker
	if !p.Seen() || p.assigned || p.holds() || p.onlooker || !isLoader && !p.OpensGPU {
		return false
	}
	for above := range p.ancestors {
		if above.rank != nil || above.holds() {
			return false
		}
	}
	forkedFromParent := p.parent != nil && p.hasSameArgsAs(p.parent)
	return !forkedFromParent && (isLoader || p.Parent == 1)
}

// guessesWorkerOf covers a first look, where nothing was seen of the rank while it lived.
func (g *Grouping) guessesWorkerOf(worker, gone *Process, deadCount int) bool {
	provablyDead := gone.contexts[0].Dead
	switch {
	case g.host.InContainer && !provablyDead && worker.role != state.LoaderWorker:
		return false // likely a host pid, and a living process that could not be paired with it
	case worker.Session == gone.PID:
		return true
	case g.host.HidesPIDs && !provablyDead:
		return false
	}
	return deadCount == 1 || len(worker.identities) > 0 && g.expectedGPU(worker) == opt.Of(gone.fullestGPU())
}

// formerWorkers returns the helpers that the rank with this pid had, or that kept its memory.
func (g *Grouping) formerWorkers(pid int) []sample.ProcessID {
	var workers []*Process
	for _, l := range g.Launches {
		for _, r := range l.Ranks {
			if r.Process.PID == pid {
				workers = append(workers, r.Workers...)
			}
		}
		for _, remnant := range l.Remnants {
			if remnant.Dead == Key(-pid) {
				workers = append(workers, remnant.Workers...)
			}
		}
	}
	return list.Map(workers, (*Process).ID)
}

// launchOfRemnant finds the dead rank's launch and number: as they were seen before, or by what its worker inherited.
func (g *Grouping) launchOfRemnant(before *Grouping, gone, worker *Process) (*Launch, opt.Value[int]) {
	for _, old := range before.Launches {
		for _, r := range old.Ranks {
			if r.Process.PID == gone.PID {
				return g.launchLike(old), opt.If(r.Number, !old.Lone)
			}
		}
		for _, remnant := range old.Remnants {
			if remnant.Dead == gone.Key {
				return g.launchLike(old), remnant.Rank
			}
		}
	}
	if len(worker.identities) == 0 {
		return g.launch("remnant "+keyOf(gone), launcher.Unknown, nil), opt.Value[int]{}
	}
	id := worker.identities[0]
	isPeer := func(r *Rank) bool { return r.Identity.Launcher == id.Launcher && r.Identity.JobKey == id.JobKey }
	for _, l := range g.Launches {
		if slices.ContainsFunc(l.Ranks, isPeer) {
			return l, id.Rank
		}
	}
	return g.launch(launchKey(worker, id, nil), id.Launcher, nil), id.Rank
}

func (g *Grouping) launchLike(old *Launch) *Launch {
	l := g.launch(old.Key, old.Launcher, nil)
	l.Lone = old.Lone
	return l
}
