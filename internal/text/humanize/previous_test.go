package humanize

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestAgainstPrevious(t *testing.T) {
	now := time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)
	const noClaim = "last run peaked at 60.0 GiB, with 2.0 GiB of strays"
	warming := func(j *state.Job) { j.WarmedUp = false }
	endedAfter := func(lasted time.Duration, cause state.Cause) func(*state.Job) {
		return func(j *state.Job) {
			j.WarmedUp = false
			j.End = &state.End{At: j.Started.Add(lasted), Verdict: state.Verdict{Cause: cause}}
		}
	}
	paced := func(secondsPerStep float64, step int) func(*state.Job) {
		return func(j *state.Job) {
			j.WarmedUp = false
			j.Previous.SecondsPerStep = opt.Of(1.0)
			j.Progress = opt.Of(state.Progress{Progress: sample.Progress{Step: opt.Of(step)}, UsualSecondsPerStep: opt.Of(secondsPerStep)})
		}
	}
	for _, c := range []struct {
		peakGiB, strayGiB int64
		change            func(*state.Job)
		want              string
	}{
		{45, 0, nil, "peak 15.0 GiB lower than last run, no strays (were 2.0 GiB)"},
		{60, 1, nil, "same peak as last run, strays 1.0 GiB lower"},
		{62, 2, nil, "peak 2.0 GiB higher than last run, same strays"},
		{45, 0, warming, noClaim},
		{60, 0, warming, noClaim},
		{60, 0, paced(0.8, 50), noClaim + ", steps now 25% faster"},
		{60, 0, paced(3, 50), noClaim + ", steps now 3.0x slower"},
		{60, 0, paced(1.01, 50), noClaim + ", same speed"},
		{60, 0, paced(90, 1), noClaim},
		{62, 0, warming, "peak 2.0 GiB higher than last run"},
		{62, 3, warming, "peak 2.0 GiB higher than last run, strays 1.0 GiB higher"},
		{45, 2, endedAfter(3*time.Minute, state.UnknownCause), "peak 15.0 GiB lower than last run, same strays"},
		{45, 2, endedAfter(3*time.Minute, state.Exception), noClaim},
		{45, 2, endedAfter(time.Second, state.Stopped), noClaim},
		{45, 0, func(j *state.Job) { j.Ranks = nil }, noClaim},
		{45, 0, func(j *state.Job) { j.PeakStrayBytes = opt.Value[int64]{} }, "peak 15.0 GiB lower than last run"},
		{60, 2, func(j *state.Job) { j.Previous.ReachedItsSize = false }, "same peak as last run (failed early), same strays"},
		{60, 2, func(j *state.Job) { j.Previous.Ended = now.Add(-72 * time.Hour) }, "same peak as last run (3 days ago), same strays"},
		{45, 0, func(j *state.Job) { j.Previous = nil }, ""},
	} {
		j := &state.Job{
			Started: now, WarmedUp: true, PeakStrayBytes: opt.Of(c.strayGiB * sample.GiB),
			Ranks: []state.Rank{{PeakBytes: opt.Of(c.peakGiB * sample.GiB)}},
			Previous: &state.Run{
				Started: now.Add(-4 * time.Minute), Ended: now, ReachedItsSize: true,
				PeakBytes: 60 * sample.GiB, StrayBytes: opt.Of[int64](2 * sample.GiB),
			},
		}
		if c.change != nil {
			c.change(j)
		}
		if got := AgainstPrevious(j, now); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
