package detect

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
)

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
func (l *latch[K, V]) see(at state.Moment, key K, value V) {
	if l.index == nil {
		l.index = map[K]int{}
	}
	if _, known := l.index[key]; !known {
		l.index[key] = len(l.entries)
		l.entries = append(l.entries, latched[K, V]{key: key, since: at.Watched})
	}
	e := &l.entries[l.index[key]]
	if at.Gap && !e.stands {
		e.since = at.Watched
	}
	e.value = value
	e.last = at.Watched
	e.seen = true
}

// raise is see for what need not last: it stands at once, and falls as slowly as the rest.
func (l *latch[K, V]) raise(at state.Moment, key K, value V) {
	l.see(at, key, value)
	l.entries[l.index[key]].stands = true
}

func (l *latch[K, V]) stands(key K) bool {
	i, known := l.index[key]
	return known && l.entries[i].stands
}

// settle ends a look and returns the latest values of what stands.
func (l *latch[K, V]) settle(at state.Moment, after time.Duration) []V {
	l.entries = slices.DeleteFunc(l.entries, func(e latched[K, V]) bool {
		return !e.seen && (!e.stands || at.Watched-e.last >= after)
	})
	if len(l.entries) != len(l.index) {
		clear(l.index)
		for i, e := range l.entries {
			l.index[e.key] = i
		}
	}
	var standing []V
	for i := range l.entries {
		e := &l.entries[i]
		e.stands = e.stands || at.First || at.Watched-e.since >= after
		e.seen = false
		if e.stands {
			standing = append(standing, e.value)
		}
	}
	return standing
}
