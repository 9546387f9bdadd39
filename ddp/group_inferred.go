package ddp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// seatSiblings seats the children of mp.spawn and of forked start_processes, which declare nothing.
func (l *layout) seatSiblings() {
	for _, parent := range l.nodes {
		if len(parent.children) < 2 || !parent.mayHaveSpawned() {
			continue
		}
		kind, siblings := launcher.Spawn, parent.unplacedChildren(func(n *node) bool { return launcher.IsSpawned(n.Program) })
		if len(siblings) < 2 && (launcher.IsPython(parent.Program) || parent.starter != nil) {
			kind, siblings = launcher.Fork, parent.unplacedChildren(func(n *node) bool { return slices.Equal(n.Args, parent.Args) })
		}
		if !areRanksOf(parent, siblings) {
			continue
		}
		if parent.seat != nil {
			l.unseat(parent.seat.part) // what it declared was inherited
		}
		p := l.part(leaderKey(parent), kind, parent)
		for _, n := range l.withoutBystanders(siblings) {
			p.seat(n, spawnIdentity(n, len(siblings)))
		}
	}
	l.seatOrphanedSiblings()
	l.seatReruns()
}

// seatReruns seats Lightning's ranks where their variables cannot be read: a holder whose children run its
// script again, each on a GPU of its own.
func (l *layout) seatReruns() {
	for _, parent := range l.nodes {
		if parent.placed || !parent.holds() || !parent.mayBeRank() || parent.VarsAccess == sample.VarsRead {
			continue
		}
		reruns := parent.unplacedChildren(func(n *node) bool { return launcher.Reruns(n.Program, parent.Program) })
		if slices.ContainsFunc(reruns, func(n *node) bool { return n.holds() && n.fullestGPU() != parent.fullestGPU() }) {
			p := l.part(leaderKey(parent), launcher.Lightning, parent)
			for _, n := range append(reruns, parent) {
				p.seat(n, launcher.Identity{})
			}
		}
	}
}

func (n *node) unplacedChildren(passes func(*node) bool) []*node {
	return filter(n.children, func(child *node) bool { return !child.placed && child.mayBeRank() && passes(child) })
}

// areRanksOf tells ranks from the loader workers of an old PyTorch, which have no name of their own.
func areRanksOf(parent *node, siblings []*node) bool {
	holders := filter(siblings, func(n *node) bool { return n.holds() || n.OpensGPU })
	if len(holders) < 2 || parent.seat != nil && (len(parent.seat.part.seats) > 1 || parent.seat.part.bereaved) {
		return false
	}
	for above := range parent.ancestors {
		if above.seat != nil && above.holds() {
			return false
		}
	}
	return !parent.holds() || slices.ContainsFunc(holders, func(n *node) bool {
		return n.mostBytes() > min(parent.mostBytes(), contextCeilingBytes)
	})
}

// withoutBystanders drops the siblings, such as a multiprocessing Manager, that cannot be ranks still starting.
func (l *layout) withoutBystanders(siblings []*node) []*node {
	first := slices.IndexFunc(siblings, (*node).holds)
	if first < 0 {
		return siblings
	}
	visible := launcher.VisibleGPUs(siblings[first].Vars, l.host.last.GPUs)
	if len(visible) > 0 && siblings[first].fullestGPU() == visible[0] {
		siblings = siblings[first:]
	}
	for len(siblings) > len(visible) && !siblings[len(siblings)-1].holds() {
		siblings = siblings[:len(siblings)-1]
	}
	return siblings
}

func spawnIdentity(n *node, siblings int) launcher.Identity {
	world, err := strconv.Atoi(n.Vars["WORLD_SIZE"])
	return launcher.Identity{WorldSize: opt.If(world, err == nil && world >= siblings)}
}

// seatOrphanedSiblings seats spawned holders whose parent is no Python, and so cannot have started them.
func (l *layout) seatOrphanedSiblings() {
	for _, n := range l.nodes {
		adopted := n.Parent == 1 && n.parent == nil || n.parent != nil && !n.parent.mayHaveSpawned()
		if !n.placed && n.mayBeRank() && n.holds() && launcher.IsSpawned(n.Program) && adopted {
			p := l.part(fmt.Sprintf("spawned %d %d", n.UID, n.Session), launcher.Spawn, nil)
			p.orphaned = true
			p.seat(n, spawnIdentity(n, 1))
		}
	}
}

// mayHaveSpawned is false for a process that can only have adopted its Python children. A Python program may
// go under any name.
func (n *node) mayHaveSpawned() bool {
	if n.starter != nil || launcher.IsPython(n.Program) {
		return true
	}
	return n.PID != 1 && !launcher.IsReaper(n.Program) && !launcher.IsShell(n.Program)
}

// seatUnderStarters seats the holders below a known launcher whose variables cannot be read. Each child of
// the launcher leads to one rank.
func (l *layout) seatUnderStarters() {
	for _, starter := range slices.Backward(l.nodes) { // the innermost first
		kind := starter.starter
		if kind == nil || kind.Serves || kind.Shared && !kind.OneStep {
			continue
		}
		var ranks []*node
		for _, child := range starter.children {
			if rank := child.topHolder(); rank != nil {
				ranks = append(ranks, rank)
			} else if kind.Elastic && child.mayBeRank() && !child.leadsToSeat() && len(child.identities) == 0 {
				ranks = append(ranks, child) // still starting
			}
		}
		if len(ranks) == 0 || kind.Shared && len(ranks) < 2 {
			continue
		}
		p := l.part(leaderKey(starter), kind, starter)
		for _, n := range ranks {
			p.seat(n, launcher.Identity{})
		}
	}
}

// topHolder returns the first holder at or below n that could be a rank, unless one is seated there already.
func (n *node) topHolder() *node {
	if n.leadsToSeat() || !n.mayBeRank() {
		return nil
	}
	if n.holds() || n.OpensGPU {
		return n
	}
	for _, child := range n.children {
		if holder := child.topHolder(); holder != nil {
			return holder
		}
	}
	return nil
}

func (n *node) leadsToSeat() bool {
	return n.placed || slices.ContainsFunc(n.children, (*node).leadsToSeat)
}
