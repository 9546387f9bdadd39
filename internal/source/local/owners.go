package local

import (
	"errors"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// owner is what one of the driver's pids turned out to name.
type owner struct {
	process sample.ProcessID // zero if it names nothing here
	dead    bool
}

// resolveOwners fills in which process each row belongs to, and reports whether the holders changed.
func (c *Collector) resolveOwners(gpus []sample.GPU, now time.Time) (changed bool) {
	owners := make(map[int]owner, len(c.owners))
	unresolved, freshlyUnresolved := false, false
	for _, g := range gpus {
		for i := range g.Rows {
			row := &g.Rows[i]
			o, done := owners[row.PID]
			if !done {
				before, known := c.owners[row.PID]
				if o = c.stillOwner(before); !known {
					o = c.resolve(row.PID)
				}
				owners[row.PID] = o
				changed = changed || !known || o != before
				if o.process.PID == 0 && row.Kinds.Computes() {
					unresolved, freshlyUnresolved = true, freshlyUnresolved || !known || o != before
				}
			}
			row.Owner, row.Dead = o.process.PID, o.dead
			if f := c.followed[row.Owner]; f != nil && row.Kinds.Computes() {
				f.holds, f.vital = true, true
			}
		}
	}
	c.owners = owners
	if c.scans.due(now, unresolved, freshlyUnresolved) {
		changed = c.scanForOpeners() || changed
	}
	return changed
}

func (c *Collector) stillOwner(o owner) owner {
	if f := c.followed[o.process.PID]; o.process.PID != 0 && (f == nil || f.ProcessID != o.process) {
		return owner{dead: true}
	}
	return o
}

func (c *Collector) resolve(driverPID int) owner {
	pid := c.fs.ProcessOf(driverPID)
	// In a container the driver may give host pids, and one of those can equal an unrelated local one.
	// ddptop itself has the device open, and never a context.
	stat, err := c.fs.Stat(pid)
	if err != nil || c.host.InContainer && (pid == c.fs.Self() || !c.fs.OpensGPU(pid).Or(true)) {
		return owner{dead: errors.Is(err, proc.ErrZombie)}
	}
	f := c.followed[pid]
	if f != nil && f.ProcessID == stat.ProcessID {
		c.reread(f, stat) // it may have been read between its fork and its exec
	} else {
		f = c.describe(stat)
	}
	f.ofJob, c.followed[pid] = true, f
	return owner{process: f.ProcessID}
}

// scanSchedule rate-limits the reading of the whole process table.
type scanSchedule struct {
	last time.Time
	owed bool
}

func (s *scanSchedule) due(now time.Time, unresolved, fresh bool) bool {
	const soonest, latest = 5 * time.Second, 5 * time.Minute
	s.owed = unresolved && (s.owed || fresh)
	if since := now.Sub(s.last); !unresolved || since < soonest || !s.owed && since < latest {
		return false
	}
	s.last, s.owed = now, false
	return true
}

// scanForOpeners follows whoever may be behind a pid that names no process: the ranks, where the driver
// gives host pids, or the workers of a dead rank, which inherited its device files.
func (c *Collector) scanForOpeners() (found bool) {
	self := c.fs.Self()
	for _, pid := range c.fs.PIDs() {
		if f := c.followed[pid]; f != nil && (f.holds || f.OpensGPU) {
			continue
		}
		if pid == self || !c.opensGPU(pid) {
			continue
		}
		if f, err := c.read(pid); err == nil {
			program := *f.Program
			program.OpensGPU = true
			f.Program, f.ofJob, c.followed[pid], found = &program, true, f, true
			f.holds = c.host.InContainer
			f.vital = f.vital || f.holds
		}
	}
	return found
}

// opensGPU takes a loader worker's name as the sign where open files cannot be seen. On the host only
// Python is looked at, which spares listing the files of every process.
func (c *Collector) opensGPU(pid int) bool {
	stat, err := c.fs.Stat(pid)
	if err != nil {
		return false
	}
	isLoader := stat.Name == "pt_data_worker"
	mayBeWorker := isLoader || strings.HasPrefix(stat.Name, "python") || stat.Name == "pt_main_thread"
	return (mayBeWorker || c.host.InContainer) && c.fs.OpensGPU(pid).Or(isLoader)
}
