package group

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// addDeclared adds the processes whose variables, flags or title say which rank they are.
func (g *Grouping) addDeclared() {
	// Holders go first: a wrapper's other children, such as tee, carry the rank's variables too.
	for _, holders := range []bool{true, false} {
		for _, p := range g.all {
			if p.assigned || p.holds() != holders {
				continue
			}
			id, declared := p.ownIdentity()
			if declared && p.standsFor(id) {
				g.addAs(p, id)
			}
		}
	}
	for _, l := range g.Launches {
		l.addWorkingLeader()
	}
}

// addWorkingLeader adds a script that starts ranks 1 and up, and then trains as rank 0 itself.
func (l *Launch) addWorkingLeader() {
	works := l.LeaderIsLauncher() && !l.Leader.assigned && l.Leader.mayBeRank() && l.Leader.holdsMoreThanAContext()
	if !works || l.lostMember || l.Launcher.Elastic || slices.Min(list.Map(l.Ranks, (*Rank).declaredNumber)) != 1 {
		return
	}
	id := l.Ranks[0].Identity
	id.Rank = opt.If(0, id.Rank.Known())
	id.LocalRank = opt.If(0, id.LocalRank.Known())
	l.addRank(l.Leader, id).Inferred = true
}

func (g *Grouping) addAs(p *Process, id launcher.Identity) {
	leader, orphaned := p.leaderFor(id)
	l := g.launch(launchKey(p, id, leader), id.Launcher, leader)
	twin := l.rankWith(id)
	if twin != nil && id.Launcher.Elastic { // a second process under one rank's wrapper
		l.addHelper(p, state.Subprocess, twin)
		return
	}
	// A rank that comes twice belongs to a second launch that looks just like the first.
	for id.Numbered() && l.rankWith(id) != nil {
		l = g.launch(l.Key+"+", id.Launcher, leader)
	}
	l.Orphaned = l.Orphaned || orphaned
	l.addRank(p, id)
	if id.Launcher.ParentIsRankZero && leader.isPython() && id.LocalRank != opt.Of(0) {
		g.addParentAsRankZero(l, leader, id)
	}
}

func (g *Grouping) addParentAsRankZero(l *Launch, parent *Process, id launcher.Identity) {
	if parent.assigned {
		r := parent.rank
		if r == nil || r.Launch == l || len(r.Launch.Ranks) > 1 {
			return
		}
		g.dissolve(r.Launch) // what it declared was inherited
	}
	id.LocalRank = opt.Of(0)
	l.addRank(parent, id).Inferred = true
}

func (l *Launch) rankWith(id launcher.Identity) *Rank {
	for _, r := range l.Ranks {
		if sameRank(r.Identity, id) {
			return r
		}
	}
	return nil
}

func sameRank(a, b launcher.Identity) bool {
	return a.Launcher == b.Launcher && a.JobKey == b.JobKey && a.Rank == b.Rank && a.LocalRank == b.LocalRank &&
		a.Order == b.Order && a.Attempt == b.Attempt
}

func (p *Process) declares(id launcher.Identity) bool {
	return id.Numbered() && slices.ContainsFunc(p.identities, func(own launcher.Identity) bool { return sameRank(own, id) })
}

// ownIdentity returns the first identity that the process did not merely inherit along with its siblings.
func (p *Process) ownIdentity() (launcher.Identity, bool) {
	if !p.mayBeRank() {
		return launcher.Identity{}, false
	}
	for _, id := range slices.Concat(p.identities, p.borrowedIdentities()) {
		if !p.inherited(id) {
			return id, true
		}
	}
	return launcher.Identity{}, false
}

// inherited reports whether several holders under p's parent show this one identity.
func (p *Process) inherited(id launcher.Identity) bool {
	if id.Launcher.Elastic || p.parent == nil || id.JobKey != "" && !p.parent.declares(id) {
		return false
	}
	alike := list.Filter(p.parent.children, func(sibling *Process) bool {
		return sibling.holds() && sibling.mayBeRank() && sibling.declares(id)
	})
	return len(alike) > 1
}

// borrowedIdentities stands in for a wiped environment: a wrapper, or a helper that was started by exec,
// still shows the rank's variables.
func (p *Process) borrowedIdentities() []launcher.Identity {
	if p.VarsAccess != sample.VarsWiped {
		return nil
	}
	if p.parent != nil && launcher.IsShell(p.parent.Program) && len(p.parent.identities) > 0 {
		return p.parent.identities
	}
	for _, child := range p.children {
		if child.role != state.NoRole && len(child.identities) > 0 {
			return child.identities
		}
	}
	return nil
}

// standsFor reports whether, of a line of wrappers and workers with one identity, this process is the rank:
// the topmost that holds a GPU, or else the topmost that is no shell.
func (p *Process) standsFor(id launcher.Identity) bool {
	for above := range p.ancestors {
		if above.rank != nil && (above.declares(id) || sameRank(above.rank.Identity, id) && id.Numbered()) {
			return false
		}
		// A spawned rank sets its variables itself, so only its subprocesses show them.
		if !id.Launcher.Elastic && above.holds() && launcher.IsSpawned(above.Program) {
			return false
		}
	}
	return p.holds() || !p.wraps(id, launcher.IsShell(p.Program))
}

// wraps reports whether a process below carries the identity on: one that holds a GPU, or any under a shell.
func (p *Process) wraps(id launcher.Identity, isShell bool) bool {
	return slices.ContainsFunc(p.children, func(child *Process) bool {
		carriesOn := child.declares(id) || child.VarsAccess == sample.VarsWiped || child.starter != nil
		return carriesOn && child.role == state.NoRole && (isShell || child.holds() || child.wraps(id, false))
	})
}

// leaderFor finds the process that started a rank, and whether it is provably gone.
func (p *Process) leaderFor(id launcher.Identity) (leader *Process, orphaned bool) {
	for above := range p.ancestors {
		if above.starter != nil && above.starter.Starts(id.Launcher) {
			return above, false
		}
	}
	if engine := p.engine(); engine != nil && engine.wasAdopted() {
		return nil, true
	}
	top := p
	for above := range p.ancestors {
		if !above.declares(id) && !launcher.IsRetitled(above.Program) {
			break
		}
		top = above
	}
	parent := top.parent
	parentIsKnown := top.Parent == 1 || parent != nil
	// An agent is always Python. A rank under anything else has lost its own.
	mayBeAgent := parent.isPython() && !launcher.IsNotebook(parent.Program)
	if id.Launcher.Elastic && parentIsKnown && !mayBeAgent {
		return nil, true
	}
	passedToInit := top.Parent == 1 && !parent.isPython()
	passedToReaper := parent != nil && id.Launcher.StaysParent && launcher.IsReaper(parent.Program)
	if passedToInit || passedToReaper {
		return nil, id.Launcher.StaysParent
	}
	return parent, false
}

func launchKey(p *Process, id launcher.Identity, leader *Process) string {
	declared := fmt.Sprintf("%s %d %s %s", id.Launcher.Name, p.UID, p.Container, id.JobKey)
	engine := p.engine()
	switch {
	case leader == nil && engine != nil && engine != p:
		return keyOf(engine)
	case leader == nil:
		return declared
	case leader.isDedicatedStarter():
		return keyOf(leader)
	case launcher.IsShell(leader.Program) && id.JobKey != "":
		return declared // ranks started by hand may each have a shell of their own
	}
	return keyOf(leader) + " " + declared
}
