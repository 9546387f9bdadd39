package ddp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// layout is one host's processes, sorted into the parts of jobs.
type layout struct {
	tree
	host  *host
	parts []*part
	// paired maps a pid of the host's namespace to the local process that is guessed to be behind it.
	paired map[holderKey]holderKey
}

// part is the ranks that one launcher started on one host.
type part struct {
	host     *host
	key      string // the same for as long as the part lives
	launcher *launcher.Launcher
	leader   *node // the launcher's own process, if there is one
	seats    []*seat
	helpers  []helper
	remnants []remnant

	lone     bool
	loose    bool // pids of a table that nothing but their name links
	orphaned bool
	// bereaved is set once a rank or the leader has ended. What could be deduced from the whole then no longer
	// can, so the survivors keep their seats.
	bereaved bool
}

// seat is a rank's place in a part.
type seat struct {
	node     *node
	part     *part
	identity launcher.Identity
	number   int
	local    int
	inferred bool
	kept     bool // from the previous layout
}

func (s *seat) declaredNumber() int { return s.identity.Rank.Or(s.identity.LocalRank.Or(0)) }

type helper struct {
	node *node
	role state.Role
	of   *seat // nil for a launcher
}

// group sorts a host's processes into parts. Each step places what the ones before it left.
func group(h *host) *layout {
	l := &layout{tree: buildTree(h), host: h}
	l.pairHostPIDs(h.layout)
	l.keepSurvivors(h.layout)
	l.seatDeclared()
	l.seatSiblings()
	l.seatUnderStarters()
	l.seatUnseen()
	l.dropUnconvincing(h.layout)
	for _, p := range l.parts {
		p.number()
	}
	l.findRemnants(h.layout)
	l.attachHelpers()
	l.seatLoners(h.layout)
	return l
}

func (l *layout) part(key string, kind *launcher.Launcher, leader *node) *part {
	if at := slices.IndexFunc(l.parts, func(p *part) bool { return p.key == key }); at >= 0 {
		return l.parts[at]
	}
	if leader != nil && leader.starter != nil && (!leader.starter.Shared || kind == launcher.Unknown) {
		kind = leader.starter
	}
	p := &part{host: l.host, key: key, launcher: kind, leader: leader}
	l.parts = append(l.parts, p)
	return p
}

func leaderKey(leader *node) string { return fmt.Sprintf("%d@%d", leader.key, leader.StartTicks) }

func (p *part) seat(n *node, id launcher.Identity) *seat {
	n.seat, n.placed = &seat{node: n, part: p, identity: id}, true
	p.seats = append(p.seats, n.seat)
	return n.seat
}

func (l *layout) unseat(p *part) {
	for _, s := range p.seats {
		s.node.seat, s.node.placed = nil, false
	}
	for _, h := range p.helpers {
		h.node.placed = false
	}
	l.parts = slices.DeleteFunc(l.parts, func(other *part) bool { return other == p })
}

func (l *layout) keepSurvivors(before *layout) {
	if before == nil {
		return
	}
	for _, old := range before.parts {
		var leader *node
		if old.leader != nil {
			leader = l.find(old.leader.id())
		}
		lostLeader := old.leader != nil && leader == nil
		survivors := filter(old.seats, func(s *seat) bool { return l.find(s.node.id()) != nil })
		whole := !old.bereaved && !lostLeader && len(survivors) == len(old.seats)
		if leader != nil {
			// One that declares its rank and holds nothing may be a wrapper, whose next child must get the seat.
			survivors = filter(survivors, func(s *seat) bool {
				n := l.find(s.node.id())
				return n.holds() || !n.declares(s.identity)
			})
		}
		if old.lone || whole || len(survivors) == 0 {
			continue
		}
		p := l.part(old.key, old.launcher, leader)
		p.bereaved, p.loose = true, old.loose
		p.orphaned = old.orphaned || lostLeader && old.leader.seat == nil && old.leaderIsLauncher()
		for _, s := range survivors {
			kept := p.seat(l.find(s.node.id()), s.identity)
			kept.number, kept.local, kept.inferred, kept.kept = s.number, s.local, s.inferred, true
		}
	}
}

// leaderIsLauncher is false where the ranks' parent is a shell or a service, which may come and go.
func (p *part) leaderIsLauncher() bool {
	switch n := p.leader; {
	case n == nil:
		return false
	case n.starter != nil:
		return !n.starter.Shared
	default:
		return launcher.IsPython(n.Program) && !launcher.IsNotebook(n.Program) && (n.PID != 1 || p.launcher == launcher.Spawn)
	}
}

// leaderLives may be asked of a part of an earlier layout.
func (p *part) leaderLives() bool {
	return p.leaderIsLauncher() && p.host.layout.find(p.leader.id()) != nil
}

// leaderIsDedicated reports whether the leader exists for this job alone.
func (p *part) leaderIsDedicated() bool {
	if !p.leaderIsLauncher() || p.leader.PID == 1 {
		return false
	}
	ours := filter(p.leader.children, func(n *node) bool {
		leadsTo := func(s *seat) bool { return s.node == n || s.node.descendsFrom(n) }
		return n.role != state.NoRole || slices.ContainsFunc(p.seats, leadsTo)
	})
	return p.leader.starter != nil || p.leader.Children == opt.Of(len(ours))
}

// dropUnconvincing undoes the parts that use no GPU, and those that are one process with no sign of peers.
func (l *layout) dropUnconvincing(before *layout) {
	for _, p := range slices.Clone(l.parts) {
		known := before != nil && slices.ContainsFunc(before.parts, func(old *part) bool { return old.key == p.key && !old.lone })
		if !p.bereaved && !known && !p.convincing() {
			l.unseat(p)
		}
	}
}

func (p *part) convincing() bool {
	if !slices.ContainsFunc(p.seats, func(s *seat) bool { return s.node.usesGPU() }) {
		return false
	}
	first := p.seats[0].identity
	switch {
	case p.launcher.Elastic || p.leader.isDedicatedStarter() && !p.launcher.Serves:
		return true
	case first.Doubtful: // LoRA ranks in a sweep do not count up from 0
		numbers := mapped(p.seats, (*seat).declaredNumber)
		return len(numbers) > 1 && slices.Min(numbers) == 0 && slices.Max(numbers) < 2*len(numbers)
	}
	return len(p.seats) > 1 || first.WorldSize.Or(0) > 1 || p.host.last.Origin == sample.FromGPULog
}

// usesGPU is also true of a rank whose workers hold memory before it does, or whose rows cannot be told.
func (n *node) usesGPU() bool {
	isWorkerWithContext := func(child *node) bool { return child.seat == nil && child.holds() }
	return n.holds() || n.OpensGPU || slices.ContainsFunc(n.children, isWorkerWithContext)
}

// attachHelpers folds what is left below a rank into that rank, and what lies between ranks and leader into the job.
func (l *layout) attachHelpers() {
	for _, n := range l.nodes {
		if n.placed {
			continue
		}
		for above := range n.ancestors {
			if s := above.seat; s != nil {
				s.part.addHelper(n, cmp.Or(n.role, state.Subprocess), s)
				break
			}
		}
	}
	for _, p := range l.parts {
		for _, s := range p.seats {
			for above := range s.node.ancestors {
				if p.leader == nil || above == p.leader || above.placed || !above.descendsFrom(p.leader) {
					break
				}
				p.addHelper(above, state.JobLauncher, nil)
			}
		}
		// A notebook that holds a model and also starts ranks is a neighbour, not a stray.
		if p.leaderIsLauncher() && !p.leader.placed {
			p.addHelper(p.leader, state.JobLauncher, nil)
		}
	}
}

func (p *part) addHelper(n *node, role state.Role, of *seat) {
	n.placed = true
	p.helpers = append(p.helpers, helper{n, role, of})
}

// seatLoners gives each remaining holder a part of its own, which it keeps while it lives.
func (l *layout) seatLoners(before *layout) {
	for _, n := range l.nodes {
		wasLone := false
		if before != nil {
			old := before.find(n.id())
			wasLone = old != nil && old.seat != nil && old.seat.part.lone
		}
		if n.placed || !wasLone && (!n.holds() || n.rows[0].Dead) {
			continue
		}
		if n.role != state.NoRole && n.parent != nil && n.parent.seat != nil {
			n.parent.seat.part.addHelper(n, n.role, n.parent.seat)
			continue
		}
		p := l.part("lone "+leaderKey(n), launcher.Unknown, nil)
		p.lone = true
		s := p.seat(n, launcher.Identity{})
		for _, child := range n.children {
			if !child.placed && (child.role != state.NoRole || !child.holds()) {
				p.addHelper(child, cmp.Or(child.role, state.Subprocess), s)
			}
		}
	}
}
