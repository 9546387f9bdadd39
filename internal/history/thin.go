package history

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	thinWindow = 30 * time.Second
	// firstWindow follows a Sample that was kept whole. A reader counts a step that is much longer than the
	// ones before it as 10 s at most, so the steps must lengthen gradually or watched time would be lost.
	firstWindow = 20 * time.Second
	// A rise in memory is a jump once it has been seen often enough for a minute, so windows are short after one.
	riseWindow     = 10 * time.Second
	riseWindowsFor = 70 * time.Second
	// maxWindowSamples bounds memory where Samples are dense, or their clock stands still.
	maxWindowSamples = 300
)

// thinner keeps two Samples of each window, which between them hold every figure's least and most, in the
// order that those came. The Samples on both sides of an event or an edge are kept as they are, since
// findings depend on just how long things lasted.
type thinner struct {
	keep func(sample.Sample)
	// recent are those since the last event in which an edge may yet be found.
	recent []candidate
	window []sample.Sample
	// windowEnd is when the window is full.
	windowEnd time.Time
	roseAt    time.Time
	// windowLeadsUp is true if one of the window's Samples does.
	windowLeadsUp bool
	// changedAt is the time of the latest event or rise.
	changedAt time.Time
}

func (t *thinner) add(s sample.Sample) {
	if len(t.recent) > 0 && isEvent(t.recent[len(t.recent)-1].Sample, s) {
		t.flush()
		t.changedAt = s.Time
	}
	t.recent = append(t.recent, candidate{Sample: s, levels: levelsOf(s), whole: len(t.recent) == 0})
	markEdges(t.recent)
	t.markForStacks()
	if len(t.recent) > maxRun {
		t.pass(t.recent[0])
		t.recent = slices.Delete(t.recent, 0, 1)
	}
}

// markForStacks keeps what it takes to name the line at which memory appeared: the reads that led up to it, and
// the Samples around it.
func (t *thinner) markForStacks() {
	last := len(t.recent) - 1
	c := &t.recent[last]
	if last == 0 || len(c.Stacks) == 0 {
		return
	}
	before := &t.recent[last-1]
	if c.rose {
		t.changedAt = c.Time
		before.whole = true
		for i := range t.recent {
			t.recent[i].leadsUp = true
		}
	}
	c.whole = c.whole || before.Time.Sub(t.changedAt) < followUp
}

// flush passes on all that waits.
func (t *thinner) flush() {
	for i, c := range t.recent {
		c.whole = c.whole || i == len(t.recent)-1
		c.leadsUp = true
		t.pass(c)
	}
	t.recent = t.recent[:0]
}

func (t *thinner) pass(c candidate) {
	if c.whole {
		t.closeWindow()
		t.keep(c.Sample)
		if c.rose {
			t.roseAt = c.Time
		}
		t.windowEnd = c.Time.Add(t.windowAt(c.Time, firstWindow))
		return
	}
	if c.Time.After(t.windowEnd) || len(t.window) == maxWindowSamples {
		t.closeWindow()
		t.windowEnd = c.Time.Add(t.windowAt(c.Time, thinWindow) - time.Second)
	}
	t.window = append(t.window, c.Sample)
	t.windowLeadsUp = t.windowLeadsUp || c.leadsUp
}

func (t *thinner) windowAt(now time.Time, usual time.Duration) time.Duration {
	if now.Sub(t.roseAt) < riseWindowsFor {
		return riseWindow
	}
	return usual
}

func (t *thinner) closeWindow() {
	switch {
	case mayBeSlow(t.window):
		for part := range slices.Chunk(t.window, (len(t.window)+slowParts-1)/slowParts) {
			t.keepTwo(part, everyRead)
		}
	case t.windowLeadsUp:
		t.keepTwo(t.window, everyRead)
	default:
		t.keepTwo(t.window, lastReads)
	}
	t.window = nil
	t.windowLeadsUp = false
}

func (t *thinner) keepTwo(window []sample.Sample, readsOf func([]sample.Sample) []sample.StackRead) {
	if len(window) <= 2 {
		for _, s := range window {
			t.keep(s)
		}
		return
	}
	firstHalf, secondHalf := window[:len(window)/2], window[len(window)/2:]
	first, second := summaryOf(firstHalf), summaryOf(secondHalf)
	first.Stacks = readsOf(firstHalf)
	second.Stacks = readsOf(secondHalf)
	setGPUExtremes(&first, &second, window)
	setHostExtremes(&first, &second, window)
	t.keep(first)
	t.keep(second)
}

func withOwnGPUs(s sample.Sample) sample.Sample {
	s.GPUs = slices.Clone(s.GPUs)
	for i := range s.GPUs {
		s.GPUs[i].Rows = slices.Clone(s.GPUs[i].Rows)
	}
	return s
}
