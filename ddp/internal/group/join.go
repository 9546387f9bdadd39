package group

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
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
	jobs = merge(jobs, (*Launch).mayHaveMet)
	jobs = joinMasters(jobs)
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
			meeting[j.rendezvous][at].absorb(j)
			continue
		}
		merged = append(merged, j)
		if j.rendezvous != "" {
			meeting[j.rendezvous] = append(meeting[j.rendezvous], j)
		}
	}
	return merged
}

// joinMasters joins rank 0 with the ranks that call it by its host's name, where it was itself told another
// address. Kubeflow tells it "localhost".
func joinMasters(jobs []*job) []*job {
	headless := list.Filter(jobs, func(j *job) bool { return j.rendezvous != "" && !j.ranks[0] })
	for _, j := range headless {
		at := slices.IndexFunc(jobs, func(master *job) bool {
			isCalled := slices.ContainsFunc(master.launches, j.launches[0].calls)
			return isCalled && master.rendezvous != "" && !j.sharesRankWith(master)
		})
		if at >= 0 {
			jobs[at].absorb(j)
			j.launches = nil
		}
	}
	return list.Filter(jobs, func(j *job) bool { return len(j.launches) > 0 })
}

// calls reports whether the other launch has the rank 0 that l's ranks were told to meet.
func (l *Launch) calls(other *Launch) bool {
	if len(other.Ranks) == 0 || other.Ranks[0].Number != 0 {
		return false
	}
	caller, master := l.Ranks[0], other.Ranks[0]
	withoutAddress := func(r *Rank) string { return strings.TrimPrefix(r.Identity.Rendezvous, r.Identity.Master) }
	sameButForAddress := caller.Identity.Launcher == master.Identity.Launcher && caller.Process.User == master.Process.User &&
		withoutAddress(caller) == withoutAddress(master)
	isCalled := func(name string) bool { return name != "" && strings.HasPrefix(caller.Identity.Master+".", name+".") }
	return sameButForAddress && !caller.Identity.Loopback && l.mayHaveMet(other) &&
		(isCalled(master.Process.Vars["HOSTNAME"]) || isCalled(other.Host.Name))
}

func (j *job) absorb(other *job) {
	j.launches = append(j.launches, other.launches...)
	maps.Copy(j.ranks, other.ranks)
}

func (j *job) sharesRankWith(other *job) bool {
	for number := range j.ranks {
		if other.ranks[number] {
			return true
		}
	}
	return false
}

func (l *Launch) mayHaveMet(other *Launch) bool { return !l.cameAfter(other) && !other.cameAfter(l) }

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
		if id.Rendezvous == "" && id.Rank.Known() && l.Leader.isDedicatedStarter() {
			id.Rendezvous = launcher.ProxyRendezvous(l.Leader.Program)
		}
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
