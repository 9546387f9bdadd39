package group

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
)

// keepSurvivors carries over each launch that has lost a rank or its leader, with the numbers that it had.
func (g *Grouping) keepSurvivors(before *Grouping) {
	for _, old := range before.Launches {
		var leader *Process
		if old.Leader != nil {
			leader = g.Find(old.Leader.ID())
		}
		lostLeader := old.Leader != nil && leader == nil
		survivors := list.Filter(old.Ranks, func(r *Rank) bool { return g.Find(r.Process.ID()) != nil })
		isWhole := !old.lostMember && !lostLeader && len(survivors) == len(old.Ranks)
		if leader != nil {
			survivors = slices.DeleteFunc(survivors, g.mayBeWrapper)
		}
		if old.Lone || isWhole || len(survivors) == 0 {
			continue
		}
		l := g.launch(old.Key, old.Launcher, leader)
		l.lostMember = true
		l.Assumed = old.Assumed
		l.Orphaned = old.Orphaned || lostLeader && old.Leader.rank == nil && old.LeaderIsLauncher()
		for _, was := range survivors {
			r := l.addRank(g.Find(was.Process.ID()), was.Identity)
			r.Number = was.Number
			r.Local = was.Local
			r.Inferred = was.Inferred
			r.carriedOver = true
		}
	}
}

// mayBeWrapper is true of one that declares its rank and holds nothing. Its next child must be free to be the rank.
func (g *Grouping) mayBeWrapper(was *Rank) bool {
	p := g.Find(was.Process.ID())
	return !p.holds() && p.declares(was.Identity)
}
