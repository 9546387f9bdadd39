package ddp

import (
	"cmp"
	"slices"
)

// joinParts returns the parts of each job. Two parts are one job only if they meet at the same rendezvous
// and share no rank, so a sweep on one port stays apart.
func joinParts(hosts []*host) [][]*part {
	type joined struct {
		parts []*part
		ranks map[int]bool
	}
	var jobs []*joined
	meeting := map[string][]*joined{}
	for _, h := range hosts {
		if h.layout == nil {
			continue
		}
		for _, p := range h.layout.parts {
			place := p.rendezvous()
			at := slices.IndexFunc(meeting[place], func(j *joined) bool {
				return !slices.ContainsFunc(p.seats, func(s *seat) bool { return j.ranks[s.number] })
			})
			var j *joined
			if place != "" && at >= 0 {
				j = meeting[place][at]
			} else {
				j = &joined{ranks: map[int]bool{}}
				jobs = append(jobs, j)
				if place != "" {
					meeting[place] = append(meeting[place], j)
				}
			}
			j.parts = append(j.parts, p)
			for _, s := range p.seats {
				j.ranks[s.number] = true
			}
		}
	}
	return mapped(jobs, func(j *joined) []*part {
		if len(j.parts) > 1 {
			slices.SortStableFunc(j.parts, func(a, b *part) int { return cmp.Compare(a.seats[0].number, b.seats[0].number) })
		}
		return j.parts
	})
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
