package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// Run is what is kept of an ended job or lone process, to set later runs beside. It is never changed once made.
type Run struct {
	ID string
	// Runs of one user, folder and script are runs of the same thing, whatever their arguments.
	User, Folder, Title string
	Size                int
	Started, Ended      time.Time
	// ReachedItsSize is false for one that failed in warm-up.
	ReachedItsSize bool
	// PeakBytes is that of its fullest rank.
	PeakBytes, MedianPeakBytes int64
	// StrayBytes is the most that its strays came to.
	StrayBytes opt.Value[int64]
	// Curve is the memory of its fullest rank.
	Curve []CurvePoint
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
