package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
)

// job is the launches of one job, or those that have been found so far.
type job struct {
	rendezvous string
	launches   []*Launch
	ranks      map[int]bool
}

// Join returns the launches of each job, the lowest rank's first. Two launches are one job only if they meet at
// the same rendezvous and share no rank, so a sweep on one port stays apart. A relaunch meets where its orphans
// did, so like joins like first.
func Join(launches []*Launch) [][]*Launch {
	jobs := list.Map(launches, func(l *Launch) *job {
		j := &job{rendezvous: l.rendezvous(), launches: []*Launch{l}, ranks: map[int]bool{}}
		for _, r := range l.Ranks {
			j.ranks[r.Number] = true
		}
		return j
	})
	jobs = merge(jobs, func(a, b *Launch) bool { return a.Orphaned == b.Orphaned })
	jobs = merge(jobs, func(a, b *Launch) bool { return !a.cameAfter(b) && !b.cameAfter(a) })
	return list.Map(jobs, func(j *job) []*Launch {
		slices.SortStableFunc(j.launches, func(a, b *Launch) int { return cmp.Compare(a.Ranks[0].Number, b.Ranks[0].Number) })
		return j.launches
	})
}

// merge joins those that meet at one place, share no rank, and whose first launches fit.
func merge(jobs []*job, fit func(a, b *Launch) bool) []*job {
	var merged []*job
	meeting := map[string][]*job{}
	for _, j := range jobs {
		at := slices.IndexFunc(meeting[j.rendezvous], func(other *job) bool {
			return fit(other.launches[0], j.launches[0]) && !j.sharesRankWith(other)
		})
		if at >= 0 {
			into := meeting[j.rendezvous][at]
			into.launches = append(into.launches, j.launches...)
			maps.Copy(into.ranks, j.ranks)
			continue
		}
		merged = append(merged, j)
		if j.rendezvous != "" {
			meeting[j.rendezvous] = append(meeting[j.rendezvous], j)
		}
	}
	return merged
}

func (j *job) sharesRankWith(other *job) bool {
	for number := range j.ranks {
		if other.ranks[number] {
			return true
		}
	}
	return false
}

// cameAfter reports whether l's agent started after the other's ranks. Those of one job start only once all
// its agents have met.
func (l *Launch) cameAfter(other *Launch) bool {
	return l.Launcher.Elastic && l.Leader != nil && l.Leader.Started.Sub(other.Ranks[0].Process.Started) > threshold.ClockSpread
}

// rendezvous is empty for a launch that cannot be joined with another.
func (l *Launch) rendezvous() string {
	for _, r := range l.Ranks {
		id := r.Identity
		isWholeHere := id.WorldSize.Known() && id.WorldSize == id.LocalSize // whatever it has lost
		if id.Rendezvous == "" || isWholeHere {
			continue
		}
		place := id.Launcher.Name + "|" + r.Process.User + "|" + id.Rendezvous
		if id.Loopback {
			place += "|" + l.Host.BootID + "|" + r.Process.Container
		}
		return place
	}
	return ""
}
