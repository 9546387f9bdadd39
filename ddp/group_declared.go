package ddp

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/launcher"
	"github.com/ddptop/ddptop/internal/opt"
	"github.com/ddptop/ddptop/internal/sample"
)

// seatDeclared seats the processes whose variables, flags or title say which rank they are.
func (l *layout) seatDeclared() {
	for _, n := range l.nodes {
		id, declared := n.ownIdentity()
		if n.placed || !declared || !n.standsFor(id) {
			continue
		}
		leader, orphaned := n.leaderFor(id)
		key := partKey(n, id, leader)
		// A rank that comes twice belongs to a second launch that looks just like the first.
		for id.Numbered() && slices.ContainsFunc(l.parts, func(p *part) bool { return p.key == key && p.has(id) }) && !id.Launcher.Elastic {
			key += "+"
		}
		p := l.part(key, id.Launcher, leader)
		if id.Launcher.Elastic && p.has(id) { // a second process under one rank's wrapper
			p.addHelper(n, launcher.Subprocess, p.seats[slices.IndexFunc(p.seats, func(s *seat) bool { return sameRank(s.identity, id) })])
			continue
		}
		p.orphaned = p.orphaned || orphaned
		p.seat(n, id)
		if id.Launcher.ParentIsRankZero && leader != nil && launcher.IsPython(leader.Program) && id.LocalRank != opt.Of(0) {
			l.adoptRankZero(p, leader, id)
		}
	}
}

func (l *layout) adoptRankZero(p *part, parent *node, id launcher.Identity) {
	if s := parent.seat; s != nil {
		if s.part == p || len(s.part.seats) > 1 {
			return
		}
		l.unseat(s.part) // what it declared was inherited
	}
	id.LocalRank = opt.Of(0)
	p.seat(parent, id).inferred = true
}

func (p *part) has(id launcher.Identity) bool {
	return slices.ContainsFunc(p.seats, func(s *seat) bool { return sameRank(s.identity, id) })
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
		inherited := !id.Launcher.Elastic && n.parent != nil && n.holds() && slices.ContainsFunc(n.parent.children, func(sibling *node) bool {
			return sibling != n && sibling.mayBeRank() && sibling.holds() && sibling.declares(id) && (n.parent.declares(id) || id.JobKey == "")
		})
		if !inherited {
			return id, true
		}
	}
	return launcher.Identity{}, false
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
		if child.role != launcher.NoRole && len(child.identities) > 0 {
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
	}
	return n.holds() || !n.wraps(id, launcher.IsShell(n.Program))
}

// wraps reports whether a process below carries the identity on: one that holds a GPU, or any under a shell.
func (n *node) wraps(id launcher.Identity, isShell bool) bool {
	return slices.ContainsFunc(n.children, func(child *node) bool {
		same := child.declares(id) || child.VarsAccess == sample.VarsWiped || child.starter != nil
		return same && child.role == launcher.NoRole && (isShell || child.holds() || child.wraps(id, false))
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
	// An agent is always Python. A rank that has passed to init or to a reaper has lost its own.
	if id.Launcher.Elastic && (top.Parent == 1 || parent != nil && !launcher.IsPython(parent.Program)) {
		return nil, true
	}
	if top.Parent == 1 && (parent == nil || !launcher.IsPython(parent.Program)) {
		return nil, false
	}
	return parent, false
}

func partKey(n *node, id launcher.Identity, leader *node) string {
	declared := fmt.Sprintf("%s %d %s %s", id.Launcher.Name, n.UID, n.Container, id.JobKey)
	switch {
	case leader == nil:
		return declared
	case leader.starter != nil && !leader.starter.Shared:
		return leaderKey(leader)
	case launcher.IsShell(leader.Program) && id.JobKey != "":
		return declared // ranks started by hand may each have a shell of their own
	}
	return leaderKey(leader) + " " + declared
}
