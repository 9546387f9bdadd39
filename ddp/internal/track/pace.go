package track

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// A rate is measured over paceWindow, or over minStrides where those take longer.
const (
	paceWindow = time.Minute
	minStrides = 8
	maxStrides = 64
	// pauseFactor is how much slower than most a stride must be to have held validation or a checkpoint.
	pauseFactor = 2.5
)

// pace follows the counters of one attempt, and says how long a step takes.
type pace struct {
	last opt.Value[sample.Progress]
	// lastIsTimed is false where the counters may have stood for any time before they were first seen.
	lastIsTimed    bool
	strides        []stride // the oldest first
	secondsPerStep opt.Value[float64]
	usual          runningMedian
}

// stride is one move of the counters.
type stride struct {
	took  time.Duration
	steps int
}

func (s stride) secondsPerStep() float64 { return s.took.Seconds() / float64(s.steps) }

// interrupt says that the next counters may have been printed at any time since the last.
func (p *pace) interrupt() {
	p.last = opt.Value[sample.Progress]{}
	p.lastIsTimed = false
}

func (p *pace) add(now sample.Progress) {
	before, seen := p.last.Get()
	moved := now.Epoch != before.Epoch || now.Step != before.Step
	if seen && !moved && now.SecondsPerStep == before.SecondsPerStep {
		return
	}
	p.last = opt.Of(now)
	if moved {
		next := stride{now.At.Sub(before.At), stepsBetween(before, now)}
		if p.lastIsTimed && next.took > 0 && next.steps > 0 {
			p.keep(next)
		}
		p.lastIsTimed = seen
	}
	p.secondsPerStep = now.SecondsPerStep
	if !p.secondsPerStep.Known() {
		p.secondsPerStep = p.measured()
	}
	if seconds, known := p.secondsPerStep.Get(); known {
		p.usual.add(seconds)
	}
}

// stepsBetween is 0 or less where that cannot be told.
func stepsBetween(before, now sample.Progress) int {
	if !before.Step.Known() || !now.Step.Known() {
		return 0
	}
	steps := now.Step.Or(0) - before.Step.Or(0)
	epochs := now.Epoch.Or(0) - before.Epoch.Or(0)
	switch {
	case epochs == 0 || now.StepsAreOfRun:
		return steps
	case epochs > 0 && before.Steps.Known():
		return steps + epochs*before.Steps.Or(0)
	}
	return 0
}

func (p *pace) keep(next stride) {
	p.strides = append(p.strides, next)
	var span time.Duration
	count := 0
	for count < min(len(p.strides), maxStrides) && (count < minStrides || span < paceWindow) {
		count++
		span += p.strides[len(p.strides)-count].took
	}
	p.strides = slices.Delete(p.strides, 0, len(p.strides)-count)
}

// measured sums the strides, since each alone is off by up to the time between two looks.
func (p *pace) measured() opt.Value[float64] {
	const enoughAlone = 10 * time.Second
	if len(p.strides) == 0 || len(p.strides) == 1 && p.strides[0].took < enoughAlone {
		return opt.Value[float64]{}
	}
	rates := make([]float64, 0, maxStrides)
	for _, s := range p.strides {
		rates = append(rates, s.secondsPerStep())
	}
	slowest := pauseFactor * list.LowerMedian(rates)
	var total stride
	for _, s := range p.strides {
		if s.secondsPerStep() <= slowest {
			total.took += s.took
			total.steps += s.steps
		}
	}
	return opt.If(total.secondsPerStep(), total.steps > 0)
}

// runningMedian is that of an even spread of all the values that it was given, in bounded memory.
type runningMedian struct {
	median opt.Value[float64]
	kept   []float64
	// skips is how many values go by for each that is kept, and skipped how many have.
	skips, skipped int
}

func (m *runningMedian) add(value float64) {
	const maxKept = 128
	if m.skipped < m.skips {
		m.skipped++
		return
	}
	m.skipped = 0
	m.kept = append(m.kept, value)
	m.median = opt.Of(list.LowerMedian(m.kept))
	if len(m.kept) < maxKept {
		return
	}
	for i := range maxKept / 2 {
		m.kept[i] = m.kept[2*i]
	}
	m.kept = m.kept[:maxKept/2]
	m.skips = 2*m.skips + 1
}
