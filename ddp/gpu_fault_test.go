package ddp_test

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestXidsByClass(t *testing.T) {
	for _, c := range []struct {
		xids         []int
		want, advice string
	}{
		{[]int{43, 45, 63, 92, 121, 137, 154}, "", ""},
		{[]int{8, 13, 31, 32, 68, 69, 94}, "", ""},
		{[]int{145}, "gpu_fault GPU 1", "catalogue"},
		{[]int{74, 999}, "gpu_fault! GPU 1", "catalogue"},
		{[]int{48, 64, 95, 109, 119}, "gpu_fault!! GPU 1", "needs a reset before it is used again. Stop ddptop first"},
		{[]int{79}, "gpu_fault!! GPU 1", "reboot"},
	} {
		for _, xid := range c.xids {
			s := newScene(t, 2)
			s.GPUs[1].Xids = []int{31, xid}
			for _, f := range s.expect(time.Second, c.want).Findings {
				contains(t, f.Advice[0], c.advice)
			}
		}
	}
}

func TestASlowdownMustLast(t *testing.T) {
	const slowed = "gpu_fault! GPU 1"
	for _, reason := range []sample.ClockReasons{sample.HardwareSlowdown, sample.SoftwareThermal, sample.HardwareThermal, sample.PowerBrake} {
		s := newScene(t, 2)
		after := func(reasons sample.ClockReasons, span time.Duration, want string) {
			t.Helper()
			s.GPUs[1].ClockReasons = reasons
			s.expect(span, want)
		}
		s.look()
		for range 3 {
			after(reason, time.Second, "")
			after(0, 2*time.Second, "")
		}
		after(reason, 2*time.Second, "")
		after(0, time.Second, "")
		after(reason, time.Second, slowed)
		after(0, 59*time.Second, slowed)
		after(0, time.Second, "")
	}
}

func TestOneLookReportsHeatAndThePowerBrake(t *testing.T) {
	const slowed = "gpu_fault! GPU 1"
	for reason, want := range map[sample.ClockReasons]string{
		sample.HardwareSlowdown: "", sample.SoftwareThermal: slowed, sample.HardwareThermal: slowed, sample.PowerBrake: slowed,
	} {
		blip := newScene(t, 2)
		blip.GPUs[1].ClockReasons = reason
		blip.expect(time.Second, want)
		blip.GPUs[1].ClockReasons = 0
		equal(t, "findings kept of one sample", len(blip.expect(time.Second, "").Cleared), 0)

		lasting := newScene(t, 2)
		lasting.GPUs[1].ClockReasons = reason
		lasting.expect(5*time.Second, slowed)
		lasting.GPUs[1].ClockReasons = 0
		equal(t, "findings kept of one that lasted", len(lasting.expect(2*time.Minute, "").Cleared), 1)
	}
}
