package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Recall takes what other trackers know of this host, in place of what it was told before.
func (t *Tracker) Recall(known *prior.Knowledge) {
	t.known = known.Jobs
	t.knownRuns = known.Runs
	t.runsChanged = true
	t.matchKnown()
}

// Known returns what other trackers know of the living job with this id, or nil.
func (t *Tracker) Known(id string) *prior.Job {
	for _, j := range t.live {
		if j.ID == id {
			return j.known
		}
	}
	return nil
}

func (t *Tracker) matchKnown() {
	for _, j := range t.live {
		j.known = t.findKnown(j)
	}
}

// findKnown goes by processes first: jobs that follow each other under one shell have one id, to a tracker that
// saw only one of them.
func (t *Tracker) findKnown(j *job) *prior.Job {
	if len(t.known) == 0 {
		return nil
	}
	ranks := list.Map(j.ranks, func(r *rank) prior.Rank { return prior.RankOf(r.Rank) })
	at := slices.IndexFunc(t.known, func(known prior.Job) bool { return known.SharesProcess(j.Lone, ranks) })
	isSeen := func(r prior.Rank) bool { return r.Process.Known() }
	if at < 0 && (j.lastLaunch.LeaderIsLauncher() || !slices.ContainsFunc(ranks, isSeen)) {
		at = slices.IndexFunc(t.known, func(known prior.Job) bool {
			return known.ID == j.ID && (known.EndedAt.IsZero() || t.now.Before(known.EndedAt))
		})
	}
	if at < 0 {
		return nil
	}
	return &t.known[at]
}

// takeKnownID gives a new job the id that others have for it.
func (t *Tracker) takeKnownID(j *job) {
	if j.known != nil && j.known.ID != j.ID {
		j.ID = t.unusedID(j.known.ID)
	}
}

func (j *job) recallPeaks(now time.Time) {
	if j.known == nil || !j.known.Reached(now) {
		return
	}
	for _, r := range j.ranks {
		known, sameProcess := j.known.RankOfProcess(prior.RankOf(r.Rank))
		at := slices.IndexFunc(j.known.Ranks, func(known prior.Rank) bool { return known.Number == r.Number })
		// A peak goes on across a restart. A guessed number is no proof of one.
		if !sameProcess && at >= 0 && (!r.Inferred || r.Program == nil) {
			known = j.known.Ranks[at]
		}
		r.PeakBytes = opt.Max(r.PeakBytes, known.PeakBytes)
	}
}

// recallReadings fills in, from a recorder that has watched for longer, what this tracker has had no time to measure.
func (j *job) recallReadings(since, now time.Time) {
	if j.known == nil || !j.known.Outranks(since, now) {
		return
	}
	if progress, known := j.Progress.Get(); known {
		progress.SecondsPerStep = cmp.Or(progress.SecondsPerStep, j.known.Pace.SecondsPerStep)
		progress.EpochTime = cmp.Or(j.known.Pace.EpochTime, progress.EpochTime)
		progress.Left = progress.TimeLeft()
		j.Progress = opt.Of(progress)
	}
	for _, r := range j.present {
		at := slices.IndexFunc(j.known.Readings, func(known prior.Reading) bool { return known.Process == r.processID() })
		if at >= 0 {
			r.recall(j.known.Readings[at], since, now)
		}
	}
}

func (r *rank) recall(known prior.Reading, since, now time.Time) {
	if r.UtilPercent.Known() && now.Sub(since) < threshold.UtilizationWindow {
		r.UtilPercent = cmp.Or(known.UtilPercent, r.UtilPercent)
	}
	if !r.CPUPercent.Known() {
		r.CPUPercent = known.CPUPercent
		r.BusyOnHost = known.BusyOnHost
	}
	r.HostRAMBytes = cmp.Or(r.HostRAMBytes, known.HostRAMBytes)
	if r.Whereabouts == nil || len(r.Whereabouts.Tallies) == 0 {
		r.RecalledSite = known.Site.Pointer()
	}
	idleInEveryLook := r.IdleSince.Equal(since)
	if idleInEveryLook && !known.IdleSince.IsZero() && known.IdleSince.Before(since) {
		r.IdleSince = known.IdleSince
	}
}

// withRecalledLine returns what this tracker saw of a stray's appearance, unless only a recorder can name its line.
func (h *holding) withRecalledLine(own *state.Appearance) *state.Appearance {
	if h.job == nil || h.job.known == nil || own.Site().Known() {
		return own
	}
	holder := h.host.process(h.Holder.PID())
	if holder.Program == nil {
		return own
	}
	slot := h.slot.public()
	stray := prior.Stray{Holder: holder.ProcessID, GPU: slot.GPU, Instance: slot.Instance}
	return cmp.Or(h.job.known.OpeningOf(stray), own)
}
