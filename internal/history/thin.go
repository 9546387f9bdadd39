package history

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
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
	if len(t.recent) > longestRun {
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

// isEvent reports whether anything changed but the figures and the step.
func isEvent(before, after sample.Sample) bool {
	const trouble = sample.HardwareSlowdown | sample.SoftwareThermal | sample.HardwareThermal | sample.PowerBrake
	sameFullness := func(a, b sample.Memory) bool {
		return a.HasLessFree(state.HeadroomShare) == b.HasLessFree(state.HeadroomShare)
	}
	sameInstance := func(a, b sample.Instance) bool { return a.ID == b.ID && sameFullness(a.Memory, b.Memory) }
	sameProcess := func(a, b sample.Process) bool {
		return a.Program == b.Program && a.Parent == b.Parent && a.Usage.Suspended == b.Usage.Suspended
	}
	sameRow := func(a, b sample.Row) bool {
		return a.PID == b.PID && a.Owner == b.Owner && a.Dead == b.Dead && a.Bytes.Known() == b.Bytes.Known()
	}
	sameGPU := func(a, b sample.GPU) bool {
		return a.Err == b.Err && a.UncorrectedECC == b.UncorrectedECC && slices.Equal(a.Xids, b.Xids) &&
			a.ClockReasons&trouble == b.ClockReasons&trouble && a.RowsUnavailable == b.RowsUnavailable &&
			a.PowerCapMilliW == b.PowerCapMilliW && a.NVLinks == b.NVLinks &&
			a.UsedBytes.Known() == b.UsedBytes.Known() && sameFullness(a.Memory, b.Memory) &&
			slices.EqualFunc(a.Instances, b.Instances, sameInstance) && slices.EqualFunc(a.Rows, b.Rows, sameRow)
	}
	sameOutput := func(a, b sample.Output) bool {
		x, printedX := a.Progress.Get()
		y, printedY := b.Progress.Get()
		return a.Source == b.Source && slices.Equal(a.PIDs, b.PIDs) && printedX == printedY && x.Epoch == y.Epoch
	}
	step := after.Time.Sub(before.Time)
	return step < 0 || step > thinWindow || len(after.Exits) > 0 || before.Err != after.Err || before.Host != after.Host ||
		!slices.EqualFunc(before.Processes, after.Processes, sameProcess) || !slices.EqualFunc(before.GPUs, after.GPUs, sameGPU) ||
		!slices.EqualFunc(before.Outputs, after.Outputs, sameOutput) || !samePoolsAreFull(&before, &after)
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
	first := withOwnGPUs(window[len(window)/2-1])
	second := withOwnGPUs(window[len(window)-1])
	first.Stacks = readsOf(window[:len(window)/2])
	second.Stacks = readsOf(window[len(window)/2:])
	for i := range first.GPUs {
		a, b := &first.GPUs[i], &second.GPUs[i]
		for _, f := range figure.All(figure.OfGPU) {
			early, late := extremes(window, func(s *sample.Sample) opt.Value[int64] { return f.ThinningKey(&s.GPUs[i]) })
			f.InGPU(a).Set(f.InGPU(&early.GPUs[i]).Get())
			f.InGPU(b).Set(f.InGPU(&late.GPUs[i]).Get())
		}
		a.MeanUtilPercent = meanUtilPercent(window[:len(window)/2], i)
		a.MeanPowerMilliW = meanPowerMilliW(window[:len(window)/2], i)
		b.MeanUtilPercent = meanUtilPercent(window[len(window)/2:], i)
		b.MeanPowerMilliW = meanPowerMilliW(window[len(window)/2:], i)
		a.MeanSMClockMHz = meanBusyClockMHz(window[:len(window)/2], i)
		b.MeanSMClockMHz = meanBusyClockMHz(window[len(window)/2:], i)
		for row := range a.Rows {
			early, late := extremes(window, func(s *sample.Sample) opt.Value[int64] { return s.GPUs[i].Rows[row].Bytes })
			a.Rows[row].Bytes = early.GPUs[i].Rows[row].Bytes
			b.Rows[row].Bytes = late.GPUs[i].Rows[row].Bytes
		}
	}
	for _, f := range figure.All(figure.OfHost) {
		early, late := extremes(window, func(s *sample.Sample) opt.Value[int64] { return f.InHost(&s.Load).Get() })
		f.InHost(&first.Load).Set(f.InHost(&early.Load).Get())
		f.InHost(&second.Load).Set(f.InHost(&late.Load).Get())
	}
	early, late := extremes(window, totalRAMBytes)
	first.Processes = withRAMOf(first.Processes, early.Processes)
	second.Processes = withRAMOf(second.Processes, late.Processes)
	first.Cgroups, second.Cgroups = extremePools(window, func(s *sample.Sample) sample.Pools { return s.Cgroups })
	first.SharedMemory, second.SharedMemory = extremePools(window, func(s *sample.Sample) sample.Pools { return s.SharedMemory })
	t.keep(first)
	t.keep(second)
}

// totalRAMBytes only picks the Samples to keep RAM from. A rank's figure follows both of these.
func totalRAMBytes(s *sample.Sample) opt.Value[int64] {
	var total int64
	for _, p := range s.Processes {
		total += p.Usage.RSSBytes + p.Usage.OwnBytes.Or(0)
	}
	return opt.Of(total)
}

// withRAMOf takes every process's RAM from one moment, so that their shares of a page still add up.
func withRAMOf(processes, source []sample.Process) []sample.Process {
	processes = slices.Clone(processes)
	for i := range processes {
		processes[i].Usage.RSSBytes = source[i].Usage.RSSBytes
		processes[i].Usage.OwnBytes = source[i].Usage.OwnBytes
	}
	return processes
}

// extremes returns the Samples in which a figure is least and most, the earlier first. Those in which it is
// unknown count only if it is unknown in all.
func extremes(window []sample.Sample, valueOf func(*sample.Sample) opt.Value[int64]) (early, late *sample.Sample) {
	least, most := 0, 0
	for i := range window {
		value, known := valueOf(&window[i]).Get()
		if known && value <= valueOf(&window[least]).Or(value) {
			least = i
		}
		if known && value >= valueOf(&window[most]).Or(value) {
			most = i
		}
	}
	return &window[min(least, most)], &window[max(least, most)]
}

func withOwnGPUs(s sample.Sample) sample.Sample {
	s.GPUs = slices.Clone(s.GPUs)
	for i := range s.GPUs {
		s.GPUs[i].Rows = slices.Clone(s.GPUs[i].Rows)
	}
	return s
}
