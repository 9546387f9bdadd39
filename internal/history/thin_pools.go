package history

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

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
