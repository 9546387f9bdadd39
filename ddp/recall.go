package ddp

import (
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/detect"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Recall gives a Tracker of one host what that host's recorders know, in place of what it was given before.
// From the next look on, jobs have the recorders' peaks, and new ones their letters, and all are set beside
// the recorders' runs. A finding of a recorder that has watched for longer stands while that recorder's word is
// fresh and no look contradicts it.
func (t *Tracker) Recall(known *prior.Knowledge) {
	t.knownGPUs = known.GPUs
	t.tracked.Recall(known)
}

// recalled is what a recorder that has watched for longer finds of one job or GPU.
type recalled struct {
	findings []prior.Finding
	seenAt   time.Time
	jobName  string
	// contradictedAt keeps a finding from coming back, by its key, until the recorder has looked again.
	contradictedAt map[string]time.Time
}

func (r *recalled) take(t *Tracker, w prior.Watch, findings []prior.Finding, now time.Time) {
	if w.Outranks(t.tracked.Since(), now) {
		r.findings = findings
		r.seenAt = w.SeenAt
	}
}

func (r *recalled) ofJob(t *Tracker, j *state.Job, now time.Time) {
	r.findings = nil
	if known := t.tracked.Known(j.ID); known != nil && j.End == nil {
		r.take(t, known.Watch, known.Findings, now)
		r.jobName = humanize.Capital(humanize.JobName(j))
	}
}

func (r *recalled) ofGPU(t *Tracker, g *state.GPU, now time.Time) {
	r.findings = nil
	for _, known := range t.knownGPUs {
		if known.Index == g.Index {
			r.take(t, known.Watch, known.Findings, now)
		}
	}
}

// addRecalled adds to what the detectors have found.
func (w *watch[T]) addRecalled(t *Tracker, subject *T, now time.Time) {
	for i := range w.recalled.findings {
		known := &w.recalled.findings[i]
		at := slices.IndexFunc(w.detectors, func(d detector[T]) bool { return d.kind.Name == known.Kind })
		if at < 0 || known.FirstSeen.Sub(t.tracked.Since()) >= threshold.JudgesAloneAfter {
			continue
		}
		support := w.support(w.detectors[at], known, subject, now)
		if support == detect.Contradicted {
			continue
		}
		f := known.Finding
		f.Key = w.scope + "/" + f.Key
		f.JobID = w.jobID
		f.Traits = w.detectors[at].kind.Traits
		f.Summary = strings.Replace(f.Summary, prior.JobName, w.recalled.jobName, 1)
		own := slices.IndexFunc(w.found, func(own state.Finding) bool { return own.Key == f.Key })
		switch {
		case own < 0:
			w.found = append(w.found, f)
		case support == detect.Prevails && f.Severity >= w.found[own].Severity:
			w.found[own] = f
		}
	}
}

func (w *watch[T]) support(d detector[T], known *prior.Finding, subject *T, now time.Time) detect.Support {
	r := &w.recalled
	upholder, upholds := d.Detector.(detect.Upholder[T])
	if !upholds || !r.seenAt.After(r.contradictedAt[known.Key]) {
		return detect.Contradicted
	}
	support := upholder.Upholds(known, subject)
	if support == detect.Contradicted {
		if r.contradictedAt == nil {
			r.contradictedAt = map[string]time.Time{}
		}
		r.contradictedAt[known.Key] = now
	}
	return support
}

// backdate gives what stands the time at which the recorder first saw it.
func (w *watch[T]) backdate() {
	for _, known := range w.recalled.findings {
		for _, e := range w.standing {
			if e.Key == w.scope+"/"+known.Key && known.FirstSeen.Before(e.FirstSeen) {
				e.FirstSeen = known.FirstSeen
			}
		}
	}
}
