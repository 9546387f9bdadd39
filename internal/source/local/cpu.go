package local

import (
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	cpuLimitPeriod      = 30 * time.Second
	cpuLimitRetryPeriod = 2 * time.Second // while a holder has no reading
)

// cpuLimitWatch follows the affinity and the CPU quota of GPU holders and their workers.
type cpuLimitWatch struct {
	fs     *proc.FS
	reader *slowReader[soleTask, cpuLimits]
}

type cpuLimits map[sample.ProcessID]sample.CPULimit

// WatchCPULimits makes later Samples say how much CPU each holder and worker may use.
func (c *Collector) WatchCPULimits() {
	budget := cpuBudget{perSecond: 100 * time.Microsecond, allowance: 50 * time.Millisecond}
	c.cpuLimits = &cpuLimitWatch{fs: c.fs, reader: newSlowReader[soleTask, cpuLimits]("cpu limits", budget)}
}

// fillIn gives processes the latest reading.
func (w *cpuLimitWatch) fillIn(processes []sample.Process) {
	if w == nil {
		return
	}
	w.reader.awaitFirst(firstLimitsTimeout)
	latest := w.reader.latest(soleTask{}).value
	for i := range processes {
		processes[i].CPULimit = latest[processes[i].ProcessID]
	}
}

// schedule has the next reading made.
func (w *cpuLimitWatch) schedule(all families, now time.Time) {
	if w == nil {
		return
	}
	read := func() cpuLimits { return readCPULimits(w.fs, all) }
	latest := w.reader.latest(soleTask{}).value
	task := slowTask[cpuLimits]{period: cpuLimitPeriod, read: read}
	for holder := range all {
		if _, isRead := latest[holder]; !isRead {
			task.period = cpuLimitRetryPeriod
			task.urgent = true
		}
	}
	w.reader.schedule(now, map[soleTask]slowTask[cpuLimits]{{}: task})
}

// readCPULimits takes it that workers stay in their holder's cgroup.
func readCPULimits(fs *proc.FS, all families) cpuLimits {
	limits := cpuLimits{}
	for holder, f := range all {
		limit := sample.CPULimit{Affinity: fs.Affinity(holder.PID)}
		limit.QuotaPercent, limit.QuotaID = fs.CPUQuota(holder.PID)
		limits[holder] = limit
		for _, worker := range f.members {
			if worker == holder {
				continue
			}
			limit.Affinity = fs.Affinity(worker.PID)
			if limit.Affinity.Count() > 0 { // or else it has ended
				limits[worker] = limit
			}
		}
	}
	return limits
}
