package detect

import (
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// cpuPool is some CPU that processes of one host share: a set of cores, or a quota.
type cpuPool struct {
	cpuPoolKey
	allowedPercent int
	// usedPercent includes ranksPercent, which leaves out the workers.
	usedPercent, ranksPercent float64
	hostCPUs                  int
	// ranks counts those that are in it, or whose workers are. The sum is of their GPUs.
	ranks, utilPercentSum  int
	busyRanks, busyWorkers int
	// hasWayOut is true where one of those ranks has a process outside it.
	hasWayOut bool
}

// cpuPoolKey has cores, or else is of a quota.
type cpuPoolKey struct {
	host    string
	cores   sample.CPUSet
	quotaID uint32
}

func (k cpuPoolKey) isQuota() bool { return k.cores == sample.CPUSet{} }

func (k cpuPoolKey) holds(limit sample.CPULimit) bool {
	if k.isQuota() {
		return limit.QuotaPercent.Known() && limit.QuotaID == k.quotaID
	}
	return limit.Affinity != sample.CPUSet{} && k.cores.Covers(limit.Affinity)
}

func (k cpuPoolKey) holdsSomeOf(r *state.Rank) bool {
	return k.holds(r.CPULimit) || slices.ContainsFunc(r.WorkerCPUs, func(use state.CPUUse) bool { return k.holds(use.CPULimit) })
}

// cpuPoolsOf takes ranks of one host, whose CPU is known.
func cpuPoolsOf(ranks []*state.Rank) []cpuPool {
	var pools []cpuPool
	note := func(r *state.Rank, key cpuPoolKey, allowedPercent int) {
		isNew := !slices.ContainsFunc(pools, func(p cpuPool) bool { return p.cpuPoolKey == key })
		if isNew && allowedPercent > 0 && allowedPercent < 100*r.HostCPUs.Or(0) {
			pools = append(pools, cpuPool{cpuPoolKey: key, allowedPercent: allowedPercent, hostCPUs: r.HostCPUs.Or(0)})
		}
	}
	for _, r := range ranks {
		note(r, cpuPoolKey{host: r.Host, cores: r.Affinity}, 100*r.Affinity.Count())
		note(r, cpuPoolKey{host: r.Host, quotaID: r.QuotaID}, r.QuotaPercent.Or(0))
		for _, use := range r.WorkerCPUs {
			note(r, cpuPoolKey{host: r.Host, cores: use.Affinity}, 100*use.Affinity.Count())
		}
	}
	for i := range pools {
		for _, r := range ranks {
			pools[i].add(r)
		}
	}
	return pools
}

func (p *cpuPool) add(r *state.Rank) {
	if !p.holdsSomeOf(r) {
		return
	}
	p.ranks++
	p.utilPercentSum += r.UtilPercent.Or(100)
	if p.holds(r.CPULimit) {
		p.usedPercent += float64(r.OwnCPUPercent.Or(0))
		p.ranksPercent += float64(r.OwnCPUPercent.Or(0))
		p.busyRanks++
	} else {
		p.hasWayOut = true
	}
	for _, use := range r.WorkerCPUs {
		if p.holds(use.CPULimit) {
			p.usedPercent += use.Percent
			p.busyWorkers += use.Busy
		} else {
			p.hasWayOut = true
		}
	}
}

// binds reports whether it is what holds its processes back. One that is pinned to a core of its own, while its
// rank has others, would run no faster on more. Nor would one whose other threads evidently run elsewhere.
func (p *cpuPool) binds(fullShare float64) bool {
	usedShare := p.usedPercent / float64(p.allowedPercent)
	isCrowded := 100*(p.busyRanks+p.busyWorkers) > p.allowedPercent
	isAllTheyHave := !p.hasWayOut && usedShare < threshold.CPUEscapesShare
	return usedShare >= fullShare && (isCrowded || isAllTheyHave)
}

// mayOnlySpin is true where it has a core for each rank, and the ranks themselves fill it, as they would by waiting.
func (p *cpuPool) mayOnlySpin() bool {
	return p.allowedPercent == 100*p.busyRanks && p.ranksPercent >= threshold.CPUSpinsShare*float64(p.allowedPercent)
}
