package humanize

import (
	"math"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// AgainstPrevious sets a job beside the last run of its script, as in "peak 14.7 GiB lower than last run, no strays
// (were 1.5 GiB), steps now 12% faster". It is empty without such a run.
// It claims no saving for a job that may not have reached its size.
func AgainstPrevious(j *state.Job, now time.Time) string {
	if j.Previous == nil {
		return ""
	}
	return memoryChange(j, now) + speedChange(j)
}

func memoryChange(j *state.Job, now time.Time) string {
	previous := j.Previous
	peak, known := j.PeakBytes().Get()
	change := changeOf(previous.PeakBytes, peak)
	grown := known && hasReachedItsSize(j)
	name := runName(previous, now)
	switch {
	case known && change > 0 || grown && change < 0:
		return "peak " + higherOrLower(change) + " than " + name + strayChange(j, grown)
	case grown:
		return "same peak as " + name + strayChange(j, grown)
	}
	text := name + " peaked at " + Size(previous.PeakBytes)
	if strays := previous.StrayBytes.Or(0); strays > 0 {
		text += ", with " + Size(strays) + " of strays"
	}
	return text
}

// hasReachedItsSize is also true of a short run that ended without failing, and was not much shorter than the last.
func hasReachedItsSize(j *state.Job) bool {
	if j.WarmedUp || j.End == nil || j.End.Cause.Failed() {
		return j.WarmedUp
	}
	return j.End.At.Sub(j.Started) >= j.Previous.Ended.Sub(j.Previous.Started)/2
}

func runName(run *state.Run, now time.Time) string {
	age := now.Sub(run.Ended)
	switch {
	case !run.ReachedItsSize:
		return "last run (failed early)"
	case age > 24*time.Hour:
		return "last run (" + Span(age) + " ago)"
	}
	return "last run"
}

// changeOf is 0 for a difference that two runs of the same code may show.
func changeOf(beforeBytes, afterBytes int64) int64 {
	const noiseBytes = 64 * sample.MiB
	change := afterBytes - beforeBytes
	if max(change, -change) < noiseBytes {
		return 0
	}
	return change
}

func higherOrLower(changeBytes int64) string {
	if changeBytes < 0 {
		return Size(-changeBytes) + " lower"
	}
	return Size(changeBytes) + " higher"
}

func strayChange(j *state.Job, grown bool) string {
	before, knownBefore := j.Previous.StrayBytes.Get()
	after, knownAfter := j.PeakStrayBytes.Get()
	change := changeOf(before, after)
	switch {
	case !knownBefore || !knownAfter || before == 0 && after == 0 || change < 0 && !grown:
		return ""
	case change == 0:
		return ", same strays"
	case after == 0:
		return ", no strays (were " + Size(before) + ")"
	}
	return ", strays " + higherOrLower(change)
}

// speedChange waits for some steps, since the first ones compile and fill caches.
func speedChange(j *state.Job) string {
	const minSteps, noise = 20, 1.03
	progress, _ := j.Progress.Get()
	before := j.Previous.SecondsPerStep.Or(0)
	after := progress.UsualSecondsPerStep.Or(0)
	hasSettled := j.WarmedUp || progress.Step.Or(0) >= minSteps || len(j.Epochs) > 1
	switch {
	case before <= 0 || after <= 0 || !hasSettled:
		return ""
	case before > after*noise:
		return ", steps now " + byFactor(before/after) + " faster"
	case after > before*noise:
		return ", steps now " + byFactor(after/before) + " slower"
	}
	return ", same speed"
}

func byFactor(factor float64) string {
	if factor >= 2 {
		return strconv.FormatFloat(factor, 'f', 1, 64) + "x"
	}
	return Percent(int(math.Round(100 * (factor - 1))))
}
