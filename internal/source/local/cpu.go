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
	reader *slowReader[struct{}, cpuLimits]
	// workers is by holder. It is replaced and never changed, since a read may be using it.
	workers map[sample.ProcessID][]sample.ProcessID
}

type cpuLimits map[sample.ProcessID]sample.CPULimit

// WatchCPULimits makes later Samples say how much CPU each holder and worker may use.
func (c *Collector) WatchCPULimits() {
	budget := cpuBudget{perSecond: 100 * time.Microsecond, allowance: 50 * time.Millisecond}
	c.cpuLimits = &cpuLimitWatch{fs: c.fs, reader: newSlowReader[struct{}, cpuLimits]("cpu limits", budget)}
}

// findWorkers is called whenever the process tree has been read.
func (w *cpuLimitWatch) findWorkers(all map[int]*followed) {
	if w == nil {
		return
	}
	w.workers = map[sample.ProcessID][]sample.ProcessID{}
	for _, f := range all {
		holder := holderOf(f, all)
		if holder == nil {
			continue
		}
		workers := w.workers[holder.ProcessID]
		if f != holder {
			workers = append(workers, f.ProcessID)
		}
		w.workers[holder.ProcessID] = workers
	}
}

// fillIn gives processes the latest reading.
func (w *cpuLimitWatch) fillIn(processes []sample.Process) {
	if w == nil {
		return
	}
	w.reader.awaitFirst(firstLimitsTimeout)
	latest := w.reader.latest(struct{}{}).value
	for i := range processes {
		processes[i].CPULimit = latest[processes[i].ProcessID]
	}
}

// schedule has the next reading made.
func (w *cpuLimitWatch) schedule(now time.Time) {
	if w == nil {
		return
	}
	workers := w.workers
	read := func() cpuLimits { return readCPULimits(w.fs, workers) }
	latest := w.reader.latest(struct{}{}).value
	task := slowTask[cpuLimits]{period: cpuLimitPeriod, read: read}
	for holder := range workers {
		if _, isRead := latest[holder]; !isRead {
			task.period = cpuLimitRetryPeriod
			task.urgent = true
		}
	}
	w.reader.schedule(now, map[struct{}]slowTask[cpuLimits]{{}: task})
}

// readCPULimits takes it that workers stay in their holder's cgroup.
func readCPULimits(fs *proc.FS, workers map[sample.ProcessID][]sample.ProcessID) cpuLimits {
	limits := cpuLimits{}
	for holder, own := range workers {
		limit := sample.CPULimit{Affinity: fs.Affinity(holder.PID)}
		limit.QuotaPercent, limit.QuotaID = fs.CPUQuota(holder.PID)
		limits[holder] = limit
		for _, worker := range own {
			limit.Affinity = fs.Affinity(worker.PID)
			if limit.Affinity.Count() > 0 { // or else it has ended
				limits[worker] = limit
			}
		}
	}
	return limits
}
