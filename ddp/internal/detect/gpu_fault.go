package detect

import (
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// gpuFault finds a card that is lost, damaged or slowed. It raises at once, and clears slowly.
type gpuFault struct {
	faults latch[string, fault]
}

type fault struct {
	severity     state.Severity
	what, advice string
}

func newGPUFault() Detector[state.GPU] { return &gpuFault{} }

// isFatalXid leaves out those that a program's own error raises, as NVIDIA's device plugin does.
func isFatalXid(xid int) bool { return !slices.Contains([]int{13, 31, 43, 45, 68, 109}, xid) }

func (d *gpuFault) Detect(g *state.GPU, look *Look) []state.Finding {
	atOnce := look.Moment
	atOnce.First = true
	see := func(key string, severity state.Severity, what, advice string) {
		d.faults.see(atOnce, key, fault{severity, what, advice})
	}
	if g.Err != "" {
		see("lost", state.Critical, "cannot be read ("+g.Err+")",
			"Look for an Xid in dmesg. A GPU that has fallen off the bus needs a reset or a reboot; check its power and cooling.")
	}
	if errors := g.UncorrectedECC.Or(0); errors > 0 {
		see("ecc", state.Critical, "has "+humanize.Count(errors, "uncorrected ECC error"),
			"Results from this GPU may be wrong: restart from a checkpoint on another, and have it reset.")
	}
	if xids := list.Filter(g.Xids, isFatalXid); len(xids) > 0 {
		see("xid", state.Critical, "reported "+humanize.Numbered("Xid", xids),
			"dmesg has the driver's message. The GPU likely needs a reset before it is used again.")
	}
	switch {
	case g.ClockReasons&(sample.SoftwareThermal|sample.HardwareThermal) != 0:
		see("slow", state.Warning, "is slowed by heat", "Every rank waits for the slowest: check fans and airflow, or lower the power cap.")
	case g.ClockReasons&(sample.PowerBrake|sample.HardwareSlowdown) != 0:
		see("slow", state.Warning, "is slowed by its power brake or hardware protection",
			"Every rank waits for the slowest: check the power supply, its cables and the cooling.")
	}
	faults := d.faults.settle(atOnce, threshold.FaultClears)
	if len(faults) == 0 {
		return nil
	}
	name := look.slotName(state.Slot{Host: g.Host, GPU: g.Index})
	return []state.Finding{{
		Key:      strconv.Itoa(g.Index),
		Severity: slices.Max(list.Map(faults, func(f fault) state.Severity { return f.severity })),
		Summary:  name + " " + humanize.List(list.Map(faults, func(f fault) string { return f.what })) + ".",
		Advice:   list.Map(faults, func(f fault) string { return f.advice }),
		Where:    []state.Place{{Host: g.Host, GPU: opt.Of(g.Index), Note: "FAULT GPU " + faults[0].what}},
	}}
}
