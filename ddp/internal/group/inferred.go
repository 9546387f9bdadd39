package group

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// addSiblings adds the children of mp.spawn and of forked start_processes, which declare nothing.
func (g *Grouping) addSiblings() {
	for _, parent := range g.all {
		if len(parent.children) < 2 || !parent.mayHaveSpawned() {
			continue
		}
		kind := launcher.Spawn
		siblings := parent.unassignedChildren(func(p *Process) bool { return launcher.IsSpawned(p.Program) })
		if len(siblings) < 2 && (parent.isPython() || parent.starter != nil) {
			kind = launcher.Fork
			siblings = parent.unassignedChildren(parent.hasSameArgsAs)
		}
		if !areRanksOf(parent, siblings) {
			continue
		}
		if parent.rank != nil {
			g.dissolve(parent.rank.Launch) // what it declared was inherited
		}
		l := g.launch(keyOf(parent), kind, parent)
		for _, p := range g.withoutBystanders(siblings) {
			l.addRank(p, spawnIdentity(p, len(siblings)))
		}
	}
	g.addOrphanedSiblings()
	g.addReruns()
}

func (p *Process) unassignedChildren(passes func(*Process) bool) []*Process {
	return list.Filter(p.children, func(child *Process) bool { return !child.assigned && child.mayBeRank() && passes(child) })
}

// mayHaveSpawned is false for a process that can only have adopted its Python children. A Python program may
// go under any name.
func (p *Process) mayHaveSpawned() bool {
	if p.starter != nil || p.isPython() {
		return true
	}
	return p.PID != 1 && !launcher.IsReaper(p.Program) && !launcher.IsShell(p.Program)
}

// areRanksOf tells ranks from the loader workers of an old PyTorch, which have no name of their own.
func areRanksOf(parent *Process, siblings []*Process) bool {
	holders := list.Filter(siblings, func(p *Process) bool { return p.holds() || p.OpensGPU })
	parentHasPeers := parent.rank != nil && (len(parent.rank.Launch.Ranks) > 1 || parent.rank.Launch.lostMember)
	if len(holders) < 2 || parentHasPeers {
		return false
	}
	for above := range parent.ancestors {
		if above.rank != nil && above.holds() {
			return false
		}
	}
	outgrowsParent := func(p *Process) bool { return p.maxBytes() > parent.maxBytes() || p.holdsMoreThanAContext() }
	return !parent.holds() || slices.ContainsFunc(holders, outgrowsParent)
}

// withoutBystanders drops the siblings, such as a multiprocessing Manager, that cannot be ranks still starting.
func (g *Grouping) withoutBystanders(siblings []*Process) []*Process {
	first := slices.IndexFunc(siblings, (*Process).holds)
	if first < 0 {
		return siblings
	}
	visible := launcher.VisibleGPUs(siblings[first].Vars, g.gpus)
	if len(visible) > 0 && siblings[first].fullestGPU() == visible[0] {
		siblings = siblings[first:]
	}
	for len(siblings) > len(visible) && !siblings[len(siblings)-1].holds() {
		siblings = siblings[:len(siblings)-1]
	}
	return siblings
}

func spawnIdentity(p *Process, siblings int) launcher.Identity {
	world, err := strconv.Atoi(p.Vars["WORLD_SIZE"])
	return launcher.Identity{WorldSize: opt.If(world, err == nil && world >= siblings)}
}

// addOrphanedSiblings adds spawned holders whose parent is no Python, and so cannot have started them.
func (g *Grouping) addOrphanedSiblings() {
	for _, p := range g.all {
		if p.assigned || !p.mayBeRank() || !p.holds() || !launcher.IsSpawned(p.Program) || !p.wasAdopted() {
			continue
		}
		l := g.launch(fmt.Sprintf("spawned %d %d", p.UID, p.Session), launcher.Spawn, nil)
		l.Orphaned = true
		l.addRank(p, spawnIdentity(p, 1))
	}
}

func (p *Process) wasAdopted() bool {
	if p.parent == nil {
		return p.Parent == 1
	}
	return !p.parent.mayHaveSpawned()
}

// addReruns adds Lightning's ranks where their variables cannot be read: a holder whose children run its
// script again, each on a GPU of its own.
func (g *Grouping) addReruns() {
	for _, parent := range g.all {
		if parent.assigned || !parent.holds() || !parent.mayBeRank() || parent.VarsAccess == sample.VarsRead {
			continue
		}
		reruns := parent.unassignedChildren(func(p *Process) bool { return launcher.Reruns(p.Program, parent.Program) })
		onAnotherGPU := func(p *Process) bool { return p.holds() && p.fullestGPU() != parent.fullestGPU() }
		if !slices.ContainsFunc(reruns, onAnotherGPU) {
			continue
		}
		l := g.launch(keyOf(parent), launcher.Lightning, parent)
		for _, p := range append(reruns, parent) {
			l.addRank(p, launcher.Identity{})
		}
	}
}

// addUnderStarters adds the holders below a known launcher whose variables cannot be read. Each child of
// the launcher leads to one rank.
func (g *Grouping) addUnderStarters() {
	for _, leader := range slices.Backward(g.all) { // the innermost first
		kind := leader.starter
		if kind == nil || kind.Serves || kind.Shared && !kind.OneStep {
			continue
		}
		var ranks []*Process
		for _, child := range leader.children {
			holder := child.topHolder()
			stillStarting := kind.Elastic && child.mayBeRank() && !child.leadsToAssigned() && len(child.identities) == 0
			if holder != nil {
				ranks = append(ranks, holder)
			} else if stillStarting {
				ranks = append(ranks, child)
			}
		}
		if len(ranks) == 0 || kind.Shared && len(ranks) < 2 {
			continue
		}
		l := g.launch(keyOf(leader), kind, leader)
		for _, p := range ranks {
			l.addRank(p, launcher.Identity{})
		}
	}
}

// topHolder returns the first holder at or below p that could be a rank, unless there is a rank there already.
func (p *Process) topHolder() *Process {
	if p.leadsToAssigned() || !p.mayBeRank() {
		return nil
	}
	if p.holds() || p.OpensGPU {
		return p
	}
	for _, child := range p.children {
		if holder := child.topHolder(); holder != nil {
			return holder
		}
	}
	return nil
}

func (p *Process) leadsToAssigned() bool {
	return p.assigned || slices.ContainsFunc(p.children, (*Process).leadsToAssigned)
}
