package ddp

import (
	"cmp"
	"slices"
	"time"
)

// moment is the time as a detector sees it. Durations are measured on watched, which stands still across a
// gap in the samples or a step of the clock, so neither can raise a finding.
type moment struct {
	now     time.Time
	watched time.Duration
	// first is true on the first look at a host, which reports what it sees without waiting.
	first bool
	// gap is true if the previous look does not lead up to this one.
	gap bool
}

type clock struct {
	last      time.Time
	intervals [2]time.Duration
	watched   time.Duration
}

func (c *clock) advance(now time.Time, first bool) moment {
	at := moment{now: now, first: first}
	if !c.last.IsZero() {
		step := now.Round(0).Sub(c.last.Round(0)) // by the wall clock, as a recording will have it
		usual := min(c.intervals[0], c.intervals[1])
		if c.intervals[1] == 0 {
			usual = c.intervals[0]
		}
		if at.gap = step < 0 || step > max(shortestGap, gapIntervals*usual); !at.gap {
			c.watched += min(step, max(longestStep, gapIntervals*cmp.Or(usual, step)))
		}
		if step > 0 {
			c.intervals = [2]time.Duration{step, c.intervals[0]}
		}
	}
	c.last, at.watched = now, c.watched
	return at
}

// latch makes observations settle: one must last before it stands, and be absent for as long before it falls.
type latch[K comparable, V any] struct {
	entries []latched[K, V]
	index   map[K]int
}

type latched[K comparable, V any] struct {
	key         K
	value       V
	since, last time.Duration
	seen        bool // in this look
	stands      bool
}

// see notes that something is so in this look.
func (l *latch[K, V]) see(at moment, key K, value V) {
	i, known := l.index[key]
	if !known {
		if l.index == nil {
			l.index = map[K]int{}
		}
		i, l.index[key] = len(l.entries), len(l.entries)
		l.entries = append(l.entries, latched[K, V]{key: key, since: at.watched})
	}
	e := &l.entries[i]
	if at.gap && !e.stands {
		e.since = at.watched
	}
	e.value, e.last, e.seen = value, at.watched, true
}

func (l *latch[K, V]) stands(key K) bool {
	i, known := l.index[key]
	return known && l.entries[i].stands
}

// settle ends a look and returns the latest values of what stands.
func (l *latch[K, V]) settle(at moment, after time.Duration) []V {
	before := len(l.entries)
	l.entries = slices.DeleteFunc(l.entries, func(e latched[K, V]) bool {
		return !e.seen && (!e.stands || at.watched-e.last >= after)
	})
	if len(l.entries) != before {
		clear(l.index)
		for i, e := range l.entries {
			l.index[e.key] = i
		}
	}
	var standing []V
	for i := range l.entries {
		e := &l.entries[i]
		e.stands = e.stands || at.first || at.watched-e.since >= after
		if e.seen = false; e.stands {
			standing = append(standing, e.value)
		}
	}
	return standing
}
