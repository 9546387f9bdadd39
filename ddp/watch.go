package ddp

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/detect"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/state"
)

// watch holds the detectors of one job or GPU, and what they have found.
type watch[T any] struct {
	// scope makes the keys of its findings unique, and jobID is empty for a GPU.
	scope, jobID string
	detectors    []detector[T]
	// found is what they returned in the previous look, and standing is that in the ledger.
	found    []state.Finding
	standing []*entry
	recalled recalled
	// ranks is how many of a job's are present, and 0 for a GPU.
	ranks int
	// explainedAt is when each finding that is left out last had a cause, by its key.
	explainedAt map[string]time.Time
}

type detector[T any] struct {
	detect.Detector[T]
	kind *detect.Kind
}

type jobWatch struct {
	watch[state.Job]
	restarts int
}

func (t *Tracker) watchJob(j *state.Job, at state.Moment) {
	w := t.jobs[j.ID]
	if w == nil {
		w = &jobWatch{watch[state.Job]{scope: j.ID, jobID: j.ID, detectors: t.detectorsFor(j)}, j.Restarts}
		t.jobs[j.ID] = w
	}
	if w.restarts != j.Restarts {
		w.restarts = j.Restarts
		w.startAfresh()
	}
	if j.End != nil {
		w.detectors = slices.DeleteFunc(w.detectors, func(d detector[state.Job]) bool { return !d.kind.Traits.TellsOfEnd })
	}
	w.ranks = 0
	for range j.PresentRanks {
		w.ranks++
	}
	w.recalled.ofJob(t, j, at.Now)
	w.find(t, j, at)
}

func isWarmingUp(j *state.Job, at state.Moment) bool {
	return !j.PastWarmUp(at.Watched) && j.AnyRank(func(r *state.Rank) bool { return r.Fullest.Known() })
}

func (t *Tracker) detectorsFor(j *state.Job) []detector[state.Job] {
	var detectors []detector[state.Job]
	for i := range t.kinds {
		kind := &t.kinds[i]
		if kind.OnJob != nil && (!kind.NeedsPeers || !j.Lone) {
			detectors = append(detectors, detector[state.Job]{kind.OnJob(), kind})
		}
	}
	return detectors
}

// startAfresh forgets the trends of the last attempt, but not how it ended.
func (w *jobWatch) startAfresh() {
	for i, d := range w.detectors {
		if !d.kind.Traits.TellsOfEnd {
			w.detectors[i].Detector = d.kind.OnJob()
		}
	}
}

func slotOf(g *state.GPU) state.Slot { return state.Slot{Host: g.Host, GPU: g.Index} }

func (t *Tracker) watchGPU(g *state.GPU, at state.Moment) {
	slot := slotOf(g)
	w := t.gpus[slot]
	if w == nil {
		w = &watch[state.GPU]{scope: g.Host}
		for i := range t.kinds {
			if kind := &t.kinds[i]; kind.OnGPU != nil {
				w.detectors = append(w.detectors, detector[state.GPU]{kind.OnGPU(), kind})
			}
		}
		t.gpus[slot] = w
	}
	w.recalled.ofGPU(t, g, at.Now)
	w.find(t, g, at)
}

func (w *watch[T]) find(t *Tracker, subject *T, at state.Moment) {
	t.look.Moment = at
	t.look.Standing = w.found
	w.found = nil
	for _, d := range w.detectors {
		for _, f := range d.run(t, subject) {
			f.Kind = d.kind.Name
			f.Traits = d.kind.Traits
			f.Key = w.scope + "/" + string(f.Kind) + "/" + f.Key
			f.JobID = cmp.Or(f.JobID, w.jobID)
			w.found = append(w.found, f)
		}
	}
	w.addRecalled(t, subject, at.Now)
}

// record enters what was found in the ledger.
func (w *watch[T]) record(t *Tracker, now time.Time, inWarmUp bool) {
	w.explain(t, now)
	// The most telling kind comes last, and so makes the latest event of this look.
	slices.SortStableFunc(w.found, func(a, b state.Finding) int { return cmp.Compare(b.Traits.Order, a.Traits.Order) })
	w.standing = t.ledger.update(w.standing, w.found, w.ranks, now, inWarmUp)
	w.backdate()
}

// run turns a kind off for good if its detector panics.
func (d detector[T]) run(t *Tracker, subject *T) (found []state.Finding) {
	if _, failed := t.failures[d.kind.Name]; failed {
		return nil
	}
	err := crash.Contain(func() { found = d.Detect(subject, &t.look) })
	if err != nil {
		t.failures[d.kind.Name] = fmt.Sprintf("Findings of the kind %s are off, after %v.", d.kind.Name, err)
	}
	return found
}
