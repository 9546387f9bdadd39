package group

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Launch is the ranks that one launcher started on one host. A job is one or more launches.
type Launch struct {
	Host     sample.Host
	Key      string // the same for as long as the launch lives
	Launcher *launcher.Launcher
	Leader   *Process // the launcher's own process, or else the ranks' parent; may be nil
	Ranks    []*Rank  // in rank order
	Helpers  []Helper
	Remnants []Remnant

	// Lone marks a holder that no launcher started.
	Lone bool
	// Assumed marks pids of a table that nothing but their name links.
	Assumed  bool
	Orphaned bool
	// lostMember is set once a rank or the leader has ended. What could be deduced from the whole then no longer
	// can, so the survivors keep their numbers.
	lostMember bool
}

// Rank is a process in its place in a Launch.
type Rank struct {
	Process  *Process
	Launch   *Launch
	Identity launcher.Identity
	Number   int
	Local    int
	// Inferred is true where the numbers were deduced and not read.
	Inferred     bool
	PredictedGPU opt.Value[int]
	Workers      []*Process

	carriedOver bool // from the previous Grouping, numbers and all
}

func (r *Rank) declaredNumber() int { return r.Identity.Rank.Or(r.Identity.LocalRank.Or(0)) }

// Helper is a process of a Launch that is no rank.
type Helper struct {
	Process *Process
	Role    state.Role
	Of      *Rank // nil for a launcher, and for the worker of a dead rank
}

// launch returns the Launch of this key, and adds it if it is new.
func (g *Grouping) launch(key string, kind *launcher.Launcher, leader *Process) *Launch {
	for _, l := range g.Launches {
		if l.Key == key {
			return l
		}
	}
	if leader != nil && leader.starter != nil && (!leader.starter.Shared || kind == launcher.Unknown) {
		kind = leader.starter
	}
	l := &Launch{Host: g.host, Key: key, Launcher: kind, Leader: leader}
	g.Launches = append(g.Launches, l)
	return l
}

func keyOf(leader *Process) string { return fmt.Sprintf("%d@%d", leader.Key, leader.StartTicks) }

// dissolve frees the processes of a Launch for later passes.
func (g *Grouping) dissolve(l *Launch) {
	for _, r := range l.Ranks {
		r.Process.rank = nil
		r.Process.assigned = false
	}
	for _, h := range l.Helpers {
		h.Process.assigned = false
	}
	g.Launches = slices.DeleteFunc(g.Launches, func(other *Launch) bool { return other == l })
}

func (l *Launch) addRank(p *Process, id launcher.Identity) *Rank {
	p.rank = &Rank{Process: p, Launch: l, Identity: id}
	p.assigned = true
	l.Ranks = append(l.Ranks, p.rank)
	return p.rank
}

func (l *Launch) addHelper(p *Process, role state.Role, of *Rank) {
	p.assigned = true
	l.Helpers = append(l.Helpers, Helper{p, role, of})
	if of != nil {
		of.Workers = append(of.Workers, p)
	}
}

// LeaderIsLauncher is false where the ranks' parent is a shell or a service, which may come and go.
func (l *Launch) LeaderIsLauncher() bool {
	leader := l.Leader
	switch {
	case leader == nil:
		return false
	case leader.starter != nil:
		return !leader.starter.Shared
	}
	return leader.isPython() && !launcher.IsNotebook(leader.Program) && (leader.PID != 1 || l.Launcher == launcher.Spawn)
}

// LeaderIsDedicated reports whether the leader exists for this job alone.
func (l *Launch) LeaderIsDedicated() bool {
	if !l.LeaderIsLauncher() || l.Leader.PID == 1 {
		return false
	}
	if l.Leader.starter != nil {
		return true
	}
	ours := list.Filter(l.Leader.children, func(child *Process) bool {
		leadsTo := func(r *Rank) bool { return r.Process == child || r.Process.descendsFrom(child) }
		return child.role != state.NoRole || slices.ContainsFunc(l.Ranks, leadsTo)
	})
	return l.Leader.Children == opt.Of(len(ours))
}

// VacantNumbers returns the ranks that should be on this host and have no process. That can be told only
// where the launcher's children were listed: a rank that is still starting holds no GPU to be found by.
func (l *Launch) VacantNumbers() []int {
	if len(l.Ranks) == 0 {
		return nil
	}
	first := l.Ranks[0]
	firstOnHost := first.Number - first.Local
	if l.Launcher.ParentIsRankZero && l.Leader == nil && first.Local > 0 && first.Process.Parent == 1 {
		return []int{firstOnHost} // it was their parent
	}
	parent := cmp.Or(l.Leader, first.Process.parent)
	size := l.localSize()
	if parent == nil || !parent.Children.Known() || len(l.Ranks) >= size || size > threshold.MaxLocalRanks {
		return nil
	}
	var vacant []int
	for local := range size {
		if !slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.Local == local }) {
			vacant = append(vacant, firstOnHost+local)
		}
	}
	return vacant
}

// localSize is how many ranks the launch should have, or 0 if it does not say.
func (l *Launch) localSize() int {
	id := l.Ranks[0].Identity
	reachableOnlyHere := id.Loopback && id.Rendezvous != "" && l.LeaderIsLauncher()
	if id.LocalSize.Or(0) == 0 && reachableOnlyHere {
		return id.WorldSize.Or(0)
	}
	return id.LocalSize.Or(0)
}
