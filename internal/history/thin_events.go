package history

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// isEvent reports whether anything changed but the figures and the step.
func isEvent(before, after sample.Sample) bool {
	const trouble = sample.HardwareSlowdown | sample.SoftwareThermal | sample.HardwareThermal | sample.PowerBrake
	sameFullness := func(a, b sample.Memory) bool {
		return a.HasLessFree(state.HeadroomShare) == b.HasLessFree(state.HeadroomShare)
	}
	sameInstance := func(a, b sample.Instance) bool { return a.ID == b.ID && sameFullness(a.Memory, b.Memory) }
	sameProcess := func(a, b sample.Process) bool {
		return a.Program == b.Program && a.Parent == b.Parent && a.Usage.Suspended == b.Usage.Suspended
	}
	sameRow := func(a, b sample.Row) bool {
		return a.PID == b.PID && a.Owner == b.Owner && a.Dead == b.Dead && a.Bytes.Known() == b.Bytes.Known()
	}
	sameGPU := func(a, b sample.GPU) bool {
		return a.Err == b.Err && a.UncorrectedECC == b.UncorrectedECC && slices.Equal(a.Xids, b.Xids) &&
			a.ClockReasons&trouble == b.ClockReasons&trouble && a.RowsUnavailable == b.RowsUnavailable &&
			a.PowerCapMilliW == b.PowerCapMilliW && a.NVLinks == b.NVLinks &&
			a.UsedBytes.Known() == b.UsedBytes.Known() && sameFullness(a.Memory, b.Memory) &&
			slices.EqualFunc(a.Instances, b.Instances, sameInstance) && slices.EqualFunc(a.Rows, b.Rows, sameRow)
	}
	sameOutput := func(a, b sample.Output) bool {
		x, printedX := a.Progress.Get()
		y, printedY := b.Progress.Get()
		return a.Source == b.Source && slices.Equal(a.PIDs, b.PIDs) && printedX == printedY && x.Epoch == y.Epoch
	}
	step := after.Time.Sub(before.Time)
	return step < 0 || step > thinWindow || len(after.Exits) > 0 || before.Err != after.Err || before.Host != after.Host ||
		!slices.EqualFunc(before.Processes, after.Processes, sameProcess) || !slices.EqualFunc(before.GPUs, after.GPUs, sameGPU) ||
		!slices.EqualFunc(before.Outputs, after.Outputs, sameOutput) || !samePoolsAreFull(&before, &after)
}

// samePoolsAreFull is false where RAM or a /dev/shm has become nearly full, or ceased to be.
func samePoolsAreFull(a, b *sample.Sample) bool {
	return countInFullPools(a.Cgroups, state.RAMFreeShare) == countInFullPools(b.Cgroups, state.RAMFreeShare) &&
		countInFullPools(a.SharedMemory, state.ShmFreeShare) == countInFullPools(b.SharedMemory, state.ShmFreeShare) &&
		state.HostRAM(a.Load).HasLessFree(state.RAMFreeShare) == state.HostRAM(b.Load).HasLessFree(state.RAMFreeShare)
}

func countInFullPools(pools sample.Pools, freeShare float64) int {
	count := 0
	for _, pool := range pools {
		if pool.HasLessFree(freeShare) {
			count += len(pool.PIDs)
		}
	}
	return count
}
