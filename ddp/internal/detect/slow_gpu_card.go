package detect

import (
	"cmp"
	"math"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// verdict is what one look makes of one of a card's figures.
type verdict int

const (
	notCompared verdict = iota // the card or its peers are not busy, or do not tell the figure
	keepsUp
	behind
)

// pair is a card's figure beside its peers'.
type pair struct{ own, peers int }

func (p pair) isUnder(percent int) bool { return 100*int64(p.own) <= int64(100-percent)*int64(p.peers) }

// symptom follows one figure of a card. Looks that cannot compare it count neither way, so that a job whose load
// swings is judged on its busy moments.
type symptom struct {
	// verdict and now are of this look.
	verdict verdict
	now     pair
	// shown is the latest in which it was behind, and lastAt when that was.
	shown  pair
	lastAt time.Duration
	// firstAt and looks tell of the present run of such looks.
	firstAt time.Duration
	looks   int
	// lasted is true once that run has settled, and glimpsed while it rests on a first look.
	lasted, glimpsed bool
	// isFaulty is true of a link that is less than it could be, and best is the most that it was.
	isFaulty bool
	best     int
}

func (s *symptom) stands() bool { return s.lasted || s.glimpsed }

// take notes this look's figures, and reports whether both are known.
func (s *symptom) take(own, peers opt.Value[int]) bool {
	if !own.Known() || !peers.Known() {
		return false
	}
	s.now = pair{own.Or(0), peers.Or(0)}
	s.verdict = keepsUp
	return true
}

func (s *symptom) markBehind(shown pair) {
	s.verdict = behind
	s.shown = shown
}

func (s *symptom) mayBeUnder(percent int) bool {
	return s.verdict == notCompared || s.now.isUnder(percent)
}

func (s *symptom) settle(at state.Moment) {
	if at.Gap && !s.lasted {
		s.looks = 0
	}
	absent := at.Watched - s.lastAt
	switch {
	case s.verdict == behind:
		if s.looks == 0 {
			s.firstAt = at.Watched
		}
		s.looks++
		s.lastAt = at.Watched
		s.glimpsed = s.glimpsed || at.First
		s.lasted = s.lasted || at.Watched-s.firstAt >= threshold.SlowGPUSettles && s.looks >= threshold.SlowGPUMinLooks
	case absent >= threshold.SlowGPUOutlastsPause, s.verdict == keepsUp && (!s.lasted || absent >= threshold.SlowGPUClears):
		s.looks = 0
		s.lasted = false
		s.glimpsed = false
	default:
		s.glimpsed = false
	}
}

// comparedCard is what is remembered of one of a job's cards.
type comparedCard struct {
	seenInLook int

	clock, limit, pcieWidth, pcieGeneration, nvLinks symptom

	meanClock meanClock
	// These go with the clock that is shown. The power is unknown unless it is well under the limit.
	showsMean    bool
	powerMilliW  opt.Value[int]
	clockReasons sample.ClockReasons
}

func (c *comparedCard) symptoms() [5]*symptom {
	return [...]*symptom{&c.clock, &c.limit, &c.pcieWidth, &c.pcieGeneration, &c.nvLinks}
}

// begin takes in what needs no peers.
func (c *comparedCard) begin(g *state.GPU, at state.Moment) {
	for _, s := range c.symptoms() {
		s.verdict = notCompared
	}
	if at.Gap {
		c.meanClock = meanClock{}
	}
	c.pcieWidth.best = max(c.pcieWidth.best, g.PCIe.Width.Or(0))
	c.pcieGeneration.best = max(c.pcieGeneration.best, g.PCIe.Generation.Or(0))
	c.nvLinks.best = max(c.nvLinks.best, g.NVLinks.Up.Or(0))
}

func (c seenCard) compare(peers *peerFigures, step time.Duration) {
	g := c.gpu
	if c.clock.take(clockMHz(g), peers.clockMHz) {
		c.judgeClock(peers, step)
	}
	if c.limit.take(positive(g.PowerCapMilliW), peers.limitMilliW) && c.limit.now.isUnder(threshold.SlowGPUUnderPercent) {
		c.limit.markBehind(c.limit.now)
	}
	c.pcieWidth.judgeLink(pcieWidth(g), peers.pcieWidth, g.PCIe.MaxWidth)
	c.pcieGeneration.judgeLink(pcieGeneration(g), peers.pcieGeneration, g.PCIe.MaxGeneration)
	// With none up it likely has no bridge, and so could have no more.
	c.nvLinks.judgeLink(g.NVLinks.Up, peers.nvLinks, opt.If(g.NVLinks.Count.Or(0), g.NVLinks.Up.Or(0) > 0))
}

func (s *symptom) judgeLink(own, peers, ownMax opt.Value[int]) {
	if s.take(own, peers) && s.now.own < s.now.peers {
		s.markBehind(s.now)
		s.isFaulty = s.now.own < max(ownMax.Or(0), s.best)
	}
}

func (c seenCard) judgeClock(peers *peerFigures, step time.Duration) {
	g := c.gpu
	now := c.clock.now
	// Cards that only wait keep their top clock, which one that works at its cap cannot match.
	if c.spins || !peers.mostlyWait {
		c.meanClock.add(now, step)
	}
	mean, hasMean := c.meanClock.get()
	meanIsLow := hasMean && mean.isUnder(threshold.SlowGPUUnderPercent)
	milliW, powerKnown := g.PowerMilliW.Get()
	hasPowerToSpare := powerKnown && 100*int64(milliW) < threshold.SlowGPUNearLimitPercent*int64(g.PowerCapMilliW.Or(0))
	switch {
	case hasPowerToSpare && now.isUnder(threshold.SlowGPUUnderPercent):
		c.showsMean = false
		c.clock.markBehind(now)
	case !now.isUnder(threshold.SlowGPUStaysUnderPercent):
		return
	case meanIsLow:
		c.showsMean = true
		c.clock.markBehind(mean)
	case c.clock.lasted:
		c.showsMean = false
		c.clock.markBehind(now)
	default:
		return
	}
	c.powerMilliW = opt.If(milliW, hasPowerToSpare && !c.showsMean)
	if c.clock.looks == 0 {
		c.clockReasons = 0
	}
	c.clockReasons = cmp.Or(g.ClockReasons&^sample.NothingToDo, c.clockReasons)
}

func (c *comparedCard) settle(at state.Moment) {
	clockStood := c.clock.lasted
	for _, s := range c.symptoms() {
		s.settle(at)
	}
	if clockStood && !c.clock.lasted { // or its old mean would make a finding of the next dip
		c.meanClock = meanClock{}
	}
}

func (c *comparedCard) hasSymptom(holds func(*symptom) bool) bool {
	for _, s := range c.symptoms() {
		if holds(s) {
			return true
		}
	}
	return false
}

func (c *comparedCard) isSlow() bool { return c.hasSymptom((*symptom).stands) }

func (c *comparedCard) severity() state.Severity {
	if c.clock.stands() || c.limit.stands() || c.hasSymptom(func(s *symptom) bool { return s.stands() && s.isFaulty }) {
		return state.Warning
	}
	return state.Info
}

// meanClock covers the latest looks in which a card was compared: as few as make up the time and the count that a mean needs.
type meanClock struct {
	looks list.Queue[clockLook]
	total clockSum
}

// clockLook is narrow, since each card has minutes of them.
type clockLook struct {
	ownMHz, peersMHz uint16
	millis           int32
}

// clockSum has clocks in MHz, each multiplied by the milliseconds that it stands for.
type clockSum struct{ own, peers, millis int64 }

func (s *clockSum) add(look clockLook, millis int32) {
	s.own += int64(look.ownMHz) * int64(millis)
	s.peers += int64(look.peersMHz) * int64(millis)
	s.millis += int64(millis)
}

func (m *meanClock) add(clocks pair, span time.Duration) {
	millis := int32(min(span.Milliseconds(), math.MaxInt32))
	if millis == 0 {
		return
	}
	look := clockLook{uint16(min(clocks.own, math.MaxUint16)), uint16(min(clocks.peers, math.MaxUint16)), millis}
	m.looks.Push(look)
	m.total.add(look, millis)
	for m.looks.Len() > threshold.SlowGPUMeanMinLooks && m.total.millis-int64(m.looks.Oldest().millis) >= threshold.SlowGPUMeanOver.Milliseconds() {
		oldest := m.looks.Pop()
		m.total.add(oldest, -oldest.millis)
	}
}

func (m *meanClock) get() (mean pair, known bool) {
	if m.looks.Len() < threshold.SlowGPUMeanMinLooks || m.total.millis < threshold.SlowGPUMeanOver.Milliseconds() {
		return pair{}, false
	}
	return pair{int(m.total.own / m.total.millis), int(m.total.peers / m.total.millis)}, true
}

func (m *meanClock) span() time.Duration { return time.Duration(m.total.millis) * time.Millisecond }
