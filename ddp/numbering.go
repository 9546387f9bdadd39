package ddp

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// number gives each seat its global and local rank: as declared, or else by its place among the others.
func (p *part) number() {
	p.takeSizesFromAgent()
	slices.SortStableFunc(p.seats, func(a, b *seat) int {
		return cmp.Or(
			cmp.Compare(a.identity.Rank.Or(0), b.identity.Rank.Or(0)),
			cmp.Compare(a.identity.Order, b.identity.Order),
			byStart(a.node, b.node))
	})
	taken, base := p.readLocalRanks()
	localSize := 1
	for local := range taken {
		localSize = max(localSize, local+1)
	}
	next := 0
	for _, s := range filter(p.seats, func(s *seat) bool { return !s.kept }) {
		id := s.identity
		if !id.Rank.Known() && !id.LocalRank.Known() {
			for taken[next] {
				next++
			}
			s.local, s.inferred, taken[next] = next, true, true
		}
		s.number = id.Rank.Or(base.Or(id.Node.Or(0)*id.LocalSize.Or(localSize)) + s.local)
		onFirstNode := id.Node == opt.Of(0) || id.WorldSize == opt.Of(len(p.seats))
		s.inferred = s.inferred || !id.Rank.Known() && !onFirstNode
	}
	slices.SortStableFunc(p.seats, func(a, b *seat) int { return cmp.Compare(a.number, b.number) })
}

// takeSizesFromAgent fills in, from the agent's command line, what hidden variables would have said.
func (p *part) takeSizesFromAgent() {
	if !p.launcher.Elastic || p.leader == nil {
		return
	}
	agent := launcher.AgentLayout(p.leader.Program)
	for _, s := range p.seats {
		if id := &s.identity; !id.WorldSize.Known() {
			id.WorldSize, id.LocalSize, id.Node = agent.WorldSize, agent.LocalSize, agent.Node
		}
	}
}

// readLocalRanks sets the local ranks that need no guess. It returns them, and the global rank of local rank 0.
func (p *part) readLocalRanks() (taken map[int]bool, base opt.Value[int]) {
	taken = map[int]bool{}
	var lowest opt.Value[int]
	for _, s := range p.seats {
		id := s.identity
		lowest = cmp.Or(lowest, id.Rank)
		switch rank, declared := id.Rank.Get(); {
		case s.kept:
		case id.LocalRank.Known():
			s.local = id.LocalRank.Or(0)
		case declared && id.LocalSize.Or(0) > 0:
			s.local = rank % id.LocalSize.Or(1)
		case declared:
			s.local = rank - lowest.Or(0)
		default:
			continue
		}
		taken[s.local] = true
		if s.kept || id.Rank.Known() {
			base = opt.Of(id.Rank.Or(s.number) - s.local)
		}
	}
	return taken, base
}
