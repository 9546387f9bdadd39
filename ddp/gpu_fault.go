package ddp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// faultDetector finds a card that is lost, damaged or slowed. It raises at once, and clears slowly.
type faultDetector struct {
	faults latch[string, fault]
}

type fault struct {
	severity     state.Severity
	what, advice string
}

// isFatalXid leaves out those that a program's own error raises, as NVIDIA's device plugin does.
func isFatalXid(xid int) bool { return !slices.Contains([]int{13, 31, 43, 45, 68, 109}, xid) }

func (d *faultDetector) detect(c *card, at moment) []state.Finding {
	at.first = true
	see := func(key string, severity state.Severity, what, advice string) {
		d.faults.see(at, key, fault{severity, what, advice})
	}
	if c.Err != "" {
		see("lost", state.Critical, "cannot be read ("+c.Err+")",
			"Look for an Xid in dmesg. A GPU that has fallen off the bus needs a reset or a reboot; check its power and cooling.")
	}
	if errors := c.UncorrectedECC.Or(0); errors > 0 {
		see("ecc", state.Critical, "has "+humanize.Count(errors, "uncorrected ECC error"),
			"Results from this GPU may be wrong: restart from a checkpoint on another, and have it reset.")
	}
	if xids := filter(c.Xids, isFatalXid); len(xids) > 0 {
		see("xid", state.Critical, "reported "+humanize.Numbered("Xid", xids),
			"dmesg has the driver's message. The GPU likely needs a reset before it is used again.")
	}
	switch reasons := c.ClockReasons; {
	case reasons&(sample.SoftwareThermal|sample.HardwareThermal) != 0:
		see("slow", state.Warning, "is slowed by heat", "Every rank waits for the slowest: check fans and airflow, or lower the power cap.")
	case reasons&(sample.PowerBrake|sample.HardwareSlowdown) != 0:
		see("slow", state.Warning, "is slowed by its power brake or hardware protection",
			"Every rank waits for the slowest: check the power supply, its cables and the cooling.")
	}
	faults := d.faults.settle(at, faultClears)
	if len(faults) == 0 {
		return nil
	}
	return []state.Finding{{
		Key: strconv.Itoa(c.Index), Kind: state.KindGPUFault,
		Severity: slices.Max(mapped(faults, func(f fault) state.Severity { return f.severity })),
		Summary:  fmt.Sprintf("%s %s.", slot{card: c}, humanize.List(mapped(faults, func(f fault) string { return f.what }))),
		Advice:   mapped(faults, func(f fault) string { return f.advice }),
		Where:    []state.Place{{Host: c.host.name, GPU: opt.Of(c.Index), Note: "FAULT GPU " + faults[0].what}},
	}}
}
