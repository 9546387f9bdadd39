package state

import (
	"sort"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Progress is how far a job has come. Its SecondsPerStep is the printed rate, or else a measured one.
type Progress struct {
	sample.Progress
	// Left is the time until its last step, if it says how many there are.
	Left opt.Value[time.Duration]
	// EpochTime is how long an epoch takes.
	EpochTime opt.Value[time.Duration]
	// UsualSecondsPerStep is the median over the attempt, by which runs are compared.
	UsualSecondsPerStep opt.Value[float64]
}

// TimeLeft works out Left. It takes Epochs for the number of the last epoch.
func (p Progress) TimeLeft() opt.Value[time.Duration] {
	stepsAreTimed := p.Step.Known() && p.Steps.Known() && p.SecondsPerStep.Known()
	var seconds float64
	if stepsAreTimed {
		seconds = float64(p.Steps.Or(0)-p.Step.Or(0)) * p.SecondsPerStep.Or(0)
	}
	if !stepsAreTimed || !p.StepsAreOfRun {
		if !p.Epoch.Known() || !p.Epochs.Known() || !p.EpochTime.Known() {
			return opt.Value[time.Duration]{}
		}
		seconds += float64(p.Epochs.Or(0)-p.Epoch.Or(0)) * p.EpochTime.Or(0).Seconds()
	}
	return Seconds(seconds)
}

// Seconds converts a reckoned time. One that is not ahead, or is absurdly far, is unknown.
func Seconds(seconds float64) opt.Value[time.Duration] {
	const tenYears = 10 * 365 * 24 * 3600
	duration := time.Duration(seconds * float64(time.Second))
	return opt.If(duration, duration > 0 && seconds < tenYears)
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

// Differs is false unless both are known.
func (p Position) Differs(other Position) bool {
	return p != other && p != Position{} && other != Position{}
}

// Position is the epoch and step that the job last printed.
func (j *Job) Position() Position {
	progress, _ := j.Progress.Get()
	return Position{progress.Epoch, progress.Step}
}

// EpochIndexAt returns the place in Epochs of the last that had begun by some time, or -1.
func (j *Job) EpochIndexAt(t time.Time) int {
	return sort.Search(len(j.Epochs), func(i int) bool { return j.Epochs[i].Started.After(t) }) - 1
}
