package recording

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// cpuLimit is what some processes have from this sample on.
type cpuLimit struct {
	PIDs         []int  `json:"pids"`
	Affinity     string `json:"affinity,omitzero"`
	QuotaPercent uint32 `json:"quota_percent,omitzero"`
	QuotaID      uint32 `json:"quota_id,omitzero"`
}

func (l *line) addCPULimit(p sample.Process) {
	limit := p.CPULimit
	own := cpuLimit{Affinity: limit.Affinity.String(), QuotaPercent: uint32(limit.QuotaPercent.Or(0)), QuotaID: limit.QuotaID}
	at := slices.IndexFunc(l.CPULimits, func(other cpuLimit) bool {
		return other.Affinity == own.Affinity && other.QuotaPercent == own.QuotaPercent && other.QuotaID == own.QuotaID
	})
	if at < 0 {
		at = len(l.CPULimits)
		l.CPULimits = append(l.CPULimits, own)
	}
	l.CPULimits[at].PIDs = append(l.CPULimits[at].PIDs, p.PID)
}

func (l *line) withCPULimits(processes []sample.Process) []sample.Process {
	if l.CPULimits == nil {
		return processes
	}
	processes = slices.Clone(processes)
	for _, each := range l.CPULimits {
		limit := sample.CPULimit{
			Affinity: sample.ParseCPUSet(each.Affinity), QuotaPercent: opt.If(int(each.QuotaPercent), each.QuotaPercent > 0), QuotaID: each.QuotaID,
		}
		for _, pid := range each.PIDs {
			if at, found := sample.FindProcess(processes, pid); found {
				processes[at].CPULimit = limit
			}
		}
	}
	return processes
}
