package humanize

import (
	"strconv"

	"github.com/ddptop/ddptop/internal/model/state"
)

// Cores gives "1 core" or "2.5 cores" for a percentage of one.
func Cores(percent int) string {
	if percent == 100 {
		return "1 core"
	}
	return strconv.FormatFloat(float64(percent)/100, 'f', -1, 64) + " cores"
}

// CPUAllowance gives "198% with its workers, of 200% allowed; affinity 0-1; the host has 64 cores".
// It is empty if the allowance is unknown.
func CPUAllowance(r *state.Rank) string {
	allowed, known := r.AllowedCPUPercent().Get()
	if !known {
		return ""
	}
	text := Maybe(r.CPUPercent, Percent) + " with its workers, of " + Percent(allowed) + " allowed; affinity " + r.Affinity.String()
	if workers := r.WorkerAffinity(); workers.Count() > 0 && workers != r.Affinity {
		text += ", its workers' " + workers.String()
	}
	if quota, limited := r.QuotaPercent.Get(); limited {
		text += "; its cgroup's quota is " + Cores(quota)
	}
	if cpus, known := r.HostCPUs.Get(); known {
		text += "; the host has " + Count(cpus, "core")
	}
	return text
}
