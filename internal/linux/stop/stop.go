// Package stop ends a job's processes, and no others.
package stop

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Target is one process to signal.
type Target struct {
	sample.ProcessID
	What   string // "launcher", "rank 3" or a helper's role
	IsRank bool
	Bytes  opt.Value[int64]
}

// Plan lists what stopping a job takes, in order: the launcher goes first, so that it restarts nothing.
// If only is not empty, it covers just those ranks and their workers.
func Plan(j *state.Job, only []int) ([]Target, error) {
	var launchers, ranks, workers []Target
	chosen := func(rank opt.Value[int]) bool {
		number, known := rank.Get()
		return len(only) == 0 || (known && slices.Contains(only, number))
	}
	for _, r := range j.Ranks {
		switch {
		case r.Gone || !chosen(opt.Of(r.Number)):
		case r.Program == nil || r.PIDInferred:
			return nil, errors.New("its pids cannot be verified from here")
		default:
			target := Target{ProcessID: r.Program.ProcessID, What: "rank " + strconv.Itoa(r.Number), IsRank: true, Bytes: opt.Sum(r.Bytes, r.StrayBytes)}
			if j.Lone {
				target.What = "process"
			}
			ranks = append(ranks, target)
		}
	}
	for _, h := range j.Helpers {
		target := Target{ProcessID: h.Program.ProcessID, What: string(h.Role)}
		switch {
		case !chosen(h.Rank) || !h.Dedicated:
		case h.Role != state.JobLauncher:
			workers = append(workers, target)
		case !launcher.IsShell(h.Program):
			launchers = append(launchers, target)
		}
	}
	slices.SortFunc(launchers, func(a, b Target) int { // the outermost first
		return cmp.Or(cmp.Compare(a.StartTicks, b.StartTicks), cmp.Compare(a.PID, b.PID))
	})
	targets := slices.DeleteFunc(slices.Concat(launchers, ranks, workers), func(t Target) bool { return t.PID == 1 })
	if len(targets) == 0 {
		return nil, errors.New("it has no process that may be stopped")
	}
	return targets, nil
}

// Send signals each target that is still the process it was, and calls beforeSignal for it first. It never signals
// pid 1, ddptop itself or one of its ancestors.
func Send(fs *proc.FS, targets []Target, signal syscall.Signal, beforeSignal func(sample.ProcessID)) error {
	if !fs.NumbersAsKernel() {
		return errors.New("/proc belongs to another pid namespace, so its pids cannot be signalled from here")
	}
	own := map[int]bool{}
	for pid := fs.Self(); pid > 0 && !own[pid]; {
		own[pid] = true
		stat, err := fs.Stat(pid)
		if errors.Is(err, proc.ErrBlocked) {
			return fmt.Errorf("pid %d, which started ddptop: %w", pid, err)
		}
		pid = stat.Parent
	}
	var first error
	for _, target := range targets {
		if own[target.PID] || target.PID <= 1 {
			continue
		}
		err := send(fs, target.ProcessID, signal, beforeSignal)
		if err != nil && first == nil {
			first = fmt.Errorf("pid %d: %w", target.PID, err)
		}
	}
	return first
}

// send opens the process before it checks the start time. Where the kernel has pidfds, os.Process holds one,
// so the pid cannot pass to another process between the check and the signal.
func send(fs *proc.FS, id sample.ProcessID, signal syscall.Signal, beforeSignal func(sample.ProcessID)) error {
	process, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	stat, err := fs.Stat(id.PID)
	if errors.Is(err, proc.ErrBlocked) {
		return err
	}
	if stat.ProcessID != id {
		return nil // it has ended
	}
	err = process.Signal(syscall.Signal(0)) // only asks, since a refusal must not count as a stop
	if err == nil {
		beforeSignal(id)
		err = process.Signal(signal)
	}
	if err == nil && stat.Usage.Suspended { // after Ctrl-Z it acts on nothing until it runs again
		err = process.Signal(syscall.SIGCONT)
	}
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}
