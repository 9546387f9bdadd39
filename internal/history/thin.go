package history

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const thinWindow = 30 * time.Second

// thinner keeps two Samples of each window, which between them hold every figure's least and most, in the
// order that those came. A Sample in which anything else changed is an event, and is kept as it is.
type thinner struct {
	keep   func(sample.Sample)
	last   *sample.Sample
	window []sample.Sample
}

func (t *thinner) add(s sample.Sample) {
	if t.last == nil || isEvent(*t.last, s) {
		t.flush()
		t.keep(s)
	} else {
		t.window = append(t.window, s)
		if s.Time.Sub(t.window[0].Time) >= thinWindow-time.Second {
			t.flush()
		}
	}
	t.last = &s
}

func isEvent(before, after sample.Sample) bool {
	const trouble = sample.HardwareSlowdown | sample.SoftwareThermal | sample.HardwareThermal | sample.PowerBrake
	sameProcess := func(a, b sample.Process) bool { return a.Program == b.Program && a.Parent == b.Parent }
	sameRow := func(a, b sample.Row) bool {
		return a.PID == b.PID && a.Owner == b.Owner && a.Bytes.Known() == b.Bytes.Known()
	}
	sameGPU := func(a, b sample.GPU) bool {
		return a.Err == b.Err && a.UncorrectedECC == b.UncorrectedECC && len(a.Xids) == len(b.Xids) &&
			a.ClockReasons&trouble == b.ClockReasons&trouble &&
			a.UsedBytes.Known() == b.UsedBytes.Known() && slices.EqualFunc(a.Rows, b.Rows, sameRow)
	}
	step := after.Time.Sub(before.Time)
	return step < 0 || step > thinWindow || len(after.Exits) > 0 || before.Err != after.Err || before.Host != after.Host ||
		!slices.EqualFunc(before.Processes, after.Processes, sameProcess) || !slices.EqualFunc(before.GPUs, after.GPUs, sameGPU)
}

func (t *thinner) flush() {
	window := t.window
	t.window = nil
	if len(window) <= 2 {
		for _, s := range window {
			t.keep(s)
		}
		return
	}
	first := withOwnGPUs(window[len(window)/2-1])
	second := withOwnGPUs(window[len(window)-1])
	for i := range first.GPUs {
		a, b := &first.GPUs[i], &second.GPUs[i]
		for _, f := range figure.All(figure.OfGPU) {
			early, late := extremes(window, func(s *sample.Sample) int64 { return f.ThinningKey(&s.GPUs[i]) })
			f.InGPU(a).Set(f.InGPU(&early.GPUs[i]).Get())
			f.InGPU(b).Set(f.InGPU(&late.GPUs[i]).Get())
		}
		for row := range a.Rows {
			early, late := extremes(window, func(s *sample.Sample) int64 { return s.GPUs[i].Rows[row].Bytes.Or(0) })
			a.Rows[row].Bytes = early.GPUs[i].Rows[row].Bytes
			b.Rows[row].Bytes = late.GPUs[i].Rows[row].Bytes
		}
	}
	for _, f := range figure.All(figure.OfHost) {
		early, late := extremes(window, func(s *sample.Sample) int64 { return f.InHost(&s.Load).Get().Or(0) })
		f.InHost(&first.Load).Set(f.InHost(&early.Load).Get())
		f.InHost(&second.Load).Set(f.InHost(&late.Load).Get())
	}
	t.keep(first)
	t.keep(second)
}

// extremes returns the Samples in which a figure is least and most, the earlier first.
func extremes(window []sample.Sample, valueOf func(*sample.Sample) int64) (early, late *sample.Sample) {
	least, most := 0, 0
	for i := range window {
		value := valueOf(&window[i])
		if value <= valueOf(&window[least]) {
			least = i
		}
		if value >= valueOf(&window[most]) {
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
