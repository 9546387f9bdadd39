package sample

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
)

// Quota is an amount of a host's memory that processes draw on together, and how much of it is taken.
type Quota struct {
	UsedBytes, LimitBytes int64
}

// FreeBytes is what is left.
func (q Quota) FreeBytes() int64 { return max(q.LimitBytes-q.UsedBytes, 0) }

// HasLessFree reports whether less than a share of the limit is left. It is false of the zero Quota.
func (q Quota) HasLessFree(share float64) bool {
	return float64(q.FreeBytes()) < share*float64(q.LimitBytes)
}

// Pool is a Quota, and the GPU holders that draw on it.
type Pool struct {
	Quota
	PIDs []int // in order
}

// Pools lists each holder once at most.
type Pools []Pool

// Of returns a holder's Quota.
func (pools Pools) Of(pid int) (Quota, bool) {
	for _, pool := range pools {
		if slices.Contains(pool.PIDs, pid) {
			return pool.Quota, true
		}
	}
	return Quota{}, false
}

// With adds a holder, to the Pool that has the same figures if there is one.
func (pools Pools) With(pid int, quota Quota) Pools {
	at := slices.IndexFunc(pools, func(pool Pool) bool { return pool.Quota == quota })
	if at < 0 {
		return append(pools, Pool{quota, []int{pid}})
	}
	pools[at].PIDs = append(pools[at].PIDs, pid)
	return pools
}

// Narrow returns the Pools of some holders, with the others' pids left out.
func (pools Pools) Narrow(keeps func(pid int) bool) Pools {
	var kept Pools
	for _, pool := range pools {
		pool.PIDs = list.Filter(pool.PIDs, keeps)
		if len(pool.PIDs) > 0 {
			kept = append(kept, pool)
		}
	}
	return kept
}
