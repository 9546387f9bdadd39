package history

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// setGPUExtremes gives the two Samples that stand for a window each figure's least and most, in the order that those came.
func setGPUExtremes(first, second *sample.Sample, window []sample.Sample) {
	for i := range first.GPUs {
		a, b := &first.GPUs[i], &second.GPUs[i]
		for _, f := range figure.All(figure.OfGPU) {
			early, late := extremes(window, func(s *sample.Sample) opt.Value[int64] { return f.ThinningKey(&s.GPUs[i]) })
			f.InGPU(a).Set(f.InGPU(&early.GPUs[i]).Get())
			f.InGPU(b).Set(f.InGPU(&late.GPUs[i]).Get())
		}
		for row := range a.Rows {
			early, late := extremes(window, func(s *sample.Sample) opt.Value[int64] { return s.GPUs[i].Rows[row].Bytes })
			a.Rows[row].Bytes = early.GPUs[i].Rows[row].Bytes
			b.Rows[row].Bytes = late.GPUs[i].Rows[row].Bytes
		}
	}
}

// setHostExtremes does the same for the host's load and its RAM.
func setHostExtremes(first, second *sample.Sample, window []sample.Sample) {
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

// extremePools gives each holder's least and most in a window, the earlier first.
func extremePools(window []sample.Sample, poolsOf func(*sample.Sample) sample.Pools) (first, second sample.Pools) {
	for _, pool := range poolsOf(&window[len(window)-1]) {
		for _, pid := range pool.PIDs {
			early, late := extremes(window, func(s *sample.Sample) opt.Value[int64] {
				quota, known := poolsOf(s).Of(pid)
				return opt.If(quota.UsedBytes, known)
			})
			quota, _ := poolsOf(early).Of(pid)
			first = first.With(pid, quota)
			quota, _ = poolsOf(late).Of(pid)
			second = second.With(pid, quota)
		}
	}
	return first, second
}
