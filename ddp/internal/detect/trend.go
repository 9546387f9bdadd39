package detect

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// floorLag is how long a floor may take to catch up with a size.
const floorLag = 4 * time.Minute

// trend follows the floor of one size that may leak, in constant time and space.
//
// A leak raises the least that a rank ever gives back to, while ordinary work only moves the peaks. So once a
// minute the trend takes the least of the last three minutes, the floor, and counts only its all-time highs:
//
//	minute             1     2     3     4     5     6     7     8     9
//	least, GiB      10.0  10.0  14.0  10.2  10.4  10.4  10.6  10.8  11.0
//	floor           10.0  10.0  10.0  10.0  10.2  10.2  10.4  10.4  10.6
//	new high                                   +           +           +
//
// The evaluation in minute 3 never reaches the floor, and a cache that fills and flushes is news once at most.
// Four such highs over ten minutes are a creep. Its growth leaves out the largest step, since one jump is no
// creep, and its rate is that of a line through each minute's median.
//
// From then on it has a course: growing, until it has gone too long without a new high (levelled), has lived on
// with a full card (atCeiling), or has given back a quarter of its growth (fellBack). After a fall it owes
// four new highs before it counts as growing again.
//
// Its times are those of the wall clock, so a leak that is watched only now and then has its true rate.
type trend struct {
	minuteBegan   time.Duration
	minute        []int64
	firstInMinute time.Duration
	// gapAt is when the latest gap in the samples ended.
	gapAt    opt.Value[time.Duration]
	gapBegan time.Duration
	minima   [3]int64
	minutes  int

	highs
	// beforeSurge is what highs was before a step that dwarfs the others. If that step is given back, as after an
	// evaluation, it is forgotten, or it would hide a slow leak beneath it.
	beforeSurge *highs
	surgeBytes  int64

	course    course
	stoppedAt time.Duration
	low, full streak
	// highsOwed counts down after a fall. Once they are paid it has recovered, and short dips are forgiven.
	highsOwed    int
	recovered    bool
	ceilingBytes opt.Value[int64]
	// lastRate, in bytes a second, outlasts a line that had to start again.
	lastRate float64
}

// highs is the record of a floor's all-time highs.
type highs struct {
	highBytes int64
	rise
	// latest is the rise since its longest pause, in case what came before was something else.
	latest    rise
	baseBytes int64            // the floor when the rise began
	roomBytes opt.Value[int64] // that was free then
	// largestSteps is in rising order.
	largestSteps [threshold.CreepSteps - 1]int64
	pauses       [8]time.Duration
}

// rise is a run of new highs, and the line through its per-minute medians.
type rise struct {
	firstHigh, lastHigh time.Duration
	steps               int
	pauseBefore         time.Duration
	longestPause        time.Duration
	line                lineFit
}

type course int

const (
	growing course = iota
	levelled
	fellBack
	atCeiling
)

// add takes one size, with the memory that it is part of, and reports whether that closed a minute.
func (t *trend) add(at state.Moment, sizeBytes int64, within sample.Memory) bool {
	if at.Gap {
		t.gapBegan = t.minuteBegan
		t.gapAt = opt.Of(at.Elapsed)
		t.minute = t.minute[:0]
	}
	if len(t.minute) == 0 {
		t.firstInMinute = at.Elapsed
	}
	t.minute = append(t.minute, sizeBytes)
	if at.Elapsed-t.minuteBegan < time.Minute {
		return false
	}
	middle := (t.firstInMinute + at.Elapsed) / 2
	floor, median := t.closeMinute(at)
	t.ceilingBytes = opt.If(sizeBytes+within.FreeBytes.Or(0), within.FreeBytes.Known())
	t.forgetSurgeIfGivenBack(median)
	switch {
	case t.minutes == 1:
		t.highBytes = floor
		t.baseBytes = floor
	case floor >= t.highBytes+sample.MiB:
		t.reachHigh(at, floor)
	}
	isLow := t.steps > 0 && median < t.highBytes-max(t.grownBytes()/4, threshold.CreepDipBytes)
	if t.steps > 0 && !isLow {
		t.line.add(middle, median)
		t.latest.line.add(middle, median)
	}
	t.lastRate = t.line.bytesPerSecond().Or(t.lastRate)
	t.judge(at, isLow, within.HasLessFree(threshold.CreepCeilingShare))
	return true
}

func (t *trend) closeMinute(at state.Moment) (floorBytes, medianBytes int64) {
	medianBytes = list.UpperMedian(t.minute)
	t.minima[t.minutes%len(t.minima)] = slices.Min(t.minute)
	t.minutes++
	t.minute = t.minute[:0]
	t.minuteBegan = at.Elapsed
	return slices.Min(t.minima[:min(t.minutes, len(t.minima))]), medianBytes
}

func (t *trend) restartLines() {
	t.line = lineFit{}
	t.latest.line = lineFit{}
}

func (t *trend) forgetSurgeIfGivenBack(medianBytes int64) {
	if t.beforeSurge != nil && medianBytes < t.beforeSurge.highBytes+t.surgeBytes/2 {
		t.highs = *t.beforeSurge
		t.beforeSurge = nil
	}
}

func (t *trend) reachHigh(at state.Moment, floorBytes int64) {
	step := floorBytes - t.highBytes
	dwarfsOthers := step > threshold.CreepOutlierFactor*t.grownBytes()/int64(max(t.steps, 1)) && !t.gapExplains(at, step)
	t.noteSurge(floorBytes, dwarfsOthers)
	if dwarfsOthers && isJump(t.highBytes, floorBytes) { // the line must not take a jump for the trend
		t.restartLines()
	}
	pause := at.Elapsed - t.lastHigh
	if t.steps == 0 {
		t.roomBytes = opt.If(t.ceilingBytes.Or(0)-t.baseBytes, t.ceilingBytes.Known())
		pause = 0
	}
	t.highBytes = floorBytes
	t.pauses[t.steps%len(t.pauses)] = pause
	t.largestSteps[0] = max(t.largestSteps[0], step)
	slices.Sort(t.largestSteps[:])
	t.extendRises(at, pause)
	if t.highsOwed > 0 {
		t.highsOwed--
		t.recovered = t.highsOwed == 0
	}
}

// gapExplains reports whether a step is about what the rise would have brought while nobody watched. Until the
// floor has caught up, that shows in the two minutes after the gap as well.
func (t *trend) gapExplains(at state.Moment, stepBytes int64) bool {
	gapAt, ever := t.gapAt.Get()
	if !ever || t.steps < 2 || gapAt < t.lastHigh-floorLag {
		return false
	}
	unseen := at.Elapsed - min(t.lastHigh, t.gapBegan)
	return float64(stepBytes) <= threshold.CreepOutlierFactor*t.bytesPerSecond()*unseen.Seconds()
}

func (t *trend) noteSurge(floorBytes int64, dwarfsOthers bool) {
	step := floorBytes - t.highBytes
	surged := t.beforeSurge != nil
	switch {
	case surged && floorBytes > t.beforeSurge.highBytes+t.surgeBytes*3/2:
		t.beforeSurge = nil // it was only the first of its kind
	case !surged && dwarfsOthers && step >= threshold.CreepDipBytes:
		t.beforeSurge = new(t.highs)
		t.surgeBytes = step
	}
}

// extendRises adds a high to the whole rise and to the latest, which takes over if it proves to be a creep apart.
func (t *trend) extendRises(at state.Moment, pause time.Duration) {
	if pause > t.longestPause {
		t.latest = rise{pauseBefore: pause}
	}
	t.extend(at, pause)
	t.latest.extend(at, pause)
	pauseBefore := t.latest.pauseBefore
	standsApart := pauseBefore >= threshold.CreepLasts && pauseBefore > threshold.CreepOutlierFactor*t.latest.longestPause
	if standsApart && t.latest.hasLasted() {
		t.rise = t.latest
		t.latest = rise{}
	}
}

func (r *rise) extend(at state.Moment, pause time.Duration) {
	if r.steps == 0 {
		r.firstHigh = at.Elapsed
	} else {
		r.longestPause = max(r.longestPause, pause)
	}
	r.steps++
	r.lastHigh = at.Elapsed
}

func (r *rise) hasLasted() bool {
	return r.steps >= threshold.CreepSteps && r.lastHigh-r.firstHigh >= threshold.CreepLasts
}

func (t *trend) judge(at state.Moment, isLow, isFull bool) {
	lowFor := t.low.update(at, isLow)
	fullFor := t.full.update(at, isFull)
	isFirstFall := !t.recovered && t.highsOwed == 0
	if isLow && (isFirstFall || lowFor >= threshold.CreepLasts) {
		t.highsOwed = threshold.CreepSteps
		t.recovered = false
	}
	if t.course == growing {
		t.stoppedAt = at.Elapsed
	}
	switch {
	case t.highsOwed > 0:
		t.course = fellBack
	case fullFor >= threshold.CreepLasts:
		t.course = atCeiling
	case at.Elapsed-t.lastHigh > max(threshold.CreepLasts, threshold.CreepPauses*slices.Max(t.pauses[:])):
		t.course = levelled
	default:
		t.course = growing
	}
}

// isCreep is false for a few jumps among trifling steps.
func (t *trend) isCreep() bool {
	inSmallSteps := t.grownBytes()
	for _, step := range t.largestSteps {
		inSmallSteps -= step
	}
	isSpread := float64(inSmallSteps) >= threshold.CreepSpreadShare*float64(t.creptBytes())
	return t.minutes >= threshold.CreepMinLooks && t.hasLasted() && t.creptBytes() >= threshold.CreepFloorBytes && isSpread
}

// isNews is true of a creep that goes on, or has lately stopped.
func (t *trend) isNews(elapsed time.Duration) bool {
	return t.isCreep() && (t.course == growing || elapsed-t.stoppedAt < threshold.CreepForgottenAfter)
}

func (t *trend) grownBytes() int64 { return t.highBytes - t.baseBytes }

// creptBytes is the growth without its largest step.
func (t *trend) creptBytes() int64 { return t.grownBytes() - slices.Max(t.largestSteps[:]) }

// isSerious reports whether it has taken enough of the room to warn of.
func (t *trend) isSerious() bool {
	if room, known := t.roomBytes.Get(); known {
		return float64(t.creptBytes()) >= threshold.CreepRoomShare*float64(room)
	}
	return float64(t.creptBytes()) >= threshold.CreepSizeShare*float64(t.baseBytes)
}

func (t *trend) inRareSteps() bool {
	if t.gapAt.Or(0) > t.firstHigh { // what rose in a gap may have risen smoothly
		return false
	}
	usualPause := (t.lastHigh - t.firstHigh) / time.Duration(max(t.steps-1, 1))
	return usualPause >= threshold.CreepRarePause && t.grownBytes()/int64(t.steps) >= threshold.CreepDipBytes
}

func (t *trend) bytesPerSecond() float64 {
	if t.lastRate > 0 {
		return t.lastRate
	}
	return float64(t.creptBytes()) / max((t.lastHigh-t.firstHigh).Seconds(), 1)
}

// timeLeft is until the ceiling is reached. It is unknown unless the size is growing towards a known one.
func (t *trend) timeLeft(at state.Moment) opt.Value[time.Duration] {
	const furthest = 365 * 24 * time.Hour
	ceiling, known := t.ceilingBytes.Get()
	if !known || t.course != growing {
		return opt.Value[time.Duration]{}
	}
	level := float64(t.highBytes)
	if t.line.bytesPerSecond().Or(0) > 0 {
		level = t.line.bytesAt(at.Elapsed)
	}
	// A line that has run ahead of a rank which is pausing must not say that its card is full already.
	roomBytes := max(float64(ceiling)-level, float64(ceiling-t.highBytes)/2, 0)
	seconds := roomBytes / t.bytesPerSecond()
	return opt.If(time.Duration(seconds*float64(time.Second)), seconds < furthest.Seconds())
}
