package ddp

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// exit is what one of a job's processes left behind.
type exit struct {
	sample.Exit
	verdict state.Verdict
}

// death is a failure that ended an attempt.
type death struct {
	state.Verdict
	at   time.Time
	rank *rank
	// named is false where the rank is only the fullest, since nothing says which went first.
	named     bool
	place     state.Place
	free      opt.Value[int64]
	lead      lead
	restarted opt.Value[time.Duration]
}

// noteExits hands each exit to its job, while the processes are still known as that job's.
func (t *Tracker) noteExits(h *host, exits []sample.Exit) {
	for _, e := range exits {
		for _, j := range t.live {
			led := func(p *part) bool { return p.host == h && p.leaderIsLauncher() && p.leader.id() == e.ProcessID }
			ranked := func(r *rank) bool { return r.host == h && r.seat.node.id() == e.ProcessID }
			switch {
			case slices.ContainsFunc(j.ranks, ranked):
				j.exits = append(j.exits, exit{e, joblog.Judge(e.Log)})
			case slices.ContainsFunc(j.everyPart(), led):
				verdict := joblog.Judge(e.Log)
				if verdict.Evidence == j.survived { // a launcher's log spans all its attempts
					verdict = state.Verdict{Cause: state.UnknownCause}
				}
				j.exits = append(j.exits, exit{e, verdict})
			}
		}
	}
}

// noticeEnd ends a job once its ranks and its launcher are all gone.
func (j *job) noticeEnd(at moment) {
	if slices.ContainsFunc(j.ranks, func(r *rank) bool { return !r.gone }) {
		j.emptySince = opt.Value[time.Time]{}
		return
	}
	if !j.emptySince.Known() {
		if j.emptySince = opt.Of(at.now); at.gap && len(j.ranks) > 0 { // it ended unwatched, some time after this
			j.emptySince = opt.Of(cmp.Or(j.ranks[0].lastHeld, at.now))
			for _, r := range j.ranks {
				r.nearFullAt = opt.Value[time.Duration]{}
			}
		}
	}
	since := j.emptySince.Or(at.now)
	verdict := j.judgeDeath(since)
	mayRestart := func(p *part) bool { return p.host.err == "" && p.mayRestart(at.now.Sub(since)) }
	if len(j.parts) == 0 && !slices.ContainsFunc(j.everyPart(), mayRestart) {
		j.end = &state.End{At: since, Verdict: verdict}
	}
}

// mayRestart reports whether the launcher, which has had no ranks for some time, may yet start new ones.
func (p *part) mayRestart(emptyFor time.Duration) bool {
	return p.leaderLives() && (p.launcher.Elastic || emptyFor < launcherGrace)
}

// judgeDeath says why the attempt ended, and keeps that as the job's death if it failed.
func (j *job) judgeDeath(at time.Time) state.Verdict {
	verdict := weighExits(j.exits)
	suspects := filter(j.ranks, (*rank).ranInThisAttempt)
	if verdict.Cause == state.UnknownCause && !slices.ContainsFunc(j.exits, func(e exit) bool { return e.LogRead }) {
		if risen := filter(suspects, (*rank).roseToTheCeiling); len(risen) > 0 {
			verdict.Cause, suspects = state.LikelyOOM, risen
		}
	}
	if verdict.Cause.Failed() && len(suspects) > 0 {
		j.death = j.blame(verdict, suspects, at)
		return j.death.Verdict
	}
	if j.death != nil && !j.death.restarted.Known() {
		j.death = nil // the launcher's exit has explained what its ranks' did not
	}
	return verdict
}

func weighExits(exits []exit) state.Verdict {
	verdict, killed := state.Verdict{Cause: state.UnknownCause}, false
	for _, e := range exits {
		if e.Stopped {
			return state.Verdict{Cause: state.Stopped}
		}
		// Of equal causes the later is the fuller account: the launcher names the root cause last.
		if !verdict.Outweighs(e.verdict) && (e.verdict.Rank.Known() || e.verdict.Outweighs(verdict)) {
			verdict = e.verdict
		}
		killed = killed || e.HostOOMKills > 0
	}
	if killed && verdict.Cause != state.CUDAOOM && verdict.Cause != state.Stopped {
		verdict.Cause, verdict.Evidence = state.HostOOM, "the job's cgroup counts a new oom_kill"
	}
	return verdict
}

// blame picks the rank that failed: the one that the log names, else the first to go, else the fullest.
func (j *job) blame(verdict state.Verdict, suspects []*rank, at time.Time) *death {
	d := &death{at: at, rank: slices.MinFunc(suspects, fullestFirst)}
	if i := slices.IndexFunc(j.ranks, func(r *rank) bool { return verdict.Rank == opt.Of(r.number()) }); i >= 0 {
		d.rank, d.named = j.ranks[i], true
	} else if first := wentFirst(suspects); first != nil && verdict.Cause != state.LikelyOOM && !verdict.Rank.Known() {
		d.rank, d.named = first, true
	}
	d.place, d.free, d.lead = d.rank.place(), d.rank.free, d.rank.lead
	if verdict.Rank.Known() && !d.named { // it ran on a host that is not watched
		d.place, d.named = state.Place{Host: d.place.Host, Rank: verdict.Rank}, true
		d.free, d.lead = opt.Value[int64]{}, lead{}
	}
	d.Verdict = verdict
	d.Rank = d.place.Rank
	return d
}

func fullestFirst(a, b *rank) int {
	return cmp.Or(cmp.Compare(a.free.Or(1<<62), b.free.Or(1<<62)), cmp.Compare(b.peak.Or(0), a.peak.Or(0)))
}

// wentFirst returns the rank that was gone well before the others, if there is one.
func wentFirst(ranks []*rank) *rank {
	const wellBefore = 3 * time.Second
	if len(ranks) < 2 {
		return ranks[0]
	}
	order := slices.SortedFunc(slices.Values(ranks), func(a, b *rank) int { return cmp.Compare(a.goneAt, b.goneAt) })
	if order[1].goneAt-order[0].goneAt < wellBefore {
		return nil
	}
	return order[0]
}

// roseToTheCeiling reports whether the rank rose, in its last minutes, into or within its card's last few percent.
func (r *rank) roseToTheCeiling() bool {
	nearFull, ever := r.nearFullAt.Get()
	if !ever || r.goneAt-nearFull > oomRiseWithin {
		return false
	}
	split := r.lastHeld.Add(-oomRiseWithin)
	last, before := r.history.Of(figure.RankMemory).Between(split, r.lastHeld), r.history.Of(figure.RankMemory).Between(split.Add(-oomRiseWithin), split.Add(-time.Second))
	if !before.Known {
		before.High = last.Low
	}
	return last.High >= before.High+oomRiseFloorMiB*sample.MiB
}

// retireEnded moves ended jobs out of the detectors' way. Only the finding of a death goes on standing.
func (t *Tracker) retireEnded() {
	for _, j := range filter(t.live, func(j *job) bool { return j.end != nil }) {
		t.live = slices.DeleteFunc(t.live, func(other *job) bool { return other == j })
		if j.death != nil && j.death.restarted.Known() {
			j.death = nil
		}
		j.watch.detectors = []detector[*job]{diedDetector{}}
		j.watch.run(j, moment{now: t.now, watched: j.watch.clock.watched}, &t.ledger)
		if t.rememberRun(j); !j.lone && j.death == nil {
			t.ledger.note(state.Event{At: j.end.At, JobID: j.id, Text: humanize.Capital(j.name()) + " " + humanize.Outcome(j.end.Cause)})
		}
		if !j.lone || j.death != nil || t.keepsAll {
			t.ended = append(t.ended, j)
		}
	}
	if len(t.ended) > t.ledger.bound(mostEnded) {
		// Failures are what people come back for, so they go last.
		oldest := max(slices.IndexFunc(t.ended[:len(t.ended)/2], func(j *job) bool { return j.death == nil }), 0)
		t.ledger.retract(&t.ended[oldest].watch.standing)
		t.ended = slices.Delete(t.ended, oldest, oldest+1)
	}
}
