package ddp

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
)

// detector watches one job or one card, and returns on each look the findings that stand.
// A Key need only tell a detector's findings from each other.
type detector[T any] interface {
	detect(subject T, at moment) []state.Finding
}

// jobDetectors lists what watches a job. A lone process gets only those that need no peers.
func jobDetectors(lone bool) []detector[*job] {
	if lone {
		return []detector[*job]{&jumpDetector{}, &creepDetector{}, &orphanDetector{}, diedDetector{}}
	}
	return []detector[*job]{
		&strayDetector{}, &skewDetector{}, &jumpDetector{}, &creepDetector{}, &sharedGPUDetector{}, &orphanDetector{},
		&missingRankDetector{}, &stallDetector{}, diedDetector{}, scalingDetector{},
	}
}

func cardDetectors() []detector[*card] {
	return []detector[*card]{&headroomDetector{}, &faultDetector{}}
}

// subject is what detectors watch.
type subject interface{ findingScope() (key, jobID string) }

func (j *job) findingScope() (key, jobID string) { return j.id, j.id }

func (c *card) findingScope() (key, jobID string) { return c.host.name, "" }

// watch runs the detectors of one subject, and keeps what they found.
type watch[T subject] struct {
	clock     clock
	detectors []detector[T]
	standing  []*entry
}

// entry is a finding in the ledger.
type entry struct {
	state.Finding
	key    string // the detector's own
	stands bool
	// unsettled marks one that was raised on a first look, and has not lasted yet.
	unsettled bool
	seen      bool
}

func (w *watch[T]) run(subject T, at moment, book *ledger) {
	for _, d := range w.detectors {
		for _, found := range d.detect(subject, at) {
			w.uphold(subject, found, at, book)
		}
	}
	w.standing = slices.DeleteFunc(w.standing, func(e *entry) bool {
		if !e.seen {
			book.clear(e, at.now)
			return true
		}
		e.seen = false
		return false
	})
}

func (w *watch[T]) uphold(subject T, found state.Finding, at moment, book *ledger) {
	scope, jobID := subject.findingScope()
	i := slices.IndexFunc(w.standing, func(e *entry) bool { return e.Kind == found.Kind && e.key == found.Key })
	isNew := i < 0
	if isNew {
		i = len(w.standing)
		w.standing = append(w.standing, book.raise(scope+"/"+string(found.Kind)+"/"+found.Key, at))
		w.standing[i].key = found.Key
	}
	e := w.standing[i]
	worse := found.Severity > e.Severity
	found.Key, found.JobID = e.Key, cmp.Or(found.JobID, jobID)
	found.Traits = state.Traits{
		Order: slices.Index(state.Kinds(), found.Kind), OfGPU: jobID == "",
		TellsOfEnd: found.Kind == state.KindJobDied, Elsewhere: found.Kind == state.KindStray,
	}
	found.FirstSeen, found.LastSeen = e.FirstSeen, at.now
	e.Finding, e.seen = found, true
	if isNew || worse {
		book.note(state.Event{At: at.now, JobID: found.JobID, Severity: found.Severity, Text: found.Summary, FindingKey: found.Key})
	}
}

// Bounds on what a tracker keeps of the past.
const (
	mostCleared = 200
	mostEvents  = 500
	// Even a report is bounded, in case of input that flaps for weeks.
	historyFactor = 50
)

// ledger keeps every finding that was raised, and the events.
type ledger struct {
	entries  []*entry
	events   []state.Event
	keepsAll bool
}

func (l *ledger) bound(live int) int {
	if l.keepsAll {
		return live * historyFactor
	}
	return live
}

// raise returns the entry for a finding. One that comes straight back is the same finding still.
func (l *ledger) raise(key string, at moment) *entry {
	for _, e := range slices.Backward(l.entries) {
		if e.Key == key && at.now.Sub(e.LastSeen) < newsLasts {
			e.stands, e.unsettled = true, false
			return e
		}
	}
	e := &entry{Finding: state.Finding{Key: key, FirstSeen: at.now}, stands: true, unsettled: at.first}
	l.entries = append(l.entries, e)
	if cleared := filter(l.entries, func(e *entry) bool { return !e.stands }); len(cleared) > l.bound(mostCleared) {
		l.drop(slices.MinFunc(cleared, func(a, b *entry) int { return cmp.Compare(a.Severity, b.Severity) }))
	}
	return e
}

// clear takes a finding down. It is struck out if it proved wrong: skew that a first look caught and that did
// not last, or a death that turned out to be a stop.
func (l *ledger) clear(e *entry, now time.Time) {
	e.stands = false
	passing := e.Kind == state.KindSkew && e.unsettled && now.Sub(e.FirstSeen) < 2*skewSettles
	overturned := e.Kind == state.KindJobDied && e.Severity == state.Critical
	if passing || overturned {
		l.drop(e)
	}
}

func (l *ledger) retract(entries *[]*entry) {
	for _, e := range *entries {
		l.drop(e)
	}
	*entries = nil
}

func (l *ledger) drop(e *entry) {
	l.entries = slices.DeleteFunc(l.entries, func(other *entry) bool { return other == e })
}

// note only appends, or moves to a new slice, since States share the old one.
func (l *ledger) note(event state.Event) {
	if most := l.bound(mostEvents); len(l.events) >= most {
		l.events = slices.Clone(l.events[most/4:])
	}
	if n := len(l.events); n > 0 && event.At.Before(l.events[n-1].At) {
		at, _ := slices.BinarySearchFunc(l.events, event.At, func(e state.Event, t time.Time) int { return cmp.Or(e.At.Compare(t), -1) })
		l.events = slices.Insert(slices.Clone(l.events), at, event)
		return
	}
	l.events = append(l.events, event)
}
