package track

import (
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// draw is the power that one card has been seen to take for a job.
type draw struct {
	idleMilliW    opt.Value[int] // the least
	idleLooks     int            // in a row
	workingMilliW float64        // a moving mean
	workingLooks  int
}

// activityOf says what one of the job's GPUs does, and learns what it draws. A rank that waits in NCCL reads
// 100%, but draws little more than when it idles.
func (j *job) activityOf(c *card) state.Activity {
	if j.draws[c] == nil {
		j.draws[c] = &draw{}
	}
	d := j.draws[c]
	util, utilKnown := c.UtilPercent.Get()
	if utilKnown && util <= threshold.IdlePercent {
		d.learnIdle(c.PowerMilliW)
		if milliW, known := d.idleMilliW.Get(); known {
			j.idleMilliWByModel[c.Name] = milliW
		}
		return state.Idling
	}
	d.idleLooks = 0
	milliW, powerKnown := c.PowerMilliW.Get()
	switch {
	case !powerKnown:
	case util >= threshold.SpinPercent && float64(milliW) < j.spinsBelowMilliW(c):
		return state.Spinning
	case util >= threshold.WorkingPercent:
		d.learnWorking(milliW)
	}
	return state.Computing
}

func (d *draw) learnIdle(power opt.Value[int]) {
	const settledAfter = 3 // the power reading lags behind the load
	d.idleLooks++
	if milliW, known := power.Get(); known && d.idleLooks >= settledAfter {
		d.idleMilliW = opt.Of(min(milliW, d.idleMilliW.Or(milliW)))
	}
}

func (d *draw) learnWorking(milliW int) {
	const meanOf = 60
	d.workingLooks++
	d.workingMilliW += (float64(milliW) - d.workingMilliW) / float64(min(d.workingLooks, meanOf))
}

// spinsBelowMilliW is a third of the way from the card's idle to its working power. A like card's idle power stands
// in for its own, and the cap for a working power that has not been seen, but only if it has a peer to wait for.
// With neither, nothing counts as spinning.
func (j *job) spinsBelowMilliW(c *card) float64 {
	d := j.draws[c]
	var working float64
	switch {
	case d.workingLooks >= threshold.WorkingMinLooks:
		working = d.workingMilliW
	case j.WorldSize.Or(len(j.ranks)) > 1:
		working = float64(c.PowerCapMilliW.Or(0))
	}
	seenIdle := d.idleMilliW.Or(j.idleMilliWByModel[c.Name])
	idle := min(float64(max(seenIdle, threshold.AssumedIdleMilliW)), working/2)
	return idle + threshold.SpinPowerShare*(working-idle)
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
	r.HostRAMBytes = r.hostRAMBytes()
	r.BusyOnHost = use.busy
	r.Suspended = total.Suspended
}

// hostRAMBytes is unknown unless it is known of every worker, since a part of them would pass for the whole.
func (r *rank) hostRAMBytes() opt.Value[int64] {
	usage := r.host.usage(r.Program.PID)
	if len(r.process.Workers) == 0 && usage.RSSBytes > 0 { // it has nobody to count a page twice with
		return opt.Of(usage.OwnBytes.Or(usage.RSSBytes))
	}
	sum, known := usage.OwnBytes.Get()
	for _, worker := range r.process.Workers {
		own := r.host.usage(worker.PID).OwnBytes
		sum += own.Or(0)
		known = known && own.Known()
	}
	return opt.If(sum, known)
}

func (r *rank) totalUsage() sample.Usage {
	total := r.host.usage(r.Program.PID)
	for _, worker := range r.process.Workers {
		usage := r.host.usage(worker.PID)
		total.CPUMillis += usage.CPUMillis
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
