package track

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/state"
)

const maxRuns = 256

// run is an ended job or lone process, with what finds it again.
type run struct {
	state.Run
	user, title string
}

func (t *Tracker) rememberRun(j *job) {
	var peaks []int64
	for _, r := range j.ranks {
		if peak, known := r.PeakBytes.Get(); known {
			peaks = append(peaks, peak)
		}
	}
	diedYoung := j.End.Cause.Failed() && !j.PastWarmUp(j.clock.watched) // and so never reached its size
	if len(peaks) == 0 || j.Title == "" || j.ranks[0].Program == nil || diedYoung {
		return
	}
	slices.Sort(peaks)
	if len(t.runs) == maxRuns {
		t.runs = t.runs[1:]
	}
	t.runs = append(t.runs, run{state.Run{Size: j.Size(), MedianPeakBytes: peaks[(len(peaks)-1)/2]}, j.User, j.Title})
}

// rescaledRun returns the latest run by the same user, of the same script and arguments, with another world size.
func (t *Tracker) rescaledRun(j *job) *state.Run {
	size := j.WorldSize.Or(len(j.ranks))
	for _, r := range slices.Backward(t.runs) {
		if r.title == j.Title && r.user == j.User && r.Size != size {
			return &r.Run
		}
	}
	return nil
}
