package track

import (
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// activityOf says what one of the job's GPUs does, and learns what it draws at work. A rank that waits in NCCL
// reads 100%, but at a small share of the card's cap or of that draw.
func (j *job) activityOf(c *card) state.Activity {
	const smoothing = 0.05
	util, utilKnown := c.UtilPercent.Get()
	if utilKnown && util <= threshold.IdlePercent {
		return state.Idling
	}
	milliW, powerKnown := c.PowerMilliW.Get()
	if !powerKnown {
		return state.Computing
	}
	working := j.workingMilliW[c]
	usual := max(working, float64(c.PowerCapMilliW.Or(0)))
	if util >= threshold.SpinPercent && float64(milliW) < threshold.SpinPowerShare*usual {
		return state.Spinning
	}
	j.workingMilliW[c] = working + smoothing*(float64(milliW)-working)
	return state.Computing
}

// hostUseWindow is long enough for CPU time, which comes in ticks of 10 ms, to give a steady rate.
const hostUseWindow = 5 * time.Second

// hostUse follows what a rank and its workers take from the host.
type hostUse struct {
	since      time.Duration
	total      opt.Value[sample.Usage] // at since
	cpuPercent opt.Value[int]
	busy       bool
}

func (r *rank) measureHostUse(at state.Moment) {
	if r.Program == nil {
		return
	}
	use := &r.hostUse
	if !use.total.Known() || at.Gap || at.Watched-use.since >= hostUseWindow {
		use.advance(at, r.totalUsage())
	}
	total, _ := use.total.Get()
	r.CPUPercent = use.cpuPercent
	r.RSSBytes = opt.Of(total.RSSBytes)
	r.BusyOnHost = use.busy
	r.Suspended = total.Suspended
}

func (r *rank) totalUsage() sample.Usage {
	total := r.host.usage(r.Program.PID)
	for _, worker := range r.process.Workers {
		usage := r.host.usage(worker.PID)
		total.CPUMillis += usage.CPUMillis
		total.RSSBytes += usage.RSSBytes
	}
	return total
}

func (u *hostUse) advance(at state.Moment, total sample.Usage) {
	before, known := u.total.Get()
	elapsed := at.Watched - u.since
	workerEnded := total.CPUMillis < before.CPUMillis
	if known && !at.Gap && !workerEnded {
		cpuPercent := int(100 * (total.CPUMillis - before.CPUMillis) / elapsed.Milliseconds())
		ioBytes := total.IOBytes.Or(0) - before.IOBytes.Or(total.IOBytes.Or(0))
		u.cpuPercent = opt.Of(cpuPercent)
		u.busy = cpuPercent >= threshold.BusyCPUPercent || float64(ioBytes) >= threshold.BusyIOBytesPerSecond*elapsed.Seconds()
	}
	u.since = at.Watched
	u.total = opt.Of(total)
}
