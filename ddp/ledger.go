package ddp

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
)

// ledger keeps every finding that was raised, and the events. It names no kind.
type ledger struct {
	entries               []*entry // the oldest first
	events                []state.Event
	maxCleared, maxEvents int
}

// entry is a finding as it was last seen.
type entry struct {
	state.Finding
	stands bool
}

// update takes what stood of one job or GPU and what has been found now, and returns what stands.
func (l *ledger) update(stood []*entry, found []state.Finding, now time.Time) []*entry {
	standing := make([]*entry, 0, len(found))
	for _, f := range slices.Backward(found) { // so that of one look's events, the most telling is the latest
		standing = append(standing, l.uphold(stood, f, now))
	}
	for _, e := range stood {
		if !slices.Contains(standing, e) {
			l.clear(e)
		}
	}
	return standing
}

func (l *ledger) uphold(stood []*entry, f state.Finding, now time.Time) *entry {
	var e *entry
	at := slices.IndexFunc(stood, func(e *entry) bool { return e.Key == f.Key })
	if at >= 0 {
		e = stood[at]
	} else {
		e = l.raise(f.Key, now)
	}
	if at < 0 || f.Severity > e.Severity {
		l.note(state.Event{At: now, JobID: f.JobID, Severity: f.Severity, Text: f.Summary, FindingKey: f.Key})
	}
	f.FirstSeen = e.FirstSeen
	f.LastSeen = now
	e.Finding = f
	return e
}

// raise returns the entry for a finding. One that comes straight back is the same finding still.
func (l *ledger) raise(key string, now time.Time) *entry {
	for _, e := range slices.Backward(l.entries) {
		if e.Key == key && now.Sub(e.LastSeen) < threshold.NewsLasts {
			e.stands = true
			return e
		}
	}
	e := &entry{Finding: state.Finding{Key: key, FirstSeen: now}, stands: true}
	l.entries = append(l.entries, e)
	cleared := list.Filter(l.entries, func(e *entry) bool { return !e.stands })
	if len(cleared) > l.maxCleared {
		l.drop(slices.MinFunc(cleared, func(a, b *entry) int { return cmp.Compare(a.Severity, b.Severity) }))
	}
	return e
}

func (l *ledger) clear(e *entry) {
	e.stands = false
	if e.Provisional {
		l.drop(e)
	}
}

// retract strikes out the findings of something that is no longer tracked.
func (l *ledger) retract(entries []*entry) {
	for _, e := range entries {
		l.drop(e)
	}
}

func (l *ledger) drop(e *entry) {
	l.entries = slices.DeleteFunc(l.entries, func(other *entry) bool { return other == e })
}

// note keeps the events in order of time. It only appends, or moves to a new slice, since States share the old one.
func (l *ledger) note(event state.Event) {
	if len(l.events) >= l.maxEvents {
		l.events = slices.Clone(l.events[l.maxEvents/4:])
	}
	at := sort.Search(len(l.events), func(i int) bool { return l.events[i].At.After(event.At) })
	if at < len(l.events) {
		l.events = slices.Clone(l.events)
	}
	l.events = slices.Insert(l.events, at, event)
}

func (l *ledger) addTo(s *state.State) {
	s.Events = slices.Clip(l.events)
	for _, e := range l.entries {
		if e.stands {
			s.Findings = append(s.Findings, e.Finding)
		} else {
			s.Cleared = append(s.Cleared, e.Finding)
		}
	}
	slices.SortStableFunc(s.Findings, state.WorstFirst)
}
