package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Progress is how far a job has come. Its SecondsPerStep is the printed rate, or else a measured one.
type Progress struct {
	sample.Progress
	// Left is the time until its last step, if it says how many there are.
	Left opt.Value[time.Duration]
}

// Epoch is one pass over the data, as far as it was watched.
type Epoch struct {
	Number  int
	Started time.Time
	// PeakBytes is that of the fullest rank.
	PeakBytes opt.Value[int64]
}

// Position is a moment in a job's own time.
type Position struct {
	Epoch, Step opt.Value[int]
}
