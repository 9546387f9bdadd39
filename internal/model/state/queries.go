package state

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
)

// IsOtherProcess reports whether a holding is listed apart from the jobs. A rank's empty rows are not.
func (s *State) IsOtherProcess(held Holding) bool {
	if held.Use != Other || !held.PID.Known() {
		return false
	}
	j := s.Job(held.JobID)
	return j == nil || j.Lone || held.Bytes != opt.Of[int64](0)
}

// EveryFinding returns all that was raised, the worst first.
func (s *State) EveryFinding() []Finding {
	all := slices.Concat(s.Findings, s.Cleared)
	slices.SortStableFunc(all, WorstFirst)
	return all
}

// Unreadable reports whether a host or a GPU could not be read.
func (s *State) Unreadable() bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool {
		return h.Err != "" || slices.ContainsFunc(h.GPUs, func(g GPU) bool { return g.Err != "" })
	})
}

// LostHosts returns the hosts that could not be read.
func (s *State) LostHosts() []Host {
	return list.Filter(s.Hosts, func(h Host) bool { return h.Err != "" })
}

// IsFree reports whether a job could have a card to itself. One that cannot be read is never free.
func (s *State) IsFree(g *GPU) bool {
	host := s.Host(g.Host)
	isRead := host != nil && host.Err == "" && !g.Denied
	return isRead && g.isEmpty() && !s.HasCriticalFault(g)
}

// HasCriticalFault reports whether a card is unfit for work, however empty it is.
func (s *State) HasCriticalFault(g *GPU) bool {
	isThisCard := func(place Place) bool { return place.Host == g.Host && place.GPU == opt.Of(g.Index) }
	return slices.ContainsFunc(s.Findings, func(f Finding) bool {
		return f.Traits.OfGPU && f.Severity == Critical && slices.ContainsFunc(f.Where, isThisCard)
	})
}

// LastSeen is when the job ended, or else when one of its hosts was last read.
func (s *State) LastSeen(j *Job) time.Time {
	if j.End != nil {
		return j.End.At
	}
	var last time.Time
	for _, h := range s.Hosts {
		runsThere := j.AnyRank(func(r *Rank) bool { return r.Host == h.Name })
		if runsThere && h.SampledAt.After(last) {
			last = h.SampledAt
		}
	}
	if last.IsZero() || last.After(s.Time) {
		return s.Time
	}
	return last
}

// ProgressOf is a job's progress as it is told. One that is not moving has no time left, and a stalled one no rate.
func (s *State) ProgressOf(j *Job) Progress {
	progress, _ := j.Progress.Get()
	isStalled := slices.ContainsFunc(s.Findings, func(f Finding) bool { return f.JobID == j.ID && f.Traits.StandsStill })
	if isStalled {
		progress.SecondsPerStep = opt.Value[float64]{}
	}
	if isStalled || j.End != nil || j.Phase == Orphaned || j.HasLostEveryRank() {
		progress.Left = opt.Value[time.Duration]{}
	}
	return progress
}

// HasLostEveryRank is true of a job whose ranks have all gone. Its launcher may yet start them again.
func (j *Job) HasLostEveryRank() bool {
	return len(j.Ranks) > 0 && !j.AnyRank(func(r *Rank) bool { return !r.Gone })
}

// LongIdle is how long a rank was seen to hold memory without computing, once that is long enough to be worth a word.
func (s *State) LongIdle(j *Job, r *Rank) (idle time.Duration, isLong bool) {
	const minIdle = 10 * time.Minute
	if r.IdleSince.IsZero() || !r.Present() {
		return 0, false
	}
	idle = s.LastSeen(j).Sub(r.IdleSince)
	return idle, idle >= minIdle
}
