package detect

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// pastMoment is when something happened, in a job's own time.
type pastMoment struct {
	// phrase is "at the end of epoch 1", "in epoch 3" or "near step 400". It is empty if the job did not say.
	phrase    string
	endsEpoch bool
}

// momentOf places a time that is known to within some seconds.
func momentOf(j *state.Job, t time.Time) pastMoment {
	steps := j.History.Of(figure.JobStep)
	step := steps.At(t)
	at := j.EpochIndexAt(t)
	if at < 0 || !j.History.Of(figure.JobEpoch).At(t).Known {
		if !step.Known {
			return pastMoment{}
		}
		return pastMoment{phrase: "near step " + strconv.FormatInt(step.High, 10)}
	}
	endOf := func(e state.Epoch) pastMoment {
		return pastMoment{"at the end of epoch " + strconv.Itoa(e.Number), true}
	}
	epoch := j.Epochs[at]
	progress, _ := j.Progress.Get()
	// An epoch of some seconds has no end to tell from its middle.
	slack := min(threshold.EpochEndSlack, progress.EpochTime.Or(math.MaxInt64)/4)
	if at > 0 && j.Epochs[at-1].Number+1 == epoch.Number && t.Sub(epoch.Started) <= slack {
		return endOf(j.Epochs[at-1])
	}
	total := int64(progress.Steps.Or(0))
	isOver := step.Known && total > 0 && !progress.StepsAreOfRun && step.High >= total-max(total/50, 1)
	if at+1 < len(j.Epochs) {
		left := j.Epochs[at+1].Started.Sub(t)
		stoodStill := step.Known && left < t.Sub(epoch.Started) && steps.At(t.Add(left-time.Second)).High == step.High
		isOver = isOver || left <= slack || stoodStill
	}
	if isOver {
		return endOf(epoch)
	}
	return pastMoment{phrase: "in epoch " + strconv.Itoa(epoch.Number)}
}

// spanUpToNow gives "150 epochs", or goes by the clock where the job has not counted a few in that time.
func spanUpToNow(j *state.Job, span time.Duration, now time.Time) string {
	const minEpochs = 3
	first := j.EpochIndexAt(now.Add(-span))
	if first < 0 || !j.Position().Epoch.Known() {
		return humanize.Span(span)
	}
	epochs := j.Epochs[first:]
	count := epochs[len(epochs)-1].Number - epochs[0].Number
	countsOn := slices.IsSortedFunc(epochs, func(a, b state.Epoch) int { return cmp.Compare(a.Number, b.Number) })
	if count < minEpochs || !countsOn {
		return humanize.Span(span)
	}
	return humanize.Count(count, "epoch")
}

// calendar turns times ahead into a job's epochs or steps. The zero calendar knows neither.
type calendar struct {
	state.Progress
	// intoEpoch is how much of the present epoch has passed.
	intoEpoch time.Duration
}

// calendarOf knows nothing of a job whose counter has stopped, since it may be doing something else by now.
func calendarOf(j *state.Job, now time.Time) calendar {
	progress, known := j.Progress.Get()
	epochTime := progress.EpochTime.Or(0)
	if !known || now.Sub(progress.At) > max(threshold.CreepLasts, 2*epochTime) {
		return calendar{}
	}
	c := calendar{Progress: progress}
	switch {
	case progress.Step.Known() && progress.Steps.Or(0) > 0 && !progress.StepsAreOfRun:
		c.intoEpoch = time.Duration(float64(epochTime) * min(float64(progress.Step.Or(0))/float64(progress.Steps.Or(0)), 1))
	case len(j.Epochs) > 0:
		c.intoEpoch = min(now.Sub(j.Epochs[len(j.Epochs)-1].Started), epochTime)
	}
	return c
}

// countsEpochs is false where what is left is less than one, which steps tell better.
func (c calendar) countsEpochs(left opt.Value[time.Duration]) bool {
	epochTime, known := c.EpochTime.Get()
	return known && c.Epoch.Known() && (left.Or(epochTime) >= epochTime || !c.countsSteps())
}

func (c calendar) countsSteps() bool { return c.Step.Known() && c.UsualSecondsPerStep.Or(0) > 0 }

// rate gives "400 MiB an epoch" or "25 MiB every 100 steps", or else goes by the clock.
func (c calendar) rate(bytesPerSecond float64, left opt.Value[time.Duration]) string {
	switch {
	case bytesPerSecond <= 0:
	case c.countsEpochs(left):
		return perCount(bytesPerSecond*c.EpochTime.Or(0).Seconds(), "an", "epoch")
	case c.countsSteps():
		return perCount(bytesPerSecond*c.UsualSecondsPerStep.Or(0), "a", "step")
	}
	return rate(bytesPerSecond)
}

// perCount takes as many of the unit as give two digits of MiB, and claims no more than two.
func perCount(bytes float64, article, unit string) string {
	const maxCount = 1e9
	mib := bytes / float64(sample.MiB)
	count := 1
	for mib < 9.5 && count < maxCount {
		mib *= 10
		count *= 10
	}
	if mib >= 100 {
		mib = math.Round(mib/10) * 10
	}
	size := humanize.Size(int64(math.Round(mib)) * sample.MiB)
	if count == 1 {
		return size + " " + article + " " + unit
	}
	return size + " every " + humanize.Count(count, unit)
}

// after gives "epoch 156" or "step 4100" for a time ahead. It is empty if the counters do not reach that far.
func (c calendar) after(left time.Duration) string {
	if c.countsSteps() && !c.countsEpochs(opt.Of(left)) {
		step := c.Step.Or(0) + int(left.Seconds()/c.UsualSecondsPerStep.Or(0))
		switch {
		case c.StepsAreOfRun || !c.Epoch.Known() && !c.Steps.Known():
			return "step " + strconv.Itoa(step)
		case step <= c.Steps.Or(0):
			return humanize.Position(state.Position{Epoch: c.Epoch, Step: opt.Of(step)})
		}
	}
	if !c.Epoch.Known() || !c.EpochTime.Known() {
		return ""
	}
	return "epoch " + strconv.Itoa(c.Epoch.Or(0)+int((c.intoEpoch+left)/c.EpochTime.Or(0)))
}

// endsBefore reports whether the run is over well before some time has passed.
func (c calendar) endsBefore(left time.Duration) bool {
	isLastEpoch := c.Epoch.Known() && c.Epochs.Known() && c.Epoch.Or(0) >= c.Epochs.Or(0) && c.EpochTime.Known()
	isLastStep := c.StepsAreOfRun && c.Steps.Known() && c.Step.Or(0) >= c.Steps.Or(0)
	if !c.Left.Known() && !isLastEpoch && !isLastStep {
		return false
	}
	toEnd := c.Left.Or(0)
	if !c.Step.Known() || !c.Steps.Known() { // Left has nothing of the present epoch
		toEnd += c.EpochTime.Or(0)
	}
	return float64(toEnd)*threshold.CreepOutlastsRunBy < float64(left)
}
