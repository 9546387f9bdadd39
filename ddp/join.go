package ddp

import (
	"cmp"
	"maps"
	"slices"
)

// joined is the parts of one job, or those that have been found so far.
type joined struct {
	place string
	parts []*part
	ranks map[int]bool
}

// joinParts returns the parts of each job. Two parts are one job only if they meet at the same rendezvous
// and share no rank, so a sweep on one port stays apart. A relaunch meets where its orphans did, so like joins
// like first.
func joinParts(hosts []*host) [][]*part {
	var jobs []*joined
	for _, h := range hosts {
		if h.layout == nil {
			continue
		}
		for _, p := range h.layout.parts {
			j := &joined{p.rendezvous(), []*part{p}, map[int]bool{}}
			for _, s := range p.seats {
				j.ranks[s.number] = true
			}
			jobs = append(jobs, j)
		}
	}
	jobs = merge(jobs, func(a, b *part) bool { return a.orphaned == b.orphaned })
	jobs = merge(jobs, func(a, b *part) bool { return !a.cameAfter(b) && !b.cameAfter(a) })
	return mapped(jobs, func(j *joined) []*part {
		slices.SortStableFunc(j.parts, func(a, b *part) int { return cmp.Compare(a.seats[0].number, b.seats[0].number) })
		return j.parts
	})
}

// merge joins those that meet at one place, share no rank, and whose first parts fit.
func merge(jobs []*joined, fit func(a, b *part) bool) []*joined {
	var merged []*joined
	meeting := map[string][]*joined{}
	for _, j := range jobs {
		at := slices.IndexFunc(meeting[j.place], func(other *joined) bool {
			return fit(other.parts[0], j.parts[0]) && !j.sharesRankWith(other)
		})
		if at >= 0 {
			into := meeting[j.place][at]
			into.parts = append(into.parts, j.parts...)
			maps.Copy(into.ranks, j.ranks)
		} else if merged = append(merged, j); j.place != "" {
			meeting[j.place] = append(meeting[j.place], j)
		}
	}
	return merged
}

func (j *joined) sharesRankWith(other *joined) bool {
	for number := range j.ranks {
		if other.ranks[number] {
			return true
		}
	}
	return false
}

// cameAfter reports whether p's agent started after the other's ranks. Those of one job start only once all
// its agents have met.
func (p *part) cameAfter(other *part) bool {
	return p.launcher.Elastic && p.leader != nil && p.leader.Started.Sub(other.seats[0].node.Started) > clockSpread
}

// rendezvous is empty for a part that cannot be joined with another.
func (p *part) rendezvous() string {
	for _, s := range p.seats {
		id := s.identity
		// A launch that is whole on this host has no other part, whatever it has lost.
		if id.Rendezvous == "" || id.WorldSize.Known() && id.WorldSize == id.LocalSize {
			continue
		}
		place := id.Launcher.Name + "|" + s.node.User + "|" + id.Rendezvous
		if id.Loopback {
			place += "|" + p.host.last.Host.BootID + "|" + s.node.Container
		}
		return place
	}
	return ""
}
