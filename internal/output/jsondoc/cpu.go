package jsondoc

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// cpuAllowance is what a rank or a lone process may use of its host's CPUs.
type cpuAllowance struct {
	CPUAllowedPercent *int    `json:"cpu_allowed_percent"`
	CPUAffinity       *string `json:"cpu_affinity"`
	WorkerCPUAffinity *string `json:"worker_cpu_affinity"`
	CPUQuotaPercent   *int    `json:"cpu_quota_percent"`
}

func cpuAllowanceOf(r *state.Rank) cpuAllowance {
	listOf := func(set sample.CPUSet) *string { return opt.If(set.String(), set.Count() > 0).Pointer() }
	return cpuAllowance{r.AllowedCPUPercent().Pointer(), listOf(r.Affinity), listOf(r.WorkerAffinity()), r.QuotaPercent.Pointer()}
}
