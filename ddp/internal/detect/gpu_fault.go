package detect

import (
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// gpuFault finds a card that is lost, damaged or slowed. It clears slowly. It raises at once all but a slowdown,
// which must last, unless a first look gives its cause.
type gpuFault struct {
	faults latch[string, fault]
	// The watched times at which the present run of slowed looks began, and was last seen.
	slowedSince opt.Value[time.Duration]
	slowedAt    time.Duration
	// glimpsed is true while a slowdown rests on the first look, and has yet to last.
	glimpsed bool
}

type fault struct {
	severity     state.Severity
	what, advice string
}

func newGPUFault() Detector[state.GPU] { return &gpuFault{} }

const stopFirst = "Stop ddptop first: a GPU cannot be reset while any program has it open."

// xidFault is the worst that a card's Xids call for. Those that cost a program at most are no fault of the GPU.
func xidFault(all []int) (fault, bool) {
	xids := list.Filter(all, func(xid int) bool { return classOfXid(xid) > xidRestartProgram })
	if len(xids) == 0 {
		return fault{}, false
	}
	what := "reported " + humanize.Numbered("Xid", xids)
	const lookUp = "dmesg has the driver's message: look it up in NVIDIA's Xid catalogue."
	switch slices.Max(list.Map(xids, classOfXid)) {
	case xidReboot:
		return fault{state.Critical, what, "dmesg has the driver's message. The node needs a reboot."}, true
	case xidResetGPU:
		return fault{state.Critical, what, "dmesg has the driver's message. The GPU needs a reset before it is used again. " + stopFirst}, true
	case xidMostlyHarmless:
		return fault{state.Info, what, lookUp}, true
	default:
		return fault{state.Warning, what, lookUp}, true
	}
}

func slowdownFault(reasons sample.ClockReasons) (fault, bool) {
	switch {
	case reasons&(sample.SoftwareThermal|sample.HardwareThermal) != 0:
		return fault{state.Warning, "is slowed by heat", "Every rank waits for the slowest: check fans and airflow, or lower the power cap."}, true
	case reasons&(sample.PowerBrake|sample.HardwareSlowdown) != 0:
		return fault{state.Warning, "is slowed by its power brake or hardware protection",
			"Every rank waits for the slowest: check the power supply, its cables and the cooling."}, true
	}
	return fault{}, false
}

// slowdownLasts notes a look, and reports whether it shows a slowdown that has lasted. A sound card gives such
// a reason for a moment when its clock changes.
func (d *gpuFault) slowdownLasts(at state.Moment, slowed bool) bool {
	if at.Gap || !slowed && at.Watched-d.slowedAt >= threshold.SlowdownLapses {
		d.slowedSince = opt.Value[time.Duration]{}
	}
	if !slowed {
		return false
	}
	since := d.slowedSince.Or(at.Watched)
	d.slowedSince = opt.Of(since)
	d.slowedAt = at.Watched
	return at.Watched-since >= threshold.SlowdownSettles || d.faults.stands("slow")
}

func (d *gpuFault) Detect(g *state.GPU, look *Look) []state.Finding {
	if g.Err != "" {
		d.faults.raise(look.Moment, "lost", fault{state.Critical, "cannot be read (" + g.Err + ")",
			"Look for an Xid in dmesg, and check power and cooling. A GPU that has fallen off the bus needs a reset or a reboot. " + stopFirst})
	}
	if errors := g.UncorrectedECC.Or(0); errors > 0 {
		d.faults.raise(look.Moment, "ecc", fault{state.Critical, "has " + humanize.Count(errors, "uncorrected ECC error"),
			"Results from this GPU may be wrong: restart from a checkpoint on another, and have it reset. " + stopFirst})
	}
	if f, found := xidFault(g.Xids); found {
		d.faults.raise(look.Moment, "xid", f)
	}
	slowdown, slowed := slowdownFault(g.ClockReasons)
	lasts := d.slowdownLasts(look.Moment, slowed)
	if lasts {
		d.faults.raise(look.Moment, "slow", slowdown)
	}
	faults := d.faults.settle(look.Moment, threshold.FaultClears)
	const knownCauses = sample.SoftwareThermal | sample.HardwareThermal | sample.PowerBrake // no change of clock gives these
	d.glimpsed = (look.First || d.glimpsed) && !lasts && g.ClockReasons&knownCauses != 0
	if d.glimpsed {
		faults = append(faults, slowdown)
	}
	if len(faults) == 0 {
		return nil
	}
	name := look.slotName(state.Slot{Host: g.Host, GPU: g.Index})
	return []state.Finding{{
		Key:         strconv.Itoa(g.Index),
		Severity:    slices.Max(list.Map(faults, func(f fault) state.Severity { return f.severity })),
		Summary:     name + " " + humanize.List(list.Map(faults, func(f fault) string { return f.what })) + ".",
		Advice:      list.Map(faults, func(f fault) string { return f.advice }),
		Where:       []state.Place{{Host: g.Host, GPU: opt.Of(g.Index), Note: "FAULT GPU " + faults[0].what}},
		Provisional: d.glimpsed && len(faults) == 1,
		HeardOnce:   d.faults.stands("xid"),
	}}
}

// Upholds an Xid, of which the driver tells only those who listen at the time, and a slowing that goes on.
func (*gpuFault) Upholds(f *prior.Finding, g *state.GPU) Support {
	if f.HeardOnce {
		return Prevails.when(g.Err == "")
	}
	_, slowed := slowdownFault(g.ClockReasons)
	return StandsIn.when(f.Severity == state.Warning && slowed)
}
