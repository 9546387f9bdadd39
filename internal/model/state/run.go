package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Run is what is kept of an ended job or lone process, to set later runs beside. It is never changed once made.
type Run struct {
	ID, BootID string
	Lone       bool
	UID        int
	// Runs of one user, folder and script are runs of the same thing, whatever their arguments.
	User, Folder, Script string
	Title                string
	Size                 int
	Started, Ended       time.Time
	// Unfinished marks one whose end nobody has seen. Ended is then when it was last seen.
	Unfinished bool
	Died       bool
	// ReachedItsSize is false for one that failed, or was last seen, in warm-up.
	ReachedItsSize bool
	// PeakBytes is that of its fullest rank.
	PeakBytes, MedianPeakBytes int64
	// StrayBytes is the most that its strays came to.
	StrayBytes     opt.Value[int64]
	SecondsPerStep opt.Value[float64]
	Ranks          []RunRank
	// Curve is the memory of its fullest rank.
	Curve []CurvePoint
}

// RunRank is what is kept of a rank.
type RunRank struct {
	Number    int
	Process   opt.Value[sample.ProcessID]
	PeakBytes opt.Value[int64]
}

// CurvePoint is a size that holds from some age of a run until the next point, or until the run's end.
type CurvePoint struct {
	Age   time.Duration
	Bytes int64
}

// PeakBytes is that of the job's fullest rank.
func (j *Job) PeakBytes() opt.Value[int64] {
	var peak opt.Value[int64]
	for i := range j.Ranks {
		peak = opt.Max(peak, j.Ranks[i].PeakBytes)
	}
	return peak
}
