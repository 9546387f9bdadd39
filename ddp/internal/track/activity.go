package track

import (
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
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
	d := j.draws[c]
	if d == nil {
		d = &draw{}
		j.draws[c] = d
	}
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
	case util >= threshold.SpinPercent && float64(milliW) < j.spinsBelowMilliW(c, d):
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

// spinsBelowMilliW lets a like card's idle power stand in for its own, and the cap for a working power that has not
// been seen, but only if it has a peer to wait for. With neither, nothing counts as spinning.
func (j *job) spinsBelowMilliW(c *card, d *draw) float64 {
	var working float64
	switch {
	case d.workingLooks >= threshold.WorkingMinLooks:
		working = d.workingMilliW
	case j.WorldSize.Or(len(j.ranks)) > 1:
		working = float64(c.PowerCapMilliW.Or(0))
	}
	return threshold.SpinsBelowMilliW(d.idleMilliW.Or(j.idleMilliWByModel[c.Name]), working)
}
