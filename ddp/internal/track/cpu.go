package track

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// workerLimits sorts the CPU that a rank's workers use by their limits.
type workerLimits struct {
	uses, scratch []state.CPUUse
	// lastRead stands in for the limit of a new worker, as loaders fork theirs anew for each epoch.
	lastRead sample.CPULimit
}

// measureCPUAllowance follows measureHostUse.
func (r *rank) measureCPUAllowance(f family) {
	own := f.own.CPULimit
	w := &r.hostUse.workerLimits
	w.scratch = w.scratch[:0]
	for _, worker := range f.workers {
		w.lastRead = cmp.Or(worker.latest.CPULimit, w.lastRead)
		w.add(cmp.Or(w.lastRead, own), worker.cpuPercent)
	}
	if !slices.Equal(w.scratch, w.uses) {
		w.uses = slices.Clone(w.scratch)
	}
	r.CPUAllowance = state.CPUAllowance{
		CPULimit: own, HostCPUs: r.host.last.Host.CPUs, WorkerCPUs: w.uses, OwnCPUPercent: r.hostUse.own.cpuPercent,
	}
}

func (w *workerLimits) add(limit sample.CPULimit, percent float64) {
	at := slices.IndexFunc(w.scratch, func(use state.CPUUse) bool { return use.CPULimit == limit })
	if at < 0 {
		at = len(w.scratch)
		w.scratch = append(w.scratch, state.CPUUse{CPULimit: limit})
	}
	w.scratch[at].Percent += percent
	if percent >= threshold.CPUContendsPercent {
		w.scratch[at].Busy++
	}
}
