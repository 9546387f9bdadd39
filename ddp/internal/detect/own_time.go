package detect

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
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

// counter follows the epoch and step that a job prints.
type counter struct {
	position state.Position
	movedAt  time.Time // when it was last seen to change
}

// follow reports whether the job has printed a new epoch or step since the last call.
func (c *counter) follow(j *state.Job, now time.Time) bool {
	moved := j.Position().Differs(c.position)
	c.position = j.Position()
	if moved {
		c.movedAt = now
	}
	return moved
}
