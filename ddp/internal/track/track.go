// Package track follows jobs, ranks and GPUs over time. It matches each fresh grouping with what it knew
// (bind.go), gives each of the driver's rows an owner (ownership.go), measures (rank.go) and notices ends
// (ending.go). It judges nothing: the detectors read what it has measured.
package track

import (
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Tracker follows every host that it is given.
type Tracker struct {
	since, now time.Time
	hosts      []*host
	byName     map[string]*host
	live       []*job
	ended      []*job
	justEnded  []*job // at the latest look
	// runs are those that it saw end, and knownRuns those of the recorders.
	runs, knownRuns []*state.Run
	runsChanged     bool
	known           []prior.Job
	labels          int
	serials         int
	keeps           Keeps
	look            Look
}

// Keeps says how much of what has ended is remembered.
type Keeps struct {
	MaxJobs int
	// LoneProcesses is true if those that ended without a failure count among them.
	LoneProcesses bool
}

// Look is what a set of Samples has brought. It, and all that it points to, holds good until the next one.
type Look struct {
	// Jobs has each job whose host was read, and each that has just ended.
	Jobs []Measured[state.Job]
	GPUs []Measured[state.GPU]
	// Events tell of starts, restarts and ends.
	Events []state.Event
	// ForgottenJobs and ForgottenGPUs are no longer tracked, so nothing should be said of them.
	ForgottenJobs []string
	ForgottenGPUs []state.Slot
}

// Measured is a job or a GPU, with the time on its own clock.
type Measured[T any] struct {
	Subject *T
	At      state.Moment
}

// New returns a Tracker that knows nothing yet.
func New(keeps Keeps) *Tracker { return &Tracker{byName: map[string]*host{}, keeps: keeps} }

// Observe takes at most one Sample for each host. Hosts that are left out stay as they were.
func (t *Tracker) Observe(samples []sample.Sample) *Look {
	t.look = Look{Jobs: t.look.Jobs[:0], GPUs: t.look.GPUs[:0]}
	if samples[0].Origin == sample.FromTrainingLog { // a file is played by itself
		t.retell(&samples[0])
		return &t.look
	}
	t.now = t.timeOf(samples)
	if t.since.IsZero() {
		t.since = t.now
	}
	for _, h := range t.hosts {
		h.fresh = false
	}
	regrouped := false
	for i := range samples {
		s := &samples[i]
		h := t.host(s.Host.Name)
		t.noteExits(h, s.Exits)
		h.observe(s)
		regrouped = regrouped || h.fresh && h.regrouped
	}
	if regrouped {
		t.bind()
	}
	for _, j := range t.live {
		t.follow(j)
	}
	t.retireEnded()
	if regrouped || t.runsChanged {
		t.runsChanged = false
		for _, j := range t.live {
			t.setBesideEarlierRuns(j)
		}
	}
	for _, h := range t.hosts {
		h.measure(t.now, &t.look)
	}
	return &t.look
}

// timeOf returns the time of a look. Hosts' clocks differ a little, and leaving out the one that is ahead must
// not pass for a step back.
func (t *Tracker) timeOf(samples []sample.Sample) time.Time {
	var latest time.Time
	steppedBack := false
	for i := range samples {
		s := &samples[i]
		if s.Time.After(latest) {
			latest = s.Time
		}
		h := t.byName[s.Host.Name]
		if h != nil && s.Err == "" && s.Time.Before(h.last.Time) {
			steppedBack = true
		}
	}
	behind := t.now.Sub(latest)
	onlyLags := !steppedBack && behind > 0 && behind < threshold.ShortestGap
	if latest.IsZero() || onlyLags {
		return t.now
	}
	return latest
}

func (t *Tracker) host(name string) *host {
	if t.byName[name] == nil {
		t.byName[name] = &host{name: name, history: figure.NewHistory(figure.OfHost)}
		t.hosts = append(t.hosts, t.byName[name])
	}
	return t.byName[name]
}

func (t *Tracker) follow(j *job) {
	fresh, first := false, false
	for _, h := range j.hosts() {
		fresh = fresh || h.fresh
		first = first || h.fresh && h.looks == 1
	}
	j.findPresent()
	if !fresh {
		return
	}
	at := j.clock.advance(t.now, first)
	j.measure(at)
	j.recallPeaks(at.Now)
	j.recallReadings(t.since, at.Now)
	j.noticeEnd(at)
	if j.End == nil {
		t.report(j, at)
	}
}

func (t *Tracker) report(j *job, at state.Moment) {
	j.gather()
	j.noteNearLimit(at.Now)
	t.look.Jobs = append(t.look.Jobs, Measured[state.Job]{&j.Job, at})
}

// tell notes an event, whose sentence begins with the job's name.
func (t *Tracker) tell(j *job, at time.Time, what string) {
	text := humanize.Capital(humanize.JobName(&j.Job)) + " " + what
	t.look.Events = append(t.look.Events, state.Event{At: at, JobID: j.ID, Text: text})
}

// ManyHosts reports whether sentences must say which host they mean.
func (t *Tracker) ManyHosts() bool { return len(t.hosts) > 1 }

// Job returns the living job with this id, or nil. It holds good until the next look.
func (t *Tracker) Job(id string) *state.Job {
	for _, j := range t.live {
		if j.ID == id {
			return &j.Job
		}
	}
	return nil
}

// GPU returns the card of a slot, or nil. It holds good until the next look.
func (t *Tracker) GPU(s state.Slot) *state.GPU {
	h := t.byName[s.Host]
	if h == nil {
		return nil
	}
	at, known := h.findCard(s.GPU)
	if !known {
		return nil
	}
	return &h.cards[at].GPU
}

// Since is the time of the first look.
func (t *Tracker) Since() time.Time { return t.since }
