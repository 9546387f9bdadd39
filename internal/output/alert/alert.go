// Package alert tells of each new warning once: by a count that rings the bell, and by the user's command.
package alert

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
)

const (
	// A warning that comes back within this time is not new.
	remembered     = 10 * time.Minute
	maxCommands    = 16
	commandTimeout = 10 * time.Minute
)

// Watcher looks at States. Observe belongs to one goroutine; the rest may be called from any.
type Watcher struct {
	scope   state.Filter
	command string
	since   time.Time // of the first State
	told    map[string]told
	running chan struct{}
	count   atomic.Int64
	problem atomic.Pointer[string]
}

type told struct {
	severity state.Severity
	lastSeen time.Time
}

// New returns a Watcher of the findings in scope. The command may be empty.
func New(scope state.Filter, command string) *Watcher {
	return &Watcher{scope: scope, command: command, told: map[string]told{}, running: make(chan struct{}, maxCommands)}
}

// Count is the number of warnings so far that were new, or got worse.
func (w *Watcher) Count() int64 { return w.count.Load() }

// Problem says how the command last failed, or nothing.
func (w *Watcher) Problem() string {
	if problem := w.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// Observe never blocks.
func (w *Watcher) Observe(s *state.State) {
	defer w.forget(s.Time) // last, so that a warning that stands across a gap in the samples is not new
	if w.since.IsZero() || s.Time.Before(w.since) {
		w.since = s.Time
	}
	if len(s.Findings) == 0 {
		return
	}
	for _, f := range w.scope.Apply(s).Findings {
		before := w.told[f.Key].severity
		if f.Severity == state.Info {
			continue
		}
		w.told[f.Key] = told{max(before, f.Severity), s.Time}
		// Restored history brings findings that were news before.
		if f.Severity > before && s.Time.Sub(f.LastSeen) < time.Minute && !f.LastSeen.Before(w.since) {
			w.count.Add(1)
			w.run(jsondoc.FindingOf(s, f))
		}
	}
}

func (w *Watcher) forget(now time.Time) {
	maps.DeleteFunc(w.told, func(_ string, t told) bool { return now.Sub(t.lastSeen) > remembered })
}

// run passes the finding on stdin. No text of a process ever becomes part of the command.
func (w *Watcher) run(f jsondoc.Finding) {
	if w.command == "" {
		return
	}
	var input bytes.Buffer
	if err := jsondoc.Write(&input, f, false); err != nil {
		w.fail(err)
		return
	}
	select {
	case w.running <- struct{}{}:
	default:
		w.fail(fmt.Errorf("%d are still running, so one was skipped", maxCommands))
		return
	}
	crash.Go(func() {
		defer func() { <-w.running }()
		if err := crash.Contain(func() { w.execute(&input) }); err != nil {
			w.fail(err)
		}
	})
}

func (w *Watcher) execute(input io.Reader) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", w.command)
	command.Stdin = input
	command.WaitDelay = time.Second
	// In a session of its own it cannot draw over the view or take its keys, it outlives a closing pane, and
	// a time-out ends all of a pipeline.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	if err := command.Run(); err != nil {
		w.fail(err)
	}
}

func (w *Watcher) fail(err error) {
	slog.Debug("on-finding", "error", err)
	problem := "--on-finding: " + err.Error()
	w.problem.Store(&problem)
}

// Wait gives the commands that are running a little time to take their input, before ddptop exits.
func (w *Watcher) Wait(limit time.Duration) {
	deadline := time.Now().Add(limit)
	for len(w.running) > 0 && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
}
