package track

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

// exit is what one of a job's processes left behind.
type exit struct {
	sample.Exit
	verdict state.Verdict
}

// noteExits hands each exit to its job, while the processes are still known as that job's.
func (t *Tracker) noteExits(h *host, exits []sample.Exit) {
	for _, e := range exits {
		isRank := func(r *rank) bool { return r.host == h && r.processID() == e.ProcessID }
		isLeader := func(l launch) bool { return l.host == h && l.LeaderIsLauncher() && l.Leader.ID() == e.ProcessID }
		for _, j := range t.live {
			switch {
			case slices.ContainsFunc(j.ranks, isRank):
				j.exits = append(j.exits, exit{e, joblog.Judge(e.Log)})
			case slices.ContainsFunc(j.everyLaunch(), isLeader):
				verdict := joblog.Judge(e.Log)
				if verdict.Evidence == j.survived { // a launcher's log spans all its attempts
					verdict = state.Verdict{Cause: state.UnknownCause}
				}
				j.exits = append(j.exits, exit{e, verdict})
			}
		}
	}
}

// judgeDeath says why the attempt ended, and keeps that as the job's Death if it failed.
func (j *job) judgeDeath(at time.Time) state.Verdict {
	verdict := weighExits(j.exits)
	suspects := list.Filter(j.ranks, (*rank).ranInThisAttempt)
	logWasRead := slices.ContainsFunc(j.exits, func(e exit) bool { return e.LogRead })
	if verdict.Cause == state.UnknownCause && !logWasRead {
		if risen := list.Filter(suspects, (*rank).roseToTheCeiling); len(risen) > 0 {
			verdict.Cause = state.LikelyOOM
			suspects = risen
		}
	}
	if verdict.Cause.Failed() && len(suspects) > 0 {
		j.Death = j.blame(verdict, suspects, at)
		return j.Death.Verdict
	}
	if j.Death != nil && !j.Death.RestartedAt.Known() {
		j.Death = nil // the launcher's exit has explained what its ranks' did not
	}
	return verdict
}

func weighExits(exits []exit) state.Verdict {
	verdict := state.Verdict{Cause: state.UnknownCause}
	oomKilled := false
	for _, e := range exits {
		if e.Stopped {
			return state.Verdict{Cause: state.Stopped}
		}
		// Of equal causes the later is the fuller account: the launcher names the root cause last.
		if !verdict.Outweighs(e.verdict) && (e.verdict.Rank.Known() || e.verdict.Outweighs(verdict)) {
			verdict = e.verdict
		}
		oomKilled = oomKilled || e.HostOOMKills > 0
	}
	if oomKilled && verdict.Cause != state.CUDAOOM && verdict.Cause != state.Stopped {
		verdict.Cause = state.HostOOM
		verdict.Evidence = "the job's cgroup counts a new oom_kill"
	}
	return verdict
}

// blame picks the rank that failed: the one that the log names, else the first to go, else the fullest.
func (j *job) blame(verdict state.Verdict, suspects []*rank, at time.Time) *state.Death {
	fullest := slices.MinFunc(suspects, fullestFirst)
	var named *rank
	if verdict.Rank.Known() {
		named = j.rankNumbered(verdict.Rank.Or(0))
	} else if verdict.Cause != state.LikelyOOM {
		named = wentFirst(suspects)
	}
	if verdict.Rank.Known() && named == nil { // it ran on a host that is not watched
		return &state.Death{Verdict: verdict, At: at, Named: true, Place: state.Place{Host: fullest.Host, Rank: verdict.Rank}}
	}
	r := cmp.Or(named, fullest)
	place := j.PlaceOf(&r.Rank)
	verdict.Rank = place.Rank
	return &state.Death{Verdict: verdict, At: at, Place: place, Named: named != nil, FreeBytes: r.FreeBytes, OnFullCard: r.endedNearFull()}
}

func (j *job) rankNumbered(number int) *rank {
	for _, r := range j.ranks {
		if r.Number == number {
			return r
		}
	}
	return nil
}

func fullestFirst(a, b *rank) int {
	return cmp.Or(
		cmp.Compare(a.FreeBytes.Or(math.MaxInt64), b.FreeBytes.Or(math.MaxInt64)),
		cmp.Compare(b.PeakBytes.Or(0), a.PeakBytes.Or(0)))
}

// wentFirst returns the rank that was gone well before the others, if there is one.
func wentFirst(ranks []*rank) *rank {
	order := slices.SortedFunc(slices.Values(ranks), func(a, b *rank) int { return cmp.Compare(a.goneAt, b.goneAt) })
	if len(order) > 1 && order[1].goneAt-order[0].goneAt < threshold.WentFirstBy {
		return nil
	}
	return order[0]
}

func (r *rank) endedNearFull() bool {
	nearFullAt, ever := r.nearFullAt.Get()
	return ever && r.goneAt-nearFullAt <= threshold.OOMRiseWithin
}

// roseToTheCeiling reports whether the rank rose, in its last minutes, into or within its card's last few percent.
func (r *rank) roseToTheCeiling() bool {
	if !r.endedNearFull() || r.longestLateInterval > threshold.OOMSeenWithin {
		return false
	}
	memory := r.History.Of(figure.RankMemory)
	split := r.lastHeld.Add(-threshold.OOMRiseWithin)
	last := memory.Between(split, r.lastHeld)
	before := memory.Between(split.Add(-threshold.OOMRiseWithin), split.Add(-time.Second))
	if !before.Known {
		before.High = last.Low
	}
	return last.High >= before.High+threshold.OOMRiseFloorBytes
}
