package cli

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/linux/runner"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// maxClosingJobs is how many of a sweep's jobs get closing lines.
const maxClosingJobs = 3

// ownJobs follows the jobs that run's command starts, among all those of the host. It is safe for concurrent use.
type ownJobs struct {
	command []string
	process *runner.Job
	started time.Time
	alerts  *alert.Watcher

	lock    sync.Mutex
	last    *state.State
	running map[string]bool // by id
	ended   []plain.Ending
	closed  bool
}

func newOwnJobs(command []string, process *runner.Job, alerts *alert.Watcher) *ownJobs {
	return &ownJobs{command: command, process: process, started: time.Now(), alerts: alerts, running: map[string]bool{}}
}

func (o *ownJobs) observe(look []sample.Sample, s *state.State) {
	o.lock.Lock()
	defer o.lock.Unlock()
	if o.closed {
		return
	}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		isOurs := func(r state.Rank) bool {
			return !r.Gone && descends(look[0].Processes, r.PID.Or(0), o.process.KeeperPID)
		}
		if j.End == nil && !o.running[j.ID] && slices.ContainsFunc(j.Ranks, isOurs) {
			o.running[j.ID] = true
		}
	}
	if len(o.running) > 0 {
		o.alerts.ObserveFindings(state.Filter{Jobs: slices.Collect(maps.Keys(o.running))}.Apply(s))
	}
	for _, j := range s.JustEnded {
		switch {
		case !o.running[j.ID]:
		case s.Job(j.ID) != nil:
			o.end(j, s)
		default: // a lone process is forgotten as it ends, with its findings
			o.end(j, o.last)
		}
	}
	maps.DeleteFunc(o.running, func(id string, _ bool) bool {
		j := s.Job(id)
		return j == nil || j.End != nil
	})
	o.last = s
}

func descends(processes []sample.Process, pid, ancestor int) bool {
	for range processes { // which bounds a loop of reused pids
		at := slices.IndexFunc(processes, func(p sample.Process) bool { return p.PID == pid })
		if at < 0 {
			return false
		}
		pid = processes[at].Parent
		if pid == ancestor {
			return true
		}
	}
	return false
}

func (o *ownJobs) end(j state.Job, s *state.State) {
	o.alerts.TellEnd(j)
	o.ended = append(o.ended, plain.Ending{Job: j, State: state.Filter{Jobs: []string{j.ID}}.Apply(s)})
	o.ended = o.ended[max(len(o.ended)-maxClosingJobs, 0):]
}

// awaitEnds returns once no job is known to be running.
func (o *ownJobs) awaitEnds(timeout time.Duration) {
	isRunning := func() bool {
		o.lock.Lock()
		defer o.lock.Unlock()
		return len(o.running) > 0
	}
	for limit := time.Now().Add(timeout); isRunning() && time.Now().Before(limit); {
		time.Sleep(10 * time.Millisecond)
	}
}

// close is for after the command's end. Its status stands in for any end that was not seen, so that --on-end also
// tells of a crash before the first GPU, or on a host with no driver.
func (o *ownJobs) close() []plain.Ending {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.closed = true
	end := &state.End{At: time.Now(), Verdict: verdictOf(o.process.Status)}
	for _, id := range slices.Sorted(maps.Keys(o.running)) {
		j := *o.last.Job(id)
		j.End = end
		o.end(j, o.last)
	}
	if len(o.ended) == 0 || end.Cause != state.Finished && o.ended[len(o.ended)-1].Job.End.Cause == state.Finished {
		o.alerts.TellEnd(state.Job{
			Lone: true, Launcher: state.UnknownLauncher, User: os.Getenv("USER"), Command: strings.Join(sanitize.Args(o.command), " "),
			Phase: state.Ended, Started: o.started, End: end,
		})
	}
	return o.ended
}

func verdictOf(status sample.ExitStatus) state.Verdict {
	signal := syscall.Signal(status.Signal)
	switch {
	case signal == unix.SIGINT || signal == unix.SIGTERM:
		return state.Verdict{Cause: state.Stopped, Signal: unix.SignalName(signal)}
	case signal != 0:
		return state.Verdict{Cause: state.Signalled, Signal: unix.SignalName(signal)}
	case status.Code != 0:
		return state.Verdict{Cause: state.Exception, ExitCode: opt.Of(status.Code)}
	}
	return state.Verdict{Cause: state.Finished, ExitCode: opt.Of(0)}
}
