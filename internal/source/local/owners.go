package local

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// owner is what one of the driver's pids turned out to name.
type owner struct {
	process sample.ProcessID // zero if it names nothing here
	dead    bool
}

// resolveOwners fills in which process each row belongs to, and reports whether the holders changed.
func (c *Collector) resolveOwners(gpus []sample.GPU, now time.Time) (changed bool) {
	owners := make(map[int]owner, len(c.owners))
	var unresolved, freshlyUnresolved bool
	for _, g := range gpus {
		for i := range g.Rows {
			row := &g.Rows[i]
			o, done := owners[row.PID]
			if !done {
				before, known := c.owners[row.PID]
				if known {
					o = c.resolveAgain(row.PID, before)
				} else {
					o = c.resolve(row.PID, c.host.InContainer)
				}
				owners[row.PID] = o
				isNew := !known || o != before
				changed = changed || isNew
				if o.process.PID == 0 && row.Kinds.Computes() {
					unresolved = true
					freshlyUnresolved = freshlyUnresolved || isNew
				}
			}
			row.Owner = o.process.PID
			row.Dead = o.dead
			if f := c.followed[row.Owner]; f != nil && row.Kinds.Computes() {
				f.holds = true
				f.vital = true
			}
		}
	}
	c.owners = owners
	scanNow := c.scans.takeTurn(now, unresolved, freshlyUnresolved)
	if scanNow {
		found := c.scanForOpeners()
		changed = changed || found
	}
	return changed
}

// resolveAgain keeps an owner while it lives. A pid that has none may come to name a new holder, but also a
// bystander, while the workers of the dead process keep its row alive.
func (c *Collector) resolveAgain(driverPID int, before owner) owner {
	if c.follows(before.process) {
		return before
	}
	var after owner
	if c.fs.Exists(driverPID) {
		after = c.resolve(driverPID, true)
	}
	if after.process.PID == 0 {
		after.dead = after.dead || before.dead || before.process.PID != 0
	}
	return after
}

// keepsGPU reports whether the driver still lists a process. Where it gives host pids, the open device is the sign.
func (c *Collector) keepsGPU(f *followed, gpus []sample.GPU) bool {
	isOwn := func(row sample.Row) bool { return c.owners[row.PID].process == f.ProcessID }
	isListed := slices.ContainsFunc(gpus, func(g sample.GPU) bool { return slices.ContainsFunc(g.Rows, isOwn) })
	return isListed || f.holds && f.OpensGPU && c.fs.OpensGPU(f.PID).Or(false)
}

// resolve follows the process that a pid names. One that is in doubt must not be seen to lack the device: in a
// container the driver may give host pids, and one of those can equal an unrelated local one.
func (c *Collector) resolve(driverPID int, inDoubt bool) owner {
	pid := c.fs.ProcessOf(driverPID)
	stat, err := c.fs.Stat(pid)
	// ddptop itself has the device open, and never a context.
	if err != nil || inDoubt && (pid == c.fs.Self() || !c.fs.OpensGPU(pid).Or(true)) {
		slog.Debug("proc", "unresolved", driverPID, "error", err)
		return owner{dead: errors.Is(err, proc.ErrZombie)}
	}
	f := c.followed[pid]
	if c.follows(stat.ProcessID) {
		c.reread(f, stat) // it may have been read between its fork and its exec
	} else {
		f = c.describe(stat)
	}
	f.ofJob = true
	c.followed[pid] = f
	return owner{process: f.ProcessID}
}

// scanSchedule rate-limits the reading of the whole process table.
type scanSchedule struct {
	last time.Time
	owed bool
}

// takeTurn reports whether to scan now, given whether any pid is unresolved, and whether one is newly so.
func (s *scanSchedule) takeTurn(now time.Time, unresolved, fresh bool) bool {
	const (
		soonest = 5 * time.Second
		latest  = 5 * time.Minute
	)
	s.owed = unresolved && (s.owed || fresh)
	spacing := latest
	if s.owed {
		spacing = soonest
	}
	if !unresolved || now.Sub(s.last) < spacing {
		return false
	}
	s.last = now
	s.owed = false
	return true
}

// scanForOpeners follows whoever may be behind a pid that names no process: the ranks, where the driver
// gives host pids, or the workers of a dead rank, which inherited its device files.
func (c *Collector) scanForOpeners() (found bool) {
	self := c.fs.Self()
	for _, stat := range c.fs.Stats(c.fs.PIDs(), nil) {
		pid := stat.PID
		f := c.followed[pid]
		if stat.Err != nil || pid == self || f != nil && (f.holds || f.OpensGPU) || !c.opensGPU(stat.Stat) {
			continue
		}
		if f == nil {
			f = c.describe(stat.Stat)
		}
		program := *f.Program
		program.OpensGPU = true
		f.Program = &program
		f.ofJob = true
		f.holds = c.host.InContainer
		f.vital = f.vital || f.holds
		c.followed[pid] = f
		found = true
	}
	return found
}

// opensGPU takes a loader worker's name as the sign where open files cannot be seen. On the host only
// Python is looked at, which spares listing the files of every process.
func (c *Collector) opensGPU(stat proc.Stat) bool {
	isLoader := stat.Name == launcher.LoaderName
	mayBeWorker := isLoader || strings.HasPrefix(stat.Name, "python") || stat.Name == "pt_main_thread"
	return (mayBeWorker || c.host.InContainer) && c.fs.OpensGPU(stat.PID).Or(isLoader)
}
