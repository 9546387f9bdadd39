package state

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// CPUAllowance is what a rank and its workers may use of their host's CPUs.
type CPUAllowance struct {
	// CPULimit is that of the rank's own process.
	sample.CPULimit
	HostCPUs opt.Value[int]
	// WorkerCPUs has an entry for each limit among its workers. It is replaced and never changed.
	WorkerCPUs []CPUUse
	// OwnCPUPercent is without its workers.
	OwnCPUPercent opt.Value[int]
}

// CPUUse is what some processes that have the same limit use together.
type CPUUse struct {
	sample.CPULimit
	Percent float64
	// Busy counts those that use any to speak of.
	Busy int
}

// WorkerAffinity has the CPUs that any of the workers may run on.
func (a *CPUAllowance) WorkerAffinity() sample.CPUSet {
	var all sample.CPUSet
	for _, use := range a.WorkerCPUs {
		all = all.Union(use.Affinity)
	}
	return all
}

// AllowedCPUPercent is the most that the rank and its workers could use, if they shared it with nobody.
func (a *CPUAllowance) AllowedCPUPercent() opt.Value[int] {
	if a.Affinity.Count() == 0 {
		return opt.Value[int]{}
	}
	cores := a.Affinity.Union(a.WorkerAffinity()).Count()
	percent := 100 * min(cores, a.HostCPUs.Or(cores)) // an affinity may name CPUs that are not plugged in
	return opt.Of(min(percent, a.QuotaPercent.Or(percent)))
}
