package group

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// number gives each rank its global and local number: as declared, or else by its place among the others.
func (l *Launch) number() {
	l.takeSizesFromAgent()
	slices.SortStableFunc(l.Ranks, func(a, b *Rank) int {
		return cmp.Or(
			cmp.Compare(a.Identity.Rank.Or(0), b.Identity.Rank.Or(0)),
			cmp.Compare(a.Identity.Order, b.Identity.Order),
			byStart(a.Process, b.Process))
	})
	taken, firstOnHost := l.readLocalRanks()
	localSize := 1
	for local := range taken {
		localSize = max(localSize, local+1)
	}
	nextFree := 0
	for _, r := range l.Ranks {
		if r.carriedOver {
			continue
		}
		id := r.Identity
		if !id.Rank.Known() && !id.LocalRank.Known() {
			for taken[nextFree] {
				nextFree++
			}
			taken[nextFree] = true
			r.Local = nextFree
			r.Inferred = true
		}
		first := firstOnHost.Or(id.Node.Or(0) * id.LocalSize.Or(localSize))
		r.Number = id.Rank.Or(first + r.Local)
		onFirstNode := id.Node == opt.Of(0) || id.WorldSize == opt.Of(len(l.Ranks))
		if !id.Rank.Known() && !onFirstNode {
			r.Inferred = true
		}
	}
	slices.SortStableFunc(l.Ranks, func(a, b *Rank) int { return cmp.Compare(a.Number, b.Number) })
}

// takeSizesFromAgent fills in, from the agent's command line, what hidden variables would have said.
func (l *Launch) takeSizesFromAgent() {
	if !l.Launcher.Elastic || l.Leader == nil {
		return
	}
	agent := launcher.AgentLayout(l.Leader.Program)
	for _, r := range l.Ranks {
		if !r.Identity.WorldSize.Known() {
			r.Identity.WorldSize = agent.WorldSize
			r.Identity.LocalSize = agent.LocalSize
			r.Identity.Node = agent.Node
		}
	}
}

// readLocalRanks sets the local ranks that need no guess. It returns them, and the global rank of local rank 0.
func (l *Launch) readLocalRanks() (taken map[int]bool, firstOnHost opt.Value[int]) {
	taken = map[int]bool{}
	var lowest opt.Value[int]
	for _, r := range l.Ranks {
		id := r.Identity
		lowest = cmp.Or(lowest, id.Rank)
		global, declared := id.Rank.Get()
		switch {
		case r.carriedOver:
		case id.LocalRank.Known():
			r.Local = id.LocalRank.Or(0)
		case declared && id.LocalSize.Or(0) > 0:
			r.Local = global % id.LocalSize.Or(1)
		case declared:
			r.Local = global - lowest.Or(0)
		default:
			continue
		}
		taken[r.Local] = true
		if r.carriedOver || declared {
			firstOnHost = opt.Of(id.Rank.Or(r.Number) - r.Local)
		}
	}
	return taken, firstOnHost
}
