// Package alert tells of each new warning and each end once: by a count that rings the bell, and by the user's commands.
package alert

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
)

// A warning that comes back within this time is not new.
const remembered = 10 * time.Minute

// Commands are the user's shell commands. Either may be empty.
type Commands struct{ OnFinding, OnEnd string }

// Watcher looks at States. Observe belongs to one goroutine; the rest may be called from any.
type Watcher struct {
	scope            state.Filter
	onFinding, onEnd *command
	since            time.Time // of the first State
	told             map[string]told
	// running has the ids of the jobs in scope that were seen before their end.
	running map[string]bool
	count   atomic.Int64
}

type told struct {
	severity state.Severity
	lastSeen time.Time
}

// New returns a Watcher of the findings and jobs in scope.
func New(scope state.Filter, commands Commands) *Watcher {
	return &Watcher{
		scope: scope, told: map[string]told{}, running: map[string]bool{},
		onFinding: newCommand("--on-finding", commands.OnFinding), onEnd: newCommand("--on-end", commands.OnEnd),
	}
}

// Count is the number of warnings so far that were new, or got worse.
func (w *Watcher) Count() int64 { return w.count.Load() }

// Problem says how a command last failed, or nothing.
func (w *Watcher) Problem() string { return cmp.Or(w.onEnd.lastProblem(), w.onFinding.lastProblem()) }

// Observe never blocks.
func (w *Watcher) Observe(s *state.State) {
	w.ObserveFindings(s)
	w.observeEnds(s)
}

// ObserveFindings is Observe for a caller that tells of ends itself.
func (w *Watcher) ObserveFindings(s *state.State) {
	defer w.forget(s.Time) // last, so that a warning that stands across a gap in the samples is not new
	if w.since.IsZero() || s.Time.Before(w.since) {
		w.since = s.Time
	}
	for _, f := range w.scope.Findings(s) {
		before := w.told[f.Key].severity
		if f.Severity == state.Info {
			continue
		}
		for _, effect := range f.Explained { // the cause of a warning is no second warning
			before = max(before, w.told[effect].severity)
		}
		w.told[f.Key] = told{max(before, f.Severity), s.Time}
		// Restored history brings findings that were news before.
		if f.Severity > before && s.Time.Sub(f.LastSeen) < time.Minute && !f.LastSeen.Before(w.since) {
			w.count.Add(1)
			runWith(w.onFinding, jsondoc.FindingOf(s, f))
		}
	}
}

func (w *Watcher) forget(now time.Time) {
	maps.DeleteFunc(w.told, func(_ string, t told) bool { return now.Sub(t.lastSeen) > remembered })
}

// observeEnds passes over ends that restored history brings, since those jobs were never seen to run.
func (w *Watcher) observeEnds(s *state.State) {
	if w.onEnd.text == "" {
		return
	}
	for _, j := range s.JustEnded {
		if w.running[j.ID] {
			w.TellEnd(j)
		}
	}
	maps.DeleteFunc(w.running, func(id string, _ bool) bool {
		j := s.Job(id)
		return j == nil || j.End != nil
	})
	for _, j := range w.scope.Apply(s).Jobs {
		if j.End == nil {
			w.running[j.ID] = true
		}
	}
}

// TellEnd runs the command for an end, for a caller that knows better than Observe which jobs count.
func (w *Watcher) TellEnd(j state.Job) { runWith(w.onEnd, jsondoc.JobOf(j)) }

// Wait gives the commands that are running time to finish, before ddptop exits. They run on after that.
func (w *Watcher) Wait(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for len(w.onFinding.running)+len(w.onEnd.running) > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}
