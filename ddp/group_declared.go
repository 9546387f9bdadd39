package ddp

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// seatDeclared seats the processes whose variables, flags or title say which rank they are.
func (l *layout) seatDeclared() {
	// Holders go first: a wrapper's other children, such as tee, carry the rank's variables too.
	for _, holders := range []bool{true, false} {
		for _, n := range l.nodes {
			if n.placed || n.holds() != holders {
				continue
			}
			if id, declared := n.ownIdentity(); declared && n.standsFor(id) {
				l.seatAs(n, id)
			}
		}
	}
	for _, p := range l.parts {
		p.seatWorkingLeader()
	}
}

// seatWorkingLeader seats a script that starts ranks 1 and up, and then trains as rank 0 itself.
func (p *part) seatWorkingLeader() {
	works := p.leaderIsLauncher() && !p.leader.placed && p.leader.mayBeRank() && p.leader.mostBytes() > contextCeilingBytes
	if !works || p.bereaved || p.launcher.Elastic || slices.Min(mapped(p.seats, (*seat).declaredNumber)) != 1 {
		return
	}
	id := p.seats[0].identity
	id.Rank, id.LocalRank = opt.If(0, id.Rank.Known()), opt.If(0, id.LocalRank.Known())
	p.seat(p.leader, id).inferred = true
}

func (l *layout) seatAs(n *node, id launcher.Identity) {
	leader, orphaned := n.leaderFor(id)
	p := l.part(partKey(n, id, leader), id.Launcher, leader)
	if twin := p.seatOf(id); twin != nil && id.Launcher.Elastic { // a second process under one rank's wrapper
		p.addHelper(n, state.Subprocess, twin)
		return
	}
	// A rank that comes twice belongs to a second launch that looks just like the first.
	for id.Numbered() && p.seatOf(id) != nil {
		p = l.part(p.key+"+", id.Launcher, leader)
	}
	p.orphaned = p.orphaned || orphaned
	p.seat(n, id)
	if id.Launcher.ParentIsRankZero && leader != nil && launcher.IsPython(leader.Program) && id.LocalRank != opt.Of(0) {
		l.adoptRankZero(p, leader, id)
	}
}

func (l *layout) adoptRankZero(p *part, parent *node, id launcher.Identity) {
	if parent.placed {
		s := parent.seat
		if s == nil || s.part == p || len(s.part.seats) > 1 {
			return
		}
		l.unseat(s.part) // what it declared was inherited
	}
	id.LocalRank = opt.Of(0)
	p.seat(parent, id).inferred = true
}

func (p *part) seatOf(id launcher.Identity) *seat {
	if at := slices.IndexFunc(p.seats, func(s *seat) bool { return sameRank(s.identity, id) }); at >= 0 {
		return p.seats[at]
	}
	return nil
}

func sameRank(a, b launcher.Identity) bool {
	return a.Launcher == b.Launcher && a.JobKey == b.JobKey && a.Rank == b.Rank && a.LocalRank == b.LocalRank &&
		a.Order == b.Order && a.Attempt == b.Attempt
}

func (n *node) declares(id launcher.Identity) bool {
	return id.Numbered() && slices.ContainsFunc(n.identities, func(own launcher.Identity) bool { return sameRank(own, id) })
}

// ownIdentity returns the first identity that the process did not merely inherit along with its siblings.
func (n *node) ownIdentity() (launcher.Identity, bool) {
	if !n.mayBeRank() {
		return launcher.Identity{}, false
	}
	for _, id := range slices.Concat(n.identities, n.borrowedIdentities()) {
		if !n.inherited(id) {
			return id, true
		}
	}
	return launcher.Identity{}, false
}

// inherited reports whether several holders under n's parent show this one identity.
func (n *node) inherited(id launcher.Identity) bool {
	if id.Launcher.Elastic || n.parent == nil || id.JobKey != "" && !n.parent.declares(id) {
		return false
	}
	return len(filter(n.parent.children, func(c *node) bool { return c.holds() && c.mayBeRank() && c.declares(id) })) > 1
}

// borrowedIdentities stands in for a wiped environment: a wrapper, or a helper that was started by exec,
// still shows the rank's variables.
func (n *node) borrowedIdentities() []launcher.Identity {
	if n.VarsAccess != sample.VarsWiped {
		return nil
	}
	if n.parent != nil && launcher.IsShell(n.parent.Program) && len(n.parent.identities) > 0 {
		return n.parent.identities
	}
	for _, child := range n.children {
		if child.role != state.NoRole && len(child.identities) > 0 {
			return child.identities
		}
	}
	return nil
}

// standsFor reports whether, of a line of wrappers and workers with one identity, this process is the rank:
// the topmost that holds a GPU, or else the topmost that is no shell.
func (n *node) standsFor(id launcher.Identity) bool {
	for above := range n.ancestors {
		if above.seat != nil && (above.declares(id) || sameRank(above.seat.identity, id) && id.Numbered()) {
			return false
		}
		// A spawned rank sets its variables itself, so only its subprocesses show them.
		if !id.Launcher.Elastic && above.holds() && launcher.IsSpawned(above.Program) {
			return false
		}
	}
	return n.holds() || !n.wraps(id, launcher.IsShell(n.Program))
}

// wraps reports whether a process below carries the identity on: one that holds a GPU, or any under a shell.
func (n *node) wraps(id launcher.Identity, isShell bool) bool {
	return slices.ContainsFunc(n.children, func(child *node) bool {
		same := child.declares(id) || child.VarsAccess == sample.VarsWiped || child.starter != nil
		return same && child.role == state.NoRole && (isShell || child.holds() || child.wraps(id, false))
	})
}

// leaderFor finds the process that started a rank, and whether it is provably gone.
func (n *node) leaderFor(id launcher.Identity) (leader *node, orphaned bool) {
	for above := range n.ancestors {
		if above.starter != nil && above.starter.Starts(id.Launcher) {
			return above, false
		}
	}
	top := n
	for above := range n.ancestors {
		if !above.declares(id) && !launcher.IsRetitled(above.Program) {
			break
		}
		top = above
	}
	parent := top.parent
	underPython := parent != nil && launcher.IsPython(parent.Program)
	// An agent is always Python. A rank that has passed to init or to a reaper has lost its own.
	if id.Launcher.Elastic && (top.Parent == 1 || parent != nil) && (!underPython || launcher.IsNotebook(parent.Program)) {
		return nil, true
	}
	if top.Parent == 1 && !underPython || parent != nil && id.Launcher.StaysParent && launcher.IsReaper(parent.Program) {
		return nil, id.Launcher.StaysParent
	}
	return parent, false
}

func partKey(n *node, id launcher.Identity, leader *node) string {
	declared := fmt.Sprintf("%s %d %s %s", id.Launcher.Name, n.UID, n.Container, id.JobKey)
	switch {
	case leader == nil:
		return declared
	case leader.isDedicatedStarter():
		return leaderKey(leader)
	case launcher.IsShell(leader.Program) && id.JobKey != "":
		return declared // ranks started by hand may each have a shell of their own
	}
	return leaderKey(leader) + " " + declared
}
