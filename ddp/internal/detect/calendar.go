package detect

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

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
	return rateByClock(bytesPerSecond)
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

// rateByClock picks the unit of time that gives a readable figure.
func rateByClock(bytesPerSecond float64) string {
	if perMinute := int64(bytesPerSecond * 60); perMinute >= 50*sample.MiB {
		return humanize.Size(perMinute) + "/min"
	}
	return humanize.Size(int64(bytesPerSecond*3600)) + "/h"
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

// urgency raises a warning whose forecast is near, and softens one that the run will not live to see.
func (c calendar) urgency(severity state.Severity, fullAt, now time.Time) state.Severity {
	switch {
	case fullAt.IsZero():
	case c.endsBefore(fullAt.Sub(now)):
		return state.Info
	case severity == state.Warning && fullAt.Sub(now) < threshold.CreepCriticalWithin:
		return state.Critical
	}
	return severity
}

// forecast joins two clauses, what grows and what is then full, with when that will be.
func (c calendar) forecast(grows, full string, fullAt, now time.Time) string {
	left := fullAt.Sub(now)
	position := c.after(left)
	if position != "" {
		full += " near " + position
	}
	byClock := fmt.Sprintf("in ~%s (%s)", humanize.Span(left), humanize.Clock(fullAt, now))
	switch {
	case c.endsBefore(left):
		return fmt.Sprintf("%s, but the run should end before %s.", grows, full)
	case position != "":
		return fmt.Sprintf("%s: %s, %s.", grows, full, byClock)
	}
	return fmt.Sprintf("%s: at this rate %s %s.", grows, full, byClock)
}
