package ddp

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// trend follows the floor of one rank's memory, in constant time and space.
//
// Once a minute it takes the least of the last three, so that blips do not count, and it counts only all-time
// highs of that floor, so that a cache that fills and flushes is news once at most.
type trend struct {
	minuteBegan time.Duration
	minute      []int64
	minima      [3]int64
	minutes     int

	highs
	// beforeSurge is what highs was before a step that dwarfs the others. If that step is given back, as after an
	// evaluation, it is forgotten, or it would hide a slow leak beneath it.
	beforeSurge opt.Value[highs]
	surge       int64

	course    course
	stoppedAt time.Duration
	lowSince  opt.Value[time.Duration]
	fullSince opt.Value[time.Duration]
	// probation counts the new highs that are owed after a fall. Once they are paid, short dips are forgiven.
	probation int
	recovered bool
	ceiling   opt.Value[int64]
	lastRate  float64
}

// highs is the record of a floor's all-time highs.
type highs struct {
	high int64
	rise
	// latest is the rise since its longest pause, in case what came before was something else.
	latest rise
	base   int64            // the floor when the rise began
	room   opt.Value[int64] // that was free then
	// largestSteps is in rising order. The last is left out of the growth: one jump is no creep.
	largestSteps [creepSteps - 1]int64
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

// add takes one sample, and reports whether it closed a minute.
func (t *trend) add(at moment, size int64, card sample.Memory) bool {
	if at.gap { // the line cannot span time that was not watched
		t.line, t.latest.line, t.beforeSurge = lineFit{}, lineFit{}, opt.Value[highs]{}
	}
	if t.minute = append(t.minute, size); at.watched-t.minuteBegan < time.Minute {
		return false
	}
	slices.Sort(t.minute)
	least, median := t.minute[0], t.minute[len(t.minute)/2]
	middle := (t.minuteBegan + at.watched) / 2
	t.minute, t.minuteBegan = t.minute[:0], at.watched
	t.minima[t.minutes%len(t.minima)] = least
	t.minutes++
	floor := slices.Min(t.minima[:min(t.minutes, len(t.minima))])
	t.ceiling = opt.If(size+card.FreeBytes.Or(0), card.FreeBytes.Known())
	if before, surged := t.beforeSurge.Get(); surged && median < before.high+t.surge/2 {
		t.highs, t.beforeSurge = before, opt.Value[highs]{}
	}
	switch {
	case t.minutes == 1:
		t.high, t.base = floor, floor
	case floor >= t.high+sample.MiB:
		t.reachHigh(at, floor)
	}
	low := t.steps > 0 && median < t.high-max((t.high-t.base)/4, creepDipBytes)
	if t.steps > 0 && !low {
		t.line.add(middle, median)
		t.latest.line.add(middle, median)
	}
	if slope, known := t.line.slope().Get(); known {
		t.lastRate = slope
	}
	t.judge(at, low, card)
	return true
}

func (t *trend) reachHigh(at moment, floor int64) {
	step, pause := floor-t.high, at.watched-t.lastHigh
	dwarfsOthers := step > creepOutlierFactor*(t.high-t.base)/int64(max(t.steps, 1))
	if before, surged := t.beforeSurge.Get(); surged && floor > before.high+t.surge*3/2 {
		t.beforeSurge = opt.Value[highs]{} // it was only the first of its kind
	} else if !surged && dwarfsOthers && step >= creepDipBytes {
		t.beforeSurge, t.surge = opt.Of(t.highs), step
	}
	if t.steps == 0 {
		t.room, pause = opt.If(t.ceiling.Or(0)-t.base, t.ceiling.Known()), 0
	}
	if dwarfsOthers && isJump(t.high, floor) { // the line must not take a jump for the trend
		t.line, t.latest.line = lineFit{}, lineFit{}
	}
	t.high, t.pauses[t.steps%len(t.pauses)] = floor, pause
	t.largestSteps[0] = max(t.largestSteps[0], step)
	slices.Sort(t.largestSteps[:])
	if pause > t.longestPause {
		t.latest = rise{pauseBefore: pause}
	}
	t.extend(at, pause)
	t.latest.extend(at, pause)
	if l := t.latest; l.isCreep() && l.pauseBefore >= creepLasts && l.pauseBefore > creepOutlierFactor*l.longestPause {
		t.rise, t.latest = l, rise{}
	}
	if t.probation > 0 {
		t.probation--
		t.recovered = t.probation == 0
	}
}

func (r *rise) extend(at moment, pause time.Duration) {
	if r.steps == 0 {
		r.firstHigh, pause = at.watched, 0
	}
	r.steps, r.lastHigh, r.longestPause = r.steps+1, at.watched, max(r.longestPause, pause)
}

func (r *rise) isCreep() bool { return r.steps >= creepSteps && r.lastHigh-r.firstHigh >= creepLasts }

// isCreep is false for a few jumps among trifling steps.
func (t *trend) isCreep() bool {
	rest := t.high - t.base
	for _, step := range t.largestSteps {
		rest -= step
	}
	return t.rise.isCreep() && t.growth() >= creepFloorBytes && float64(rest) >= creepSpreadShare*float64(t.growth())
}

func (t *trend) growth() int64 { return t.high - t.base - slices.Max(t.largestSteps[:]) }

func (t *trend) inRareSteps() bool {
	const rare = 10 * time.Minute
	return (t.lastHigh-t.firstHigh)/time.Duration(max(t.steps-1, 1)) >= rare && (t.high-t.base)/int64(t.steps) >= creepDipBytes
}

func (t *trend) judge(at moment, low bool, card sample.Memory) {
	lasted := func(since *opt.Value[time.Duration], holds bool) time.Duration {
		*since = opt.If(since.Or(at.watched), holds)
		return at.watched - since.Or(at.watched)
	}
	lowFor := lasted(&t.lowSince, low)
	fullFor := lasted(&t.fullSince, hasLessFree(card, creepCeilingShare))
	if low && (lowFor >= creepLasts || !t.recovered && t.probation == 0) {
		t.probation, t.recovered = creepSteps, false
	}
	before := t.course
	switch {
	case t.probation > 0:
		t.course = fellBack
	case fullFor >= creepLasts:
		t.course = atCeiling
	case at.watched-t.lastHigh > max(creepLasts, creepPauses*slices.Max(t.pauses[:])):
		t.course = levelled
	default:
		t.course = growing
	}
	if before == growing {
		t.stoppedAt = at.watched
	}
}

func (t *trend) bytesPerSecond() float64 {
	if t.lastRate > 0 {
		return t.lastRate
	}
	return float64(t.growth()) / max((t.lastHigh-t.firstHigh).Seconds(), 1)
}

// timeLeft is until the card's size is reached. It is unknown unless the rank is growing on a card of known size.
func (t *trend) timeLeft(at moment) opt.Value[time.Duration] {
	const furthest = 365 * 24 * time.Hour
	level := float64(t.high)
	if t.line.slope().Or(0) > 0 {
		level = t.line.at(at.watched)
	}
	// A line that has run ahead of a rank which is pausing must not say that its card is full already.
	left := max(float64(t.ceiling.Or(0))-level, float64(t.ceiling.Or(0)-t.high)/2, 0) / t.bytesPerSecond()
	return opt.If(time.Duration(left*float64(time.Second)), t.course == growing && t.ceiling.Known() && left < furthest.Seconds())
}

// lineFit is a running least-squares line, by Welford's method.
type lineFit struct {
	n, meanX, meanY, spreadX, spreadXY float64
}

func (l *lineFit) add(at time.Duration, bytes int64) {
	x, y := at.Seconds(), float64(bytes)
	l.n++
	dx := x - l.meanX
	l.meanX += dx / l.n
	l.meanY += (y - l.meanY) / l.n
	l.spreadX += dx * (x - l.meanX)
	l.spreadXY += dx * (y - l.meanY)
}

func (l *lineFit) slope() opt.Value[float64] {
	const fewestPoints = 8
	return opt.If(l.spreadXY/l.spreadX, l.n >= fewestPoints && l.spreadX > 0)
}

func (l *lineFit) at(watched time.Duration) float64 {
	return l.meanY + l.slope().Or(0)*(watched.Seconds()-l.meanX)
}
