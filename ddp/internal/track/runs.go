package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const maxRuns = 256

func (t *Tracker) rememberRun(j *job) {
	ranks := list.Filter(j.ranks, func(r *rank) bool { return r.PeakBytes.Known() })
	if len(ranks) == 0 || j.Title == "" || j.ranks[0].Program == nil {
		return
	}
	slices.SortStableFunc(ranks, func(a, b *rank) int { return cmp.Compare(a.PeakBytes.Or(0), b.PeakBytes.Or(0)) })
	fullest := ranks[len(ranks)-1]
	t.addRun(&state.Run{
		ID: j.ID, User: j.User, Folder: j.Program.Folder, Title: j.Title, Size: j.Size(), Started: j.Started, Ended: j.End.At,
		ReachedItsSize: !j.End.Cause.Failed() || j.PastWarmUp(j.clock.watched),
		PeakBytes:      fullest.PeakBytes.Or(0), MedianPeakBytes: ranks[(len(ranks)-1)/2].PeakBytes.Or(0), StrayBytes: j.PeakStrayBytes,
		Curve: curveOf(fullest.History.Of(figure.RankMemory), j.Started, j.End.At),
	})
}

// addRun keeps the runs in the order of their ends.
func (t *Tracker) addRun(run *state.Run) {
	t.runs = slices.DeleteFunc(t.runs, func(other *state.Run) bool { return other.ID == run.ID })
	t.runs = append(t.runs, run)
	slices.SortStableFunc(t.runs, func(a, b *state.Run) int { return a.Ended.Compare(b.Ended) })
	t.runs = slices.Delete(t.runs, 0, max(len(t.runs)-maxRuns, 0))
}

// curveOf takes ever longer stretches, so that the curve suits a chart of a run's first minute or of its week.
// It leaves out each point that differs from the one before by less than a chart can show.
func curveOf(memory series.Series, started, ended time.Time) []state.CurvePoint {
	const shortestStretch, stretchesPerAge, stepsPerSize = 2 * time.Second, 16, 100
	var curve []state.CurvePoint
	var lastBytes int64
	for age := time.Duration(0); age <= ended.Sub(started); {
		stretch := max(age/stretchesPerAge, shortestStretch)
		held := memory.Columns(started.Add(age), stretch, 1)[0]
		if held.Known && max(held.High-lastBytes, lastBytes-held.High) > lastBytes/stepsPerSize {
			curve = append(curve, state.CurvePoint{Age: age, Bytes: held.High})
			lastBytes = held.High
		}
		age += stretch
	}
	return slices.Clip(curve)
}

// setBesideEarlierRuns finds the last run of the job's script, and the last of its command with another world size.
func (t *Tracker) setBesideEarlierRuns(j *job) {
	size := j.WorldSize.Or(len(j.ranks))
	for _, run := range t.runs {
		if run.User != j.User || run.ID == j.ID {
			continue
		}
		if run.Folder == j.Program.Folder && humanize.First(run.Title) == humanize.First(j.Title) {
			j.Previous = run
		}
		if run.Title == j.Title && run.Size != size && run.ReachedItsSize {
			j.Rescaled = run
		}
	}
}
