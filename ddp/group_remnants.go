package ddp

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// remnant is the memory of a dead rank. The driver still lists it under the dead pid, because forked workers
// inherited the rank's device files.
type remnant struct {
	dead    holderKey
	rank    opt.Value[int]
	workers []*node
}

func (l *layout) findRemnants(before *layout) {
	dead := filter(l.nodes, func(n *node) bool { return !n.seen() && n.holds() && (n.seat == nil || n.rows[0].Dead) })
	leftover := filter(l.nodes, (*node).isLeftoverWorker)
	for _, gone := range dead {
		known := before.formerWorkers(gone.PID)
		workers := filter(leftover, func(n *node) bool {
			return !n.placed && (slices.Contains(known, n.id()) || l.guessesWorkerOf(n, gone, len(dead)))
		})
		// torchrun gives each rank a session, which tells its workers from those that other ranks have left.
		if own := filter(workers, func(n *node) bool { return n.Session == gone.PID || slices.Contains(known, n.id()) }); len(own) > 0 {
			workers = own
		}
		if len(workers) == 0 {
			continue
		}
		p, number := l.partOfRemnant(before, gone, workers[0])
		p.remnants = append(p.remnants, remnant{gone.key, number, workers})
		gone.placed = true
		for _, n := range workers {
			p.addHelper(n, state.LoaderWorker, nil)
		}
	}
}

func (n *node) isLeftoverWorker() bool {
	isLoader := n.role == state.LoaderWorker
	if !n.seen() || n.placed || n.holds() || !isLoader && !n.OpensGPU {
		return false
	}
	for above := range n.ancestors {
		if above.seat != nil || above.holds() {
			return false
		}
	}
	forkedFromParent := n.parent != nil && slices.Equal(n.Args, n.parent.Args)
	return !forkedFromParent && (isLoader || n.Parent == 1)
}

// guessesWorkerOf covers a first look, where nothing was seen of the rank while it lived.
func (l *layout) guessesWorkerOf(worker, gone *node, deadCount int) bool {
	host, provablyDead := l.host.last.Host, gone.rows[0].Dead
	switch {
	case host.InContainer && !provablyDead && worker.role != state.LoaderWorker:
		return false // likely a host pid, and a living process that could not be paired with it
	case worker.Session == gone.PID:
		return true
	case host.HidesPIDs && !provablyDead:
		return false
	}
	return deadCount == 1 || len(worker.identities) > 0 && l.expectedGPU(worker) == opt.Of(gone.fullestGPU())
}

// formerWorkers returns the helpers that the rank with this pid had, or that kept its memory.
func (l *layout) formerWorkers(pid int) []sample.ProcessID {
	if l == nil {
		return nil
	}
	var workers []*node
	for _, p := range l.parts {
		for _, h := range p.helpers {
			if h.of != nil && h.of.node.PID == pid {
				workers = append(workers, h.node)
			}
		}
		for _, r := range p.remnants {
			if r.dead == holderKey(-pid) {
				workers = append(workers, r.workers...)
			}
		}
	}
	return mapped(workers, (*node).id)
}

// partOfRemnant finds the dead rank's job: as it was seen before, or by what its worker inherited.
func (l *layout) partOfRemnant(before *layout, gone, worker *node) (*part, opt.Value[int]) {
	if before != nil {
		for _, old := range before.parts {
			if at := slices.IndexFunc(old.seats, func(s *seat) bool { return s.node.PID == gone.PID }); at >= 0 {
				return l.partLike(old), opt.If(old.seats[at].number, !old.lone)
			}
			if at := slices.IndexFunc(old.remnants, func(r remnant) bool { return r.dead == gone.key }); at >= 0 {
				return l.partLike(old), old.remnants[at].rank
			}
		}
	}
	if len(worker.identities) == 0 {
		return l.part("remnant "+leaderKey(gone), launcher.Unknown, nil), opt.Value[int]{}
	}
	id := worker.identities[0]
	for _, p := range l.parts {
		if slices.ContainsFunc(p.seats, func(s *seat) bool { return s.identity.Launcher == id.Launcher && s.identity.JobKey == id.JobKey }) {
			return p, id.Rank
		}
	}
	return l.part(partKey(worker, id, nil), id.Launcher, nil), id.Rank
}

func (l *layout) partLike(old *part) *part {
	p := l.part(old.key, old.launcher, nil)
	p.lone = old.lone
	return p
}
