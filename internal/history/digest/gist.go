package digest

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
)

// sameGist reports whether two accounts differ only in what can wait for the next heartbeat: the times of looks, the
// jobs' figures, and the sentences and figures of findings, which move with each look. The end of a long idleness
// cannot wait, and nor can a peak that rises by a peakStepBytes.
func sameGist(a, b *prior.Knowledge) bool {
	return slices.EqualFunc(a.Jobs, b.Jobs, sameJob) && slices.EqualFunc(a.GPUs, b.GPUs, sameGPU)
}

func sameJob(a, b prior.Job) bool {
	return a.Since.Equal(b.Since) && a.ID == b.ID && a.Label == b.Label && a.EndedAt.Equal(b.EndedAt) &&
		slices.EqualFunc(a.Ranks, b.Ranks, sameRank) &&
		slices.EqualFunc(longIdleSince(a), longIdleSince(b), time.Time.Equal) &&
		slices.EqualFunc(a.Findings, b.Findings, sameFinding) &&
		slices.EqualFunc(a.Openings, b.Openings, sameOpening)
}

func sameGPU(a, b prior.GPU) bool {
	return a.Since.Equal(b.Since) && a.Index == b.Index && slices.EqualFunc(a.Findings, b.Findings, sameFinding)
}

func sameRank(a, b prior.Rank) bool {
	peakSteps := func(r prior.Rank) opt.Value[int64] {
		return opt.If(r.PeakBytes.Or(0)/peakStepBytes, r.PeakBytes.Known())
	}
	return a.Number == b.Number && a.Process == b.Process && peakSteps(a) == peakSteps(b)
}

func longIdleSince(j prior.Job) []time.Time {
	var times []time.Time
	for _, r := range j.Readings {
		if !r.IdleSince.IsZero() && j.SeenAt.Sub(r.IdleSince) >= time.Minute {
			times = append(times, r.IdleSince)
		}
	}
	return times
}

// sameFinding goes by which finding it is, how grave, and whom and which line it names.
func sameFinding(a, b prior.Finding) bool {
	return a.Key == b.Key && a.Severity == b.Severity && a.FirstSeen.Equal(b.FirstSeen) &&
		a.Provisional == b.Provisional && a.HeardOnce == b.HeardOnce && slices.EqualFunc(a.Where, b.Where, samePlace)
}

func samePlace(a, b state.Place) bool {
	return a.Host == b.Host && a.GPU == b.GPU && a.PID == b.PID && a.Rank == b.Rank && a.Site == b.Site
}

func sameOpening(a, b prior.Opening) bool {
	one, other := a.Appearance, b.Appearance
	return a.Stray == b.Stray && one.At.Equal(other.At) && one.Position == other.Position &&
		one.Doing == other.Doing && slices.Equal(one.Sites, other.Sites)
}
