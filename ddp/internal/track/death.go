package track

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

// judgeDeath says why the attempt ended, and keeps that as the job's Death if it failed.
func (j *job) judgeDeath(at time.Time) state.Verdict {
	suspects := j.suspects()
	verdict := j.weighRAM(j.weighExits(), suspects)
	logWasRead := slices.ContainsFunc(j.exits, func(e exit) bool { return e.LogRead })
	// An exit code says that it failed, and not why.
	if !logWasRead && (verdict.Cause == state.UnknownCause || verdict.Cause == state.Exception) {
		if risen := list.Filter(suspects, (*rank).roseToTheCeiling); len(risen) > 0 {
			verdict = state.Verdict{Cause: state.LikelyOOM, ExitCode: verdict.ExitCode}
			suspects = risen
		}
	}
	if verdict.Cause.Failed() {
		j.Death = j.blame(verdict, suspects, j.lastLaunch.host, at)
		return j.Death.Verdict
	}
	if j.Death != nil && !j.Death.RestartedAt.Known() {
		j.Death = nil // the launcher's exit has explained what its ranks' did not
	}
	return verdict
}

// suspects are the ranks of this attempt that held memory, or all of them if none did.
func (j *job) suspects() []*rank {
	if ran := list.Filter(j.ranks, (*rank).ranInThisAttempt); len(ran) > 0 {
		return ran
	}
	return list.Filter(j.ranks, func(r *rank) bool { return r.restarts == j.Restarts })
}

// blame picks the rank that failed: the one that the evidence names, else the first to go, else the fullest.
func (j *job) blame(verdict state.Verdict, suspects []*rank, h *host, at time.Time) *state.Death {
	death := &state.Death{Verdict: verdict, At: at, Position: j.Position(), Named: verdict.Rank.Known()}
	var r *rank
	switch {
	case death.Named:
		r = j.rankNumbered(verdict.Rank.Or(0))
	case len(suspects) > 0:
		if verdict.Cause != state.LikelyOOM {
			r = wentFirst(suspects)
		}
		death.Named = r != nil
		r = cmp.Or(r, slices.MinFunc(suspects, fullestFirst))
	}
	if j.Lone && len(suspects) > 0 { // whatever rank its log speaks of
		r = suspects[0]
	}
	if r == nil { // it ran on a host that is not watched, or was never seen
		death.Place = state.Place{Host: h.name, Rank: verdict.Rank}
	} else {
		death.Place = j.PlaceOf(&r.Rank)
		death.Rank = death.Place.Rank
		death.FreeBytes = r.FreeBytes
		death.OnFullCard = r.endedNearFull()
	}
	if oom, _ := verdict.OOM.Get(); oom.Reason == state.Others {
		death.Neighbours = j.neighboursOf(r, joblog.Neighbours(verdict.Evidence))
	}
	return death
}

// neighboursOf names the processes that the message lists. If it lists none, they are those now on the rank's GPU.
func (j *job) neighboursOf(r *rank, listed []state.Neighbour) []state.Neighbour {
	if r == nil {
		return listed
	}
	var held []state.Holding
	for _, c := range r.host.cards {
		if slices.Contains(r.GPUs, c.Index) {
			held = append(held, list.Filter(c.Holdings, func(h state.Holding) bool { return h.JobID != j.ID })...)
		}
	}
	if len(listed) == 0 {
		held = list.Filter(held, func(h state.Holding) bool { return h.Bytes.Or(0) > 0 })
		listed = list.Map(held, func(h state.Holding) state.Neighbour { return state.Neighbour{PID: h.DriverPID, Bytes: h.Bytes.Or(0)} })
		slices.SortStableFunc(listed, func(a, b state.Neighbour) int { return cmp.Compare(b.Bytes, a.Bytes) })
	}
	return list.Map(listed, func(n state.Neighbour) state.Neighbour {
		if at := slices.IndexFunc(held, func(h state.Holding) bool { return h.DriverPID == n.PID }); at >= 0 {
			n.PID = held[at].PID.Or(n.PID)
			n.Command = held[at].Command
			if held[at].Program != nil {
				n.User = held[at].Program.User
			}
		} else if peer := j.rankWithPID(r.host, n.PID); peer != nil {
			n.Rank = opt.Of(peer.Number)
		}
		return n
	})
}

func (j *job) rankWithPID(h *host, pid int) *rank {
	for _, r := range j.ranks {
		if r.host == h && r.PID == opt.Of(pid) {
			return r
		}
	}
	return nil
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
