package local

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// These are the shortest times between reads of one family. The budget stretches them for large ones.
const (
	ramPeriod      = 30 * time.Second
	ramRetryPeriod = 2 * time.Second // while there is no reading of its present members
)

// ramCostPerGiB is the CPU that a read takes for each GiB that a process has resident in small pages.
const ramCostPerGiB = 15 * time.Millisecond

// ramWatch follows the proportional memory (PSS) of GPU holders and their workers.
type ramWatch struct {
	fs     *proc.FS
	reader *slowReader[sample.ProcessID, ownBytes]
}

// ownBytes is one reading of a whole family, or nil if any member could not be read. Each one's share of a page depends
// on who else maps it, so their figures add up only if they were read together, and only while the same ones live.
type ownBytes map[sample.ProcessID]int64

// WatchRAM makes later Samples say how much RAM each holder and worker has to itself.
func (c *Collector) WatchRAM() {
	budget := cpuBudget{perSecond: 1500 * time.Microsecond, allowance: time.Second}
	c.ram = &ramWatch{fs: c.fs, reader: newSlowReader[sample.ProcessID, ownBytes]("ram", budget)}
}

// attach fills in the latest readings that still hold, and has the next ones made. The processes are in pid order.
func (w *ramWatch) attach(processes []sample.Process, all families, now time.Time) {
	if w == nil {
		return
	}
	tasks := make(map[sample.ProcessID]slowTask[ownBytes], len(all))
	for holder, f := range all {
		task := slowTask[ownBytes]{period: ramRetryPeriod, urgent: true, cost: f.cost(), read: func() ownBytes { return f.read(w.fs) }}
		if reading := w.reader.latest(holder).value; reading.isOf(f) {
			task.period = ramPeriod
			task.urgent = false
			reading.fillIn(processes)
		}
		tasks[holder] = task
	}
	w.reader.schedule(now, tasks)
}

func (f family) cost() time.Duration {
	return time.Duration(float64(f.residentBytes) / float64(sample.GiB) * float64(ramCostPerGiB))
}

func (f family) read(fs *proc.FS) ownBytes {
	reading := ownBytes{}
	for _, member := range f.members {
		bytes, known := fs.OwnBytes(member.PID).Get()
		if !known {
			return nil
		}
		reading[member] = bytes
	}
	// A worker that is not followed yet has taken its share out of the others' figures.
	children, _ := fs.Children(f.holder)
	if len(children) > f.children.Or(len(children)) {
		return nil
	}
	return reading
}

func (r ownBytes) isOf(f family) bool {
	isUnread := func(member sample.ProcessID) bool {
		_, read := r[member]
		return !read
	}
	return len(r) == len(f.members) && !slices.ContainsFunc(f.members, isUnread)
}

func (r ownBytes) fillIn(processes []sample.Process) {
	for member, bytes := range r {
		at, found := sample.FindProcess(processes, member.PID)
		if found && processes[at].ProcessID == member {
			processes[at].Usage.OwnBytes = opt.Of(bytes)
		}
	}
}
