package track

import (
	"maps"
	"math"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// hostUseWindow is long enough for CPU time, which comes in ticks of 10 ms, to give a steady rate.
	hostUseWindow = 5 * time.Second
	// A worker is read only every 5 or 6 s, so its CPU time must stand still for longer before that means rest.
	workerRestsAfter = 7 * time.Second
	// ramHeldFor is how long a reading of RAM stands in for the next, once its workers have been replaced.
	ramHeldFor = 10 * time.Minute
)

// hostUse follows what a rank and its workers take from the host.
type hostUse struct {
	own          ownUse
	workers      workersCPU
	workerLimits workerLimits
	ram          hostRAM
	// busy outlasts a gap, so that a rank at work does not pass for stalled until its rates are known again.
	busy bool
}

// family is a rank's process and its workers, as the latest Sample has them. It holds good until the next is found.
type family struct {
	own     *sample.Process
	workers []worker
}

type worker struct {
	*group.Process
	latest *sample.Process
	// cpuPercent is set by measureHostUse.
	cpuPercent float64
}

func (r *rank) findFamily() family {
	h := r.host
	h.workers = h.workers[:0]
	for _, p := range r.process.Workers {
		h.workers = append(h.workers, worker{Process: p, latest: h.process(p.PID)})
	}
	return family{h.process(r.Program.PID), h.workers}
}

func (r *rank) measureHostUse(at state.Moment, f family) {
	use := &r.hostUse
	if at.Gap {
		use.own = ownUse{}
		use.workers = workersCPU{}
	}
	usage := f.own.Usage
	use.own.advance(at, usage)
	workersPercent := use.workers.advance(at, f.workers)
	if ownPercent, known := use.own.cpuPercent.Get(); known {
		r.CPUPercent = opt.Of(ownPercent + workersPercent)
		use.busy = use.own.doesIO || ownPercent+workersPercent >= threshold.BusyCPUPercent
	}
	r.BusyOnHost = use.busy
	r.HostRAMBytes = use.ram.advance(at, usage, f.workers)
	r.Suspended = use.own.usage.Or(usage).Suspended
}

func percentOfCore(cpuMillis int64, span time.Duration) float64 {
	return float64(100*max(cpuMillis, 0)) / float64(span.Milliseconds())
}

// ownUse follows the rank's own process, which is read on every look.
type ownUse struct {
	since      time.Duration
	usage      opt.Value[sample.Usage] // at since
	cpuPercent opt.Value[int]
	doesIO     bool
}

func (u *ownUse) advance(at state.Moment, usage sample.Usage) {
	if before, known := u.usage.Get(); known {
		span := at.Elapsed - u.since
		if span < hostUseWindow {
			return
		}
		ioBytes := usage.IOBytes.Or(0) - before.IOBytes.Or(usage.IOBytes.Or(0))
		u.cpuPercent = opt.Of(int(math.Round(percentOfCore(usage.CPUMillis-before.CPUMillis, span))))
		u.doesIO = float64(ioBytes) >= threshold.BusyIOBytesPerSecond*span.Seconds()
	}
	u.since = at.Elapsed
	u.usage = opt.Of(usage)
}

// workersCPU keeps a rate for each worker, since a sum of their CPU times leaps when one comes or goes.
type workersCPU struct {
	meters      map[sample.ProcessID]*cpuMeter
	meanPercent float64 // of the latest workers that there were
}

// advance returns the workers' CPU together.
func (w *workersCPU) advance(at state.Moment, workers []worker) int {
	if w.meters == nil {
		w.meters = map[sample.ProcessID]*cpuMeter{}
	}
	sum := 0.0
	for i, worker := range workers {
		cpuMillis := worker.latest.Usage.CPUMillis
		meter := w.meters[worker.ProcessID]
		if meter == nil {
			meter = &cpuMeter{since: at.Elapsed, sinceMillis: cpuMillis, latestMillis: cpuMillis}
			meter.percent = w.firstPercent(cpuMillis, at.Now.Sub(worker.Started))
			w.meters[worker.ProcessID] = meter
		}
		meter.advance(at.Elapsed, cpuMillis)
		workers[i].cpuPercent = meter.percent
		sum += meter.percent
	}
	if len(workers) > 0 {
		w.meanPercent = sum / float64(len(workers))
	}
	if len(w.meters) > len(workers) {
		maps.DeleteFunc(w.meters, func(_ sample.ProcessID, meter *cpuMeter) bool { return meter.seen != at.Elapsed })
	}
	return int(math.Round(sum))
}

// firstPercent is the rate of a worker that has been read once.
func (w *workersCPU) firstPercent(cpuMillis int64, age time.Duration) float64 {
	const minAge, maxAge = 2 * time.Second, 30 * time.Second // its start is known only to a second
	if age < minAge || age > maxAge {
		return w.meanPercent
	}
	return percentOfCore(cpuMillis, age)
}

// cpuMeter measures from one change in a process's CPU time to another, since only a change shows that it was read.
type cpuMeter struct {
	since, seen               time.Duration
	sinceMillis, latestMillis int64
	percent                   float64 // not rounded, since dozens may share one core
}

func (m *cpuMeter) advance(elapsed time.Duration, cpuMillis int64) {
	const jitter = time.Second / 2
	span := elapsed - m.since
	switch {
	case cpuMillis != m.latestMillis && span >= hostUseWindow-jitter:
		m.percent = percentOfCore(cpuMillis-m.sinceMillis, span)
		m.since = elapsed
		m.sinceMillis = cpuMillis
	case span >= workerRestsAfter:
		m.percent = percentOfCore(cpuMillis-m.sinceMillis, span)
		m.since = elapsed - hostUseWindow // when it may last have been read
		m.sinceMillis = cpuMillis
	}
	m.seen = elapsed
	m.latestMillis = cpuMillis
}

// hostRAM is the last whole reading of a rank and its workers. Readings are rare, so the rank's own resident memory
// carries the figure between them: what it takes after a fork is shared with no worker.
type hostRAM struct {
	sumBytes opt.Value[int64]
	// ownBytes and rssBytes are the rank's, when the reading came.
	ownBytes, rssBytes int64
	// heldSince is the last time that the reading was of the present workers.
	heldSince time.Duration
}

func (m *hostRAM) advance(at state.Moment, usage sample.Usage, workers []worker) opt.Value[int64] {
	sum, isWhole := usage.OwnBytes.Get()
	for _, worker := range workers {
		bytes, known := worker.latest.Usage.OwnBytes.Get()
		sum += bytes
		isWhole = isWhole && known // a part of them would pass for the whole
	}
	if isWhole && m.sumBytes != opt.Of(sum) {
		*m = hostRAM{sumBytes: opt.Of(sum), ownBytes: usage.OwnBytes.Or(0), rssBytes: usage.RSSBytes}
	}
	if isWhole {
		m.heldSince = at.Elapsed
	}
	if bytes, known := m.sumBytes.Get(); known && at.Elapsed-m.heldSince <= ramHeldFor {
		return opt.Of(bytes + max(usage.RSSBytes-m.rssBytes, -m.ownBytes))
	}
	return opt.If(usage.RSSBytes, len(workers) == 0 && usage.RSSBytes > 0) // it has nobody to count a page twice with
}
