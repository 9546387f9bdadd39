package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// noticeEnd ends a job once its ranks and its launcher are all gone.
func (j *job) noticeEnd(at state.Moment) {
	if slices.ContainsFunc(j.ranks, func(r *rank) bool { return !r.Gone }) {
		j.emptySince = opt.Value[time.Time]{}
		return
	}
	if !j.emptySince.Known() {
		j.noticeEmpty(at)
	}
	since := j.emptySince.Or(at.Now)
	verdict := j.judgeDeath(since)
	mayRestart := func(l launch) bool {
		return l.host.err == "" && l.leaderLives() && (l.Launcher.Elastic || at.Now.Sub(since) < threshold.LauncherGrace)
	}
	if len(j.launches) == 0 && !slices.ContainsFunc(j.everyLaunch(), mayRestart) {
		j.End = &state.End{At: since, Position: j.Position(), Verdict: verdict}
	}
}

func (j *job) noticeEmpty(at state.Moment) {
	j.emptySince = opt.Of(at.Now)
	if !at.Gap || len(j.ranks) == 0 {
		return
	}
	// It ended unwatched, some time after it was last seen, so how full it was then explains nothing.
	j.emptySince = opt.Of(cmp.Or(j.ranks[0].lastHeld, at.Now))
	for _, r := range j.ranks {
		r.nearFullAt = opt.Value[time.Duration]{}
		r.nearLimit = opt.Value[nearLimit]{}
	}
}

// retireEnded reports each job that has ended one last time, and then keeps it as it is.
func (t *Tracker) retireEnded() {
	hasEnded := func(j *job) bool { return j.End != nil }
	t.justEnded = list.Filter(t.live, hasEnded)
	for _, j := range t.justEnded {
		t.retire(j)
	}
	t.live = slices.DeleteFunc(t.live, hasEnded)
	for len(t.ended) > t.keeps.MaxJobs {
		// Failures are what people come back for, so they go last.
		olderHalf := t.ended[:len(t.ended)/2]
		oldest := max(slices.IndexFunc(olderHalf, func(j *job) bool { return j.Death == nil }), 0)
		t.look.ForgottenJobs = append(t.look.ForgottenJobs, t.ended[oldest].ID)
		t.ended = slices.Delete(t.ended, oldest, oldest+1)
	}
}

func (t *Tracker) retire(j *job) {
	if j.Death != nil && j.Death.RestartedAt.Known() {
		j.Death = nil
	}
	t.report(j, state.Moment{Now: t.now, Watched: j.clock.watched})
	t.rememberRun(j)
	if !j.Lone && j.Death == nil {
		t.tell(j, j.End.At, humanize.OutcomeOf(j.End.Verdict))
	}
	if !j.Lone || j.Death != nil || t.keeps.LoneProcesses {
		t.ended = append(t.ended, j.remains())
	} else {
		t.look.ForgottenJobs = append(t.look.ForgottenJobs, j.ID)
	}
}

// remains is what is kept of an ended job. It lets go of the process trees and logs, which are most of its memory.
// Only retell needs the host. Code that walks Tracker.ended may use nothing else beside the state.Job.
func (j *job) remains() *job {
	return &job{Job: j.Job, lastLaunch: launch{host: j.lastLaunch.host}}
}
