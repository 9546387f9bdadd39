// Package local joins the driver's figures and /proc into Samples of this host.
//
// It reads only GPU holders, their ancestors and their jobs' processes, so that a look costs the same on a
// host with five thousand other processes as on an empty one.
package local

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source"
)

const (
	// slowPeriod spaces the reading of workers, ancestors and the host's load while nothing comes or goes.
	slowPeriod = 5 * time.Second
	// unsettledFor is how long after a change the process tree is still read on every look.
	unsettledFor = 10 * time.Second
	// firstLimitsTimeout is how long the first look may wait for the limits on CPUs and RAM, all together.
	firstLimitsTimeout = 500 * time.Millisecond
)

// Driver is the part of gpu.Driver that a Collector needs.
type Driver interface {
	Versions() (driver, cuda string)
	Read() []sample.GPU
}

// Collector makes the Samples of one host. Only its Stops may be used concurrently.
type Collector struct {
	driver    Driver
	fs        *proc.FS
	host      sample.Host
	load      sample.Load
	lastGPUs  []sample.GPU
	followed  map[int]*followed
	families  families      // as of the last reading of the process tree
	owners    map[int]owner // by the driver's pid
	exits     *exitWatch    // nil where nobody would see an exit
	outputs   *outputWatch
	ram       *ramWatch      // nil for a single look
	stacks    *stackWatch    // nil where no stacks are read
	cpuLimits *cpuLimitWatch // nil where none are read
	quotas    *quotaWatch
	kin       kinSearch
	scans     scanSchedule

	lastSlow, lastChange time.Time
	// treeIsNew says that the process tree or a Program was read since the subjects of stacks were chosen.
	treeIsNew bool
}

// followed is a process that is in the Samples.
type followed struct {
	sample.Process
	// vital marks GPU holders, past or present, and their launchers: they are read on every look.
	vital bool
	// ofJob marks what stays until it exits. The rest is there only as somebody's ancestor.
	ofJob bool
	// holds marks GPU holders, past or present.
	holds bool
	// incomplete marks a Program of which some file has not answered yet.
	incomplete bool
	// ioAsked marks a holder whose I/O was read once. From then on it is read along with its stat.
	ioAsked bool
}

// New returns a Collector for single looks.
func New(driver Driver, fs *proc.FS) *Collector {
	return &Collector{driver: driver, fs: fs, host: fs.Host(), followed: map[int]*followed{}, owners: map[int]owner{}, quotas: newQuotaWatch(fs)}
}

// WatchExits makes later Samples say what ended processes left behind.
func (c *Collector) WatchExits(stops *Stops) { c.exits = newExitWatch(c.fs, stops) }

// Watch takes a look once an interval, until the context ends.
func (c *Collector) Watch(ctx context.Context, interval time.Duration, observe source.Observe) {
	source.Every(ctx, interval, func() { observe(c.look()) })
}

func (c *Collector) look() sample.Sample {
	look := c.Sample(time.Now)
	look.Host.ViewerUID = os.Geteuid()
	return look
}

// Sample takes one look. It blocks for as long as the driver does.
func (c *Collector) Sample(clock func() time.Time) sample.Sample {
	gpus := c.readDriver()
	stacks := c.stacks.take() // before the clock is read, so that none is later than its Sample
	began := time.Now()
	s := c.readProcesses(gpus, clock())
	took := time.Since(began)
	if c.exits != nil {
		spent := c.exits.takeSpent()
		slog.Debug("exits", "took", spent, "watched", len(c.exits.watched), "ended", len(s.Exits))
		took -= spent
	}
	slog.Debug("proc", "took", took, "processes", len(s.Processes))
	c.quotas.schedule(&s, c.followed)
	c.cpuLimits.schedule(c.families, s.Time)
	if c.treeIsNew {
		c.treeIsNew = false
		c.stacks.choose(c.followed)
	}
	if c.stacks.await() {
		stacks = append(stacks, c.stacks.take()...)
		s.Time = clock()
	}
	c.quotas.fillIn(&s)
	c.cpuLimits.fillIn(s.Processes)
	s.Stacks = stacks
	s.UnreadStacks = c.stacks.unread()
	return s
}

func (c *Collector) readDriver() []sample.GPU {
	began := time.Now()
	gpus := c.driver.Read()
	c.host.Driver, c.host.CUDA = c.driver.Versions() // a reload may bring others
	slog.Debug("driver", "took", time.Since(began), "gpus", len(gpus))
	for i := range gpus {
		if gpus[i].Err != "" {
			slog.Debug("driver", "gpu", gpus[i].Index, "error", gpus[i].Err)
		}
	}
	return gpus
}

// readProcesses makes a Sample of the driver's figures and what /proc says of their processes.
func (c *Collector) readProcesses(gpus []sample.GPU, now time.Time) sample.Sample {
	slow := now.Sub(c.lastSlow) >= slowPeriod
	isUrgent := func(f *followed) bool { return f.vital || f.incomplete }
	exits, changed := c.refresh(gpus, now, func(f *followed) bool { return slow || isUrgent(f) })
	c.keepHolders(gpus)
	holdersChanged := c.resolveOwners(gpus, now)
	if (changed || holdersChanged) && !c.lastSlow.IsZero() {
		c.lastChange = now
	}
	unsettled := now.Sub(c.lastChange) < unsettledFor
	if unsettled && !slow {
		more, _ := c.refresh(gpus, now, func(f *followed) bool { return !isUrgent(f) })
		exits = append(exits, more...)
	}
	if slow || unsettled {
		c.treeIsNew = true
		c.findKin(now)
		c.families = familiesOf(c.followed)
		c.exits.watch(c.followed, now)
		c.outputs.find(c.followed, now)
	}
	if slow {
		c.lastSlow = now
		c.load = c.fs.Load()
		for pid, f := range c.followed {
			if f.holds && !f.ioAsked {
				f.ioAsked = true
				f.Usage.IOBytes = c.fs.IOBytes(pid)
			}
		}
	}
	processes := make([]sample.Process, 0, len(c.followed))
	for _, f := range c.followed {
		processes = append(processes, f.Process)
	}
	slices.SortFunc(processes, func(a, b sample.Process) int { return cmp.Compare(a.PID, b.PID) })
	c.ram.attach(processes, c.families, now)
	return sample.Sample{
		Time: now, Host: c.host, Load: c.load, GPUs: gpus, Processes: processes, Outputs: c.outputs.look(now), Exits: exits,
		Blocked: c.blocked(),
	}
}

// blocked returns the pids that matter here and whose files do not answer.
func (c *Collector) blocked() []int {
	return list.Filter(c.fs.Blocked(), func(pid int) bool {
		_, listed := c.owners[pid]
		return listed || c.followed[pid] != nil
	})
}

// refresh reads the chosen processes again. It reports a change if a vital one ended, got a new parent, or
// answered at last.
func (c *Collector) refresh(gpus []sample.GPU, now time.Time, chosen func(*followed) bool) (exits []sample.Exit, changed bool) {
	slow := now.Sub(c.lastSlow) >= slowPeriod
	pids := make([]int, 0, len(c.followed))
	var withIO []int
	for pid, f := range c.followed {
		if chosen(f) {
			pids = append(pids, pid)
		}
		if slow && f.ioAsked {
			withIO = append(withIO, pid)
		}
	}
	for i, result := range c.fs.Stats(pids, withIO) {
		pid := pids[i]
		f := c.followed[pid]
		stat, err := result.Stat, result.Err
		if errors.Is(err, proc.ErrBlocked) {
			continue
		}
		if err != nil || stat.ProcessID != f.ProcessID || stat.Defunct && !c.keepsGPU(f, gpus) {
			slog.Debug("proc", "gone", pid, "error", err)
			delete(c.followed, pid)
			changed = changed || f.vital
			exit, watched := c.exits.ended(f.ProcessID, now)
			exit.Log, exit.LogRead = c.outputs.ended(f.ProcessID, now)
			if watched {
				exits = append(exits, exit)
			}
			continue
		}
		// In the middle of exec, a process has its new name but no command line yet.
		mayBeInExec := len(f.Args) == 0 && now.Sub(f.Started) < youth
		wasIncomplete := f.incomplete
		if stat.Name != f.Name || stat.Defunct != f.Defunct || mayBeInExec || f.incomplete {
			c.reread(f, stat)
		}
		changed = changed || wasIncomplete && !f.incomplete
		changed = changed || f.vital && stat.Parent != f.Parent
		if !slices.Contains(withIO, pid) {
			stat.Usage.IOBytes = f.Usage.IOBytes
		}
		f.Parent = stat.Parent
		f.Session = stat.Session
		f.Usage = stat.Usage
	}
	slices.SortFunc(exits, func(a, b sample.Exit) int { return cmp.Compare(a.PID, b.PID) })
	return exits, changed
}

// reread takes a process's new name and command line. What a new title wiped, or cannot be read now, is kept.
func (c *Collector) reread(f *followed, stat proc.Stat) {
	program, complete := c.fs.Program(stat)
	c.treeIsNew = true
	f.incomplete = !complete
	exiting := len(program.Args) == 0
	if exiting || program.VarsAccess != sample.VarsRead && f.VarsAccess == sample.VarsRead {
		program.Vars = f.Vars
		program.VarsAccess = f.VarsAccess
	}
	if exiting {
		program.Args = f.Args
	}
	program.Folder = cmp.Or(program.Folder, f.Folder)
	program.OpensGPU = f.OpensGPU
	if !reflect.DeepEqual(program, f.Program) { // a new pointer would have the host grouped and recorded anew
		f.Program = program
	}
}

// follows reports whether this very process is followed, and not another that has its pid.
func (c *Collector) follows(id sample.ProcessID) bool {
	f := c.followed[id.PID]
	return f != nil && f.ProcessID == id
}

// read returns a process that is followed already, or reads it without following it yet.
func (c *Collector) read(pid int) (*followed, error) {
	if f, ok := c.followed[pid]; ok {
		return f, nil
	}
	if pid <= 0 {
		return nil, errors.ErrUnsupported
	}
	stat, err := c.fs.Stat(pid)
	if err != nil {
		return nil, err
	}
	if stat.Defunct { // such a process counts only as a holder
		return nil, proc.ErrZombie
	}
	return c.describe(stat), nil
}

func (c *Collector) describe(stat proc.Stat) *followed {
	program, complete := c.fs.Program(stat)
	process := sample.Process{Program: program, Parent: stat.Parent, Session: stat.Session, Usage: stat.Usage}
	return &followed{Process: process, incomplete: !complete}
}
