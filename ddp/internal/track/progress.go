package track

import (
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// maxEpochs bounds a job's list. Beyond it, the older half loses every other epoch.
const maxEpochs = 4096

// printing is what is tracked of a job's output, beside what is in its state.Job.
type printing struct {
	// unreadable is true where it is known where the job prints, and none of that can be read.
	unreadable bool
	// restarts is the job's count as of restartedAt. Counters up to then are the last attempt's.
	restarts    int
	restartedAt time.Time
	pace        pace
	// epochsShared is true while a State holds the job's Epochs.
	epochsShared bool
}

// followOutput takes in what the job has printed, once its ranks are measured.
func (j *job) followOutput(at state.Moment) {
	if j.printing.restarts != j.Restarts {
		j.printing = printing{restarts: j.Restarts, restartedAt: at.Now, epochsShared: j.printing.epochsShared}
		j.Progress = opt.Value[state.Progress]{}
	}
	if at.Gap {
		j.printing.pace.interrupt()
		j.History.Break()
	}
	output := j.bestOutput()
	if output != nil {
		j.takeOutput(*output)
	}
	progress, known := j.Progress.Get()
	if !known {
		j.JobFigures = figure.JobFigures{}
		j.History.Break()
		return
	}
	j.noteEpochPeak(progress)
	micros := int64(math.Round(progress.SecondsPerStep.Or(0) * 1e6))
	j.JobFigures = figure.JobFigures{Epoch: progress.Epoch, Step: progress.Step, StepMicros: opt.If(micros, progress.SecondsPerStep.Known())}
	for _, f := range figure.All(figure.OfJob) {
		j.History.Add(f, at.Now, f.InJob(&j.JobFigures).Get())
	}
}

// bestOutput prefers one with progress to one that can only be read, then the lowest rank's, then a launcher's.
func (j *job) bestOutput() *sample.Output {
	var best *sample.Output
	consider := func(h *host, pid int) {
		for i := range h.last.Outputs {
			output := &h.last.Outputs[i]
			if h.err == "" && j.worthOf(output) > j.worthOf(best) && slices.Contains(output.PIDs, pid) {
				best = output
			}
		}
	}
	for _, r := range j.ranks {
		if r.restarts == j.Restarts {
			consider(r.host, r.PID.Or(0))
		}
	}
	considerLauncher := func(l launch) {
		if l.Launch != nil && l.LeaderIsLauncher() {
			consider(l.host, l.Leader.PID)
		}
	}
	for _, l := range j.launches {
		considerLauncher(l)
	}
	considerLauncher(j.lastLaunch)
	return best
}

func (j *job) worthOf(output *sample.Output) int {
	switch {
	case output == nil:
		return 0
	case output.Source == "":
		return 1
	case !j.showsProgress(output):
		return 2
	}
	return 3
}

func (j *job) showsProgress(output *sample.Output) bool {
	printed, known := output.Progress.Get()
	return known && (j.Restarts == 0 || printed.At.After(j.printing.restartedAt))
}

func (j *job) takeOutput(output sample.Output) {
	j.printing.unreadable = output.Source == ""
	if j.printing.unreadable {
		if len(j.present) > 0 { // else it is only the end that has closed it
			j.Output = opt.Value[sample.Output]{}
			j.Progress = opt.Value[state.Progress]{}
		}
		return
	}
	// A recording drops the path once the processes have gone, since it no longer knows whose they were.
	if before, _ := j.Output.Get(); output.Path == "" && output.Source == before.Source {
		output.Path = before.Path
	}
	j.Output = opt.Of(output)
	if j.showsProgress(&output) {
		j.takeProgress(output.Progress.Or(sample.Progress{}))
	}
}

func (j *job) takeProgress(printed sample.Progress) {
	pace := &j.printing.pace
	pace.add(printed)
	j.noteEpoch(printed)
	progress := state.Progress{Progress: printed, UsualSecondsPerStep: pace.usual.median}
	progress.SecondsPerStep = pace.secondsPerStep
	progress.EpochTime = epochTime(j.Epochs, progress.Progress)
	progress.Left = progress.TimeLeft()
	j.Progress = opt.Of(progress)
}

func (j *job) noteEpoch(printed sample.Progress) {
	number, known := printed.Epoch.Get()
	if !known || len(j.Epochs) > 0 && j.Epochs[len(j.Epochs)-1].Number == number {
		return
	}
	if len(j.Epochs) == maxEpochs {
		kept := make([]state.Epoch, 0, maxEpochs)
		for i := 0; i < maxEpochs/2; i += 2 {
			kept = append(kept, j.Epochs[i])
		}
		j.Epochs = slices.Concat(kept, j.Epochs[maxEpochs/2:])
	}
	j.Epochs = append(j.Epochs, state.Epoch{Number: number, Started: printed.At})
}

func (j *job) noteEpochPeak(progress state.Progress) {
	if !progress.Epoch.Known() {
		return
	}
	last := len(j.Epochs) - 1
	peak := j.Epochs[last].PeakBytes
	for _, r := range j.present {
		if r.Fullest.Known() {
			peak = opt.Max(peak, r.Bytes)
		}
	}
	if peak == j.Epochs[last].PeakBytes {
		return
	}
	if j.printing.epochsShared {
		j.Epochs = slices.Clone(j.Epochs)
		j.printing.epochsShared = false
	}
	j.Epochs[last].PeakBytes = peak
}

// epochTime is the mean of the latest epochs, with their validation. Until one has been seen whole, it is that of
// an epoch's steps.
func epochTime(epochs []state.Epoch, now sample.Progress) opt.Value[time.Duration] {
	const maxAveraged = 16
	last := len(epochs) - 1
	first := last
	// The first of a series is left out: it was joined midway, or began with the job's start-up.
	for first > 1 && last-first < maxAveraged && epochs[first-2].Number < epochs[first-1].Number && epochs[first-1].Number < epochs[first].Number {
		first--
	}
	if first < last {
		span := epochs[last].Started.Sub(epochs[first].Started)
		return state.Seconds(span.Seconds() / float64(epochs[last].Number-epochs[first].Number))
	}
	steps := float64(now.Steps.Or(0))
	if now.StepsAreOfRun {
		steps /= float64(now.Epochs.Or(0))
	}
	duration, known := state.Seconds(steps * now.SecondsPerStep.Or(0)).Get()
	return opt.If(duration, known && now.Epoch.Known())
}
