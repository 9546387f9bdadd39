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
	// eventsShared is true while a State holds events, which must then be copied before they change.
	eventsShared bool
}

// entry is a finding as it was last seen.
type entry struct {
	state.Finding
	stands bool
	// toldInWarmUp is true while its latest event is from a warm-up that has not ended.
	toldInWarmUp bool
	// ranks is how many its job had when the finding was last seen.
	ranks int
	// beforeLoss is the finding as it was before its job lately lost a rank, and else nil.
	beforeLoss *state.Finding
}

// update takes what stood of one job or GPU and what has been found now, and returns what stands.
func (l *ledger) update(stood []*entry, found []state.Finding, ranks int, now time.Time, inWarmUp bool) []*entry {
	standing := make([]*entry, 0, len(found))
	for _, f := range found {
		standing = append(standing, l.enter(stood, f, ranks, now, inWarmUp))
	}
	for _, e := range stood {
		if !slices.Contains(standing, e) {
			l.clear(e, inWarmUp)
		}
	}
	return standing
}

// enter raises a finding or brings its entry up to date, and tells of it if it is new or worse.
func (l *ledger) enter(stood []*entry, f state.Finding, ranks int, now time.Time, inWarmUp bool) *entry {
	var e *entry
	at := slices.IndexFunc(stood, func(e *entry) bool { return e.Key == f.Key })
	if at >= 0 {
		e = stood[at]
	} else {
		e = l.raise(f, now)
	}
	e.toldInWarmUp = e.toldInWarmUp && inWarmUp
	switch {
	case at < 0 || f.Severity > e.Severity:
		l.note(state.Event{At: now, JobID: f.JobID, Severity: f.Severity, Text: f.Summary, FindingKey: f.Key, Raised: seenAt(f, now)})
		e.toldInWarmUp = inWarmUp && !f.Traits.Episodic && !f.Traits.TellsOfEnd
	case e.toldInWarmUp && f.Summary != e.Summary: // its first figures were only those of a job still growing
		l.reword(seenAt(f, now), f.Summary)
	}
	for _, key := range f.Explained {
		if !slices.Contains(e.Explained, key) {
			l.absorb(e, key, now)
		}
	}
	f.FirstSeen = e.FirstSeen
	f.LastSeen = now
	e.noteRanks(ranks, f, now)
	e.Finding = f
	return e
}

// noteRanks is told how many ranks the job has, before the entry takes its next words. Ranks end one by one, and
// what is found of the last of them would blame the wrong one.
func (e *entry) noteRanks(count int, next state.Finding, now time.Time) {
	if count < e.ranks && e.beforeLoss == nil && !next.Traits.TellsOfEnd {
		whole := e.Finding
		e.beforeLoss = &whole
	}
	e.ranks = count
	if e.beforeLoss != nil && (next.Severity > e.beforeLoss.Severity || now.Sub(e.beforeLoss.LastSeen) > threshold.EndingLasts) {
		e.beforeLoss = nil
	}
}

// absorb makes the recent record of an effect, which was raised before its cause was known, a part of the cause's.
func (l *ledger) absorb(cause *entry, effectKey string, now time.Time) {
	isRecent := func(e *entry) bool { return e.Key == effectKey && now.Sub(e.LastSeen) < threshold.NewsLasts }
	for _, effect := range list.Filter(l.entries, isRecent) {
		l.drop(effect)
		effect.toldInWarmUp = false
		if effect.FirstSeen.Before(cause.FirstSeen) {
			cause.FirstSeen = effect.FirstSeen
		}
		l.ownEvents()
		for i, event := range l.events {
			if event.FindingKey == effectKey && !event.At.Before(effect.FirstSeen) {
				l.events[i].FindingKey = cause.Key
			}
		}
	}
}

// raise returns the entry for a finding: the last of its key, if this continues that, or else a new one.
func (l *ledger) raise(f state.Finding, now time.Time) *entry {
	for _, e := range slices.Backward(l.entries) {
		if e.Key != f.Key {
			continue
		}
		if !e.isContinuedBy(f, now) {
			break
		}
		e.stands = true
		return e
	}
	e := &entry{Finding: state.Finding{Key: f.Key, FirstSeen: now}, stands: true}
	l.entries = append(l.entries, e)
	cleared := list.Filter(l.entries, func(e *entry) bool { return !e.stands })
	if len(cleared) > l.maxCleared {
		l.drop(slices.MinFunc(cleared, func(a, b *entry) int { return cmp.Compare(a.Severity, b.Severity) }))
	}
	return e
}

// isContinuedBy is true of a finding that comes straight back, unless its words would replace worse news.
func (e *entry) isContinuedBy(f state.Finding, now time.Time) bool {
	if now.Sub(e.LastSeen) >= threshold.NewsLasts || f.Severity < e.Severity {
		return false
	}
	wasTrifling := e.Severity == state.Info && e.LastSeen.Sub(e.FirstSeen) < threshold.NewsLasts
	return !f.Traits.Episodic || wasTrifling
}

func (l *ledger) clear(e *entry, inWarmUp bool) {
	e.stands = false
	e.ranks = 0
	if whole := e.beforeLoss; whole != nil {
		whole.FirstSeen = e.FirstSeen
		whole.LastSeen = e.LastSeen
		e.Finding = *whole
		e.beforeLoss = nil
	}
	switch {
	case e.Provisional:
		l.drop(e)
		l.ownEvents()
		l.events = slices.DeleteFunc(l.events, func(event state.Event) bool {
			return event.FindingKey == e.Key && !event.At.Before(e.FirstSeen)
		})
	case e.toldInWarmUp && inWarmUp:
		l.reword(seenAt(e.Finding, e.LastSeen), e.Summary+" That passed in warm-up.")
	}
}

// seenAt copies a finding, for an event to keep.
func seenAt(f state.Finding, now time.Time) *state.Finding {
	f.LastSeen = now
	return &f
}

// reword changes the latest event of a finding.
func (l *ledger) reword(f *state.Finding, text string) {
	l.ownEvents()
	for i := range slices.Backward(l.events) {
		if l.events[i].FindingKey == f.Key {
			l.events[i].Text = text
			l.events[i].Raised = f
			return
		}
	}
}

func (l *ledger) ownEvents() {
	if l.eventsShared {
		l.events = slices.Clone(l.events)
		l.eventsShared = false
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

// note keeps the events in order of time.
func (l *ledger) note(event state.Event) {
	l.ownEvents()
	if len(l.events) >= l.maxEvents {
		l.events = slices.Delete(l.events, 0, l.maxEvents/4)
	}
	at := sort.Search(len(l.events), func(i int) bool { return l.events[i].At.After(event.At) })
	l.events = slices.Insert(l.events, at, event)
}

func (l *ledger) addTo(s *state.State) {
	l.eventsShared = true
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
