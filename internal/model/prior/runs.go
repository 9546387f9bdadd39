package prior

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
)

// deathIsNews is how long after a death a view that opens shows it.
const deathIsNews = 24 * time.Hour

// RunOf returns a job as a Run without its Curve, or nil if it has held no memory. One that has not ended is
// Unfinished, as of now.
func RunOf(j *state.Job, bootID string, now time.Time) *state.Run {
	var peaks []int64
	for i := range j.Ranks {
		if peak, known := j.Ranks[i].PeakBytes.Get(); known {
			peaks = append(peaks, peak)
		}
	}
	if len(peaks) == 0 {
		return nil
	}
	run := &state.Run{
		ID: j.ID, BootID: bootID, Lone: j.Lone, UID: j.UID.Or(-1), User: j.User, Folder: j.Folder, Script: j.Script, Title: j.Title,
		Size: j.Size(), Started: j.Started, Ended: now, Unfinished: j.End == nil, ReachedItsSize: j.WarmedUp,
		PeakBytes: slices.Max(peaks), MedianPeakBytes: list.LowerMedian(peaks), StrayBytes: j.PeakStrayBytes,
		Ranks: list.Map(j.Ranks, RankOf),
	}
	if progress, known := j.Progress.Get(); known {
		run.SecondsPerStep = progress.UsualSecondsPerStep
	}
	if j.Death != nil && !j.Death.RestartedAt.Known() {
		run.Died = true
		run.Ended = j.Death.At
	}
	if j.End != nil {
		run.Ended = j.End.At
		run.ReachedItsSize = j.WarmedUp || !j.End.Cause.Failed()
	}
	return run
}

// CurveOf follows the job's fullest rank in ever longer stretches, so that the curve suits a chart of a run's first
// minute or of its week. It leaves out each point that differs from the one before by less than a chart can show.
func CurveOf(j *state.Job, ended time.Time) []state.CurvePoint {
	const minStretch, stretchesPerAge, stepsPerSize = 2 * time.Second, 16, 100
	fullest := slices.MaxFunc(j.Ranks, func(a, b state.Rank) int { return cmp.Compare(a.PeakBytes.Or(0), b.PeakBytes.Or(0)) })
	memory := fullest.History.Of(figure.RankMemory)
	var curve []state.CurvePoint
	var lastBytes int64
	for age := time.Duration(0); age >= 0 && age <= ended.Sub(j.Started); {
		stretch := max(age/stretchesPerAge, minStretch).Truncate(time.Second)
		held := memory.Columns(j.Started.Add(age), stretch, 1)[0]
		if held.Known && max(held.High-lastBytes, lastBytes-held.High) > lastBytes/stepsPerSize {
			curve = append(curve, state.CurvePoint{Age: age, Bytes: held.High})
			lastBytes = held.High
		}
		age += stretch
	}
	return slices.Clip(curve)
}

// IsRunOf reports whether a run is this very job. An id alone does not tell, since jobs that follow each other
// under one shell have the same.
func IsRunOf(run *state.Run, j *state.Job, bootID string) bool {
	return SameRun(run, &state.Run{ID: j.ID, BootID: bootID, Started: j.Started, Ranks: list.Map(j.Ranks, RankOf)})
}

// SameRun reports whether two accounts are of one run.
func SameRun(a, b *state.Run) bool {
	const startSlack = 2 * time.Second // a start is reckoned from the time of the boot, which is in whole seconds
	if a.BootID != b.BootID {
		return false
	}
	return a.ID == b.ID && a.Started.Sub(b.Started).Abs() < startSlack || Job{Ranks: b.Ranks}.hasAnyOf(a.Ranks)
}

// SameScript reports whether two runs are of one user, folder and script.
func SameScript(a, b *state.Run) bool {
	return a.Script != "" && a.Script == b.Script && a.Folder == b.Folder && a.User == b.User
}

// RecentDeaths returns those that a view shows as it opens, the latest first. The runs are in the order of their ends.
func RecentDeaths(runs []*state.Run, now time.Time) []*state.Run {
	const maxDeaths = 8
	deaths := list.Filter(runs, func(run *state.Run) bool { return run.Died && now.Sub(run.Ended) < deathIsNews })
	slices.Reverse(deaths)
	return deaths[:min(len(deaths), maxDeaths)]
}
