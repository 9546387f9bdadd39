package recording

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// pool is a cgroup's limit on RAM, or a /dev/shm.
type pool struct {
	PIDs       []int `json:"pids"`
	UsedBytes  int64 `json:"used_bytes"`
	LimitBytes int64 `json:"limit_bytes"`
}

// changedPools is nil if nothing has changed.
func changedPools(before, now sample.Pools) []pool {
	same := func(a, b sample.Pool) bool { return a.Quota == b.Quota && slices.Equal(a.PIDs, b.PIDs) }
	if slices.EqualFunc(before, now, same) {
		return nil
	}
	pools := make([]pool, len(now))
	for i, p := range now {
		pools[i] = pool{p.PIDs, p.UsedBytes, p.LimitBytes}
	}
	return pools
}

func (w *written) addPools(l *line, s sample.Sample) {
	l.Cgroups = changedPools(w.cgroups, s.Cgroups)
	l.SharedMemory = changedPools(w.sharedMemory, s.SharedMemory)
	w.cgroups = s.Cgroups
	w.sharedMemory = s.SharedMemory
}

func nextPools(before sample.Pools, changed []pool) sample.Pools {
	if changed == nil {
		return before
	}
	var pools sample.Pools
	for _, p := range changed {
		if size(&p.UsedBytes).Known() && size(&p.LimitBytes).Or(0) > 0 {
			pools = append(pools, sample.Pool{Quota: sample.Quota{UsedBytes: p.UsedBytes, LimitBytes: p.LimitBytes}, PIDs: p.PIDs})
		}
	}
	return pools
}

func countPIDs(pools []pool) int {
	count := 0
	for _, p := range pools {
		count += max(len(p.PIDs), 1)
	}
	return count
}
