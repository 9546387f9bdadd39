// Package ddp turns Samples into jobs, ranks, history and findings. It does no I/O and reads no clock, so a
// live node, a simulation, a recording and a remote host all run the same code.
//
// Each look passes through three stages, which are the packages below this one:
//
//	group   one Sample's processes, sorted into launches and ranks
//	track   jobs, ranks and GPUs over time, measured
//	detect  findings, from those measurements alone
//
// This package runs them, and keeps the ledger of what was found.
package ddp

import (
	"maps"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/detect"
	"github.com/ddptop/ddptop/ddp/internal/track"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// retention bounds what a Tracker keeps of the past, and so its memory over months.
type retention struct {
	track.Keeps
	maxCleared, maxEvents int
}

// Tracker follows jobs over time. It is not safe for concurrent use, but the States it returns are.
type Tracker struct {
	tracked *track.Tracker
	ledger  ledger
	kinds   []detect.Kind
	// failures has, for each kind whose detector has panicked, the line that says so.
	failures map[state.Kind]string
	jobs     map[string]*jobWatch
	gpus     map[state.Slot]*watch[state.GPU]
	look     detect.Look
	// knownGPUs is what the recorders know of the cards.
	knownGPUs []prior.GPU
}

// NewTracker returns a Tracker that forgets the oldest of what has ended.
func NewTracker() *Tracker {
	return newTracker(retention{track.Keeps{MaxJobs: 32}, 200, 500})
}

// NewHistoryTracker returns a Tracker that keeps every job and finding, for a report on a span of time.
// Even that is bounded, in case of input that flaps for weeks.
func NewHistoryTracker() *Tracker {
	return newTracker(retention{track.Keeps{MaxJobs: 1600, LoneProcesses: true}, 10_000, 25_000})
}

func newTracker(keeps retention) *Tracker {
	tracked := track.New(keeps.Keeps)
	return &Tracker{
		tracked: tracked, ledger: ledger{maxCleared: keeps.maxCleared, maxEvents: keeps.maxEvents},
		kinds: detect.Kinds(), failures: map[state.Kind]string{},
		jobs: map[string]*jobWatch{}, gpus: map[state.Slot]*watch[state.GPU]{}, look: detect.Look{Job: tracked.Job, GPU: tracked.GPU},
	}
}

// Kinds names every kind of finding.
func Kinds() []state.Kind {
	return list.Map(detect.Kinds(), func(kind detect.Kind) state.Kind { return kind.Name })
}

// Observe takes one look: at most one Sample for each host. Hosts that are left out stay as they were.
func (t *Tracker) Observe(samples ...sample.Sample) {
	if len(samples) == 0 {
		return
	}
	measured := t.tracked.Observe(samples)
	t.look.ManyHosts = t.tracked.ManyHosts()
	for _, event := range measured.Events {
		t.ledger.note(event)
	}
	for _, job := range measured.Jobs {
		t.watchJob(job.Subject, job.At)
	}
	for _, gpu := range measured.GPUs {
		t.watchGPU(gpu.Subject, gpu.At)
	}
	// Only now, since a finding of a GPU may explain one of a job.
	for _, job := range measured.Jobs {
		t.jobs[job.Subject.ID].record(t, job.At.Now, isWarmingUp(job.Subject, job.At))
	}
	for _, gpu := range measured.GPUs {
		t.gpus[slotOf(gpu.Subject)].record(t, gpu.At.Now, false)
	}
	for _, id := range measured.ForgottenJobs {
		if w := t.jobs[id]; w != nil {
			t.ledger.retract(w.standing)
		}
		delete(t.jobs, id)
	}
	for _, slot := range measured.ForgottenGPUs {
		if w := t.gpus[slot]; w != nil {
			t.ledger.retract(w.standing)
		}
		delete(t.gpus, slot)
	}
}

// State returns what is known now.
func (t *Tracker) State() *state.State {
	s := t.tracked.Snapshot()
	t.ledger.addTo(s)
	s.Problems = slices.Sorted(maps.Values(t.failures))
	return s
}
