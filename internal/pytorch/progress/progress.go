// Package progress reads the epoch, step, rate and loss from what a training job prints.
// Where it is unsure that a line counts training steps, it takes nothing from it.
package progress

import (
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// maxLineBytes is how much of a line is read. Counters come early in it.
const maxLineBytes = 2048

// Reader follows one job's output. Its zero value is ready to use.
type Reader struct {
	latest  opt.Value[sample.Progress] // as of the end of the last Read
	current opt.Value[sample.Progress] // as of the last line

	heading    opt.Value[reading] // the last epoch that was told on a line of its own
	sawHeading bool               // in this Read

	// A bar with no label may count anything. It counts steps if another line vouches for it.
	lastBareBar  opt.Value[reading]
	vouchesNext  bool
	vouchedSteps opt.Value[int]

	innerSteps opt.Value[int] // the length of a training bar that is nested in another

	// How the step went on when the epoch changed.
	stepsWentOn, stepsRestarted bool
}

// Read takes a stretch of output, in whole lines, that was seen at the given time.
// Stretches may be skipped, and the same lines may come again.
func (r *Reader) Read(text string, at time.Time) {
	r.sawHeading = false
	for line := range strings.Lines(text) {
		for redraw := range strings.SplitSeq(line, "\r") {
			r.readLine(redraw)
		}
	}
	now, ok := r.current.Get()
	if !ok {
		return
	}
	before, hadProgress := r.latest.Get()
	// The step fell by more than a slow rank's would, and no epoch was told: its line was skipped, so the one before is out of date.
	if r.heading.Known() && !r.sawHeading && now.Step.Known() && now.Step.Or(0) < before.Step.Or(0)*9/10 {
		r.heading = opt.Value[reading]{}
		now.Epoch = opt.Value[int]{}
		r.current = opt.Of(now)
	}
	now.At = at
	if hadProgress && now.Epoch == before.Epoch && now.Step == before.Step {
		now.At = before.At
	}
	r.latest = opt.Of(now)
}

// Latest returns how far training has come. Its At changes only when the epoch or the step does.
func (r *Reader) Latest() opt.Value[sample.Progress] { return r.latest }

func (r *Reader) readLine(line string) {
	line = line[:min(len(line), maxLineBytes)]
	if !mayCount(line) {
		return
	}
	isNested := strings.Contains(line, ansi.CUU1) // tqdm moves up after a bar that is nested in another
	if strings.Contains(line, "\x1b") {
		line = ansi.Strip(line)
	}
	// A bar ends with no newline, so whatever is printed next shares its line.
	for line != "" {
		found := parse(line)
		found.isNested = isNested
		r.take(found)
		line = found.rest
	}
}

func (r *Reader) take(found reading) {
	switch found.kind {
	case stepLine:
		r.takeStep(found)
	case stepBar:
		r.takeBar(found)
	case bareBar:
		r.takeBareBar(found)
	case epochHeading:
		r.takeHeading(found)
	case epochSummary:
		r.takeEpoch(found)
	case trainerLog:
		r.takeTrainerLog(found)
	case trainerPlan:
		r.vouchedSteps = found.Steps
	case nothing:
	}
}

func (r *Reader) takeBar(bar reading) {
	isOuter := r.innerSteps.Known() && !bar.isNested && !bar.Epoch.Known() && bar.Steps != r.innerSteps
	if isOuter {
		return
	}
	if bar.isNested {
		r.innerSteps = bar.Steps
	}
	r.vouchesNext = false
	r.takeStep(bar)
}

func (r *Reader) takeBareBar(bar reading) {
	r.lastBareBar = opt.Of(bar)
	if r.vouchesNext {
		r.vouchesNext = false
		r.vouchedSteps = bar.Steps
	}
	if bar.Steps.Known() && bar.Steps == r.vouchedSteps {
		bar.StepsAreOfRun = r.heading.Or(reading{}).kind != epochHeading
		r.takeStep(bar)
	}
}

func (r *Reader) takeHeading(heading reading) {
	r.heading = opt.Of(heading)
	r.sawHeading = true
	// A heading may come before validation too, so it vouches only for the first bar of all.
	r.vouchesNext = !r.vouchedSteps.Known() && !r.current.Or(sample.Progress{}).Step.Known()
	// "Epoch: 100" alone may be a setting.
	if heading.Epochs.Known() || r.current.Known() {
		r.takeEpoch(heading)
	}
}

// takeTrainerLog takes a line that Hugging Face's Trainer prints between two drawings of its bar.
func (r *Reader) takeTrainerLog(log reading) {
	r.heading = opt.Of(log)
	r.sawHeading = true
	if bar, ok := r.lastBareBar.Get(); ok && !r.vouchedSteps.Known() && bar.Step != bar.Steps {
		r.vouchesNext = true
		r.takeBareBar(bar)
	}
	r.vouchesNext = true
	now := r.current.Or(sample.Progress{})
	now.Epoch = log.Epoch
	now.Loss = log.Loss
	r.current = opt.Of(now)
}

// takeEpoch takes a line that tells an epoch and no step.
func (r *Reader) takeEpoch(found reading) {
	now := r.current.Or(sample.Progress{})
	if now.Epoch != found.Epoch && !now.StepsAreOfRun {
		now.Step = opt.Value[int]{}
	}
	now.Epoch = found.Epoch
	if found.Epochs.Known() {
		now.Epochs = found.Epochs
	}
	if found.tellsLoss {
		now.Loss = found.Loss
	}
	r.current = opt.Of(now)
}

func (r *Reader) takeStep(found reading) {
	before := r.current.Or(sample.Progress{})
	now := found.Progress
	heading, hasHeading := r.heading.Get()
	switch {
	case !hasHeading:
	case !now.Epoch.Known():
		now.Epoch = heading.Epoch
		now.Epochs = heading.Epochs
	default:
		r.sawHeading = true
		if now.Epoch == heading.Epoch && !now.Epochs.Known() {
			now.Epochs = heading.Epochs
		}
	}
	if !found.tellsLoss && (now.Steps == before.Steps || !before.Steps.Known()) {
		now.Loss = before.Loss
	}
	if found.hasUnknownScope {
		r.learnScope(before, now)
		now.StepsAreOfRun = !r.stepsRestarted && (r.stepsWentOn || !now.Epoch.Known())
	}
	r.current = opt.Of(now)
}

// learnScope notes whether the step starts again with each epoch.
func (r *Reader) learnScope(before, now sample.Progress) {
	if !before.Epoch.Known() || !before.Step.Known() || now.Epoch.Or(0) <= before.Epoch.Or(0) {
		return
	}
	if now.Step.Or(0) > before.Step.Or(0) {
		r.stepsWentOn = true
	} else {
		r.stepsRestarted = true
	}
}
