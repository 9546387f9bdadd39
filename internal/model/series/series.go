// Package series keeps a figure's history in bounded memory: fine for the recent past, coarser before,
// and never losing a peak or a trough.
package series

import (
	"math"
	"math/bits"
	"sort"
	"time"
)

// Series is the history of one figure, at a resolution of one second at best.
//
// A copy is a snapshot: adding to the original never writes to memory that the copy can see.
type Series struct {
	detail    int64
	closed    []bucket
	open      bucket
	started   bool
	connected bool // the open bucket lasts until the next value
}

// A bucket covers the Unix seconds from..to, both included.
type bucket struct {
	from, to  uint32
	low, high int64
}

// Range is the least and the most that a figure was during some time.
type Range struct {
	Low, High int64
	Known     bool
}

// Union widens r to hold other.
func (r Range) Union(other Range) Range {
	switch {
	case !other.Known:
		return r
	case !r.Known:
		return other
	}
	return Range{min(r.Low, other.Low), max(r.High, other.High), true}
}

// New returns a Series that keeps about detail buckets for each doubling of age.
func New(detail int) Series { return Series{detail: int64(detail)} }

// Add records a value, which holds until the next one or a Break.
func (s *Series) Add(at time.Time, value int64) {
	second := uint32(min(max(at.Unix(), 0), math.MaxUint32))
	if s.started && second < s.open.to {
		s.shiftBack(s.open.to - second)
	}
	switch {
	case s.started && second == s.open.from:
		s.open.low, s.open.high = min(s.open.low, value), max(s.open.high, value)
	case s.connected && s.open.low == value && s.open.high == value:
		s.open.to = second
	default:
		if s.connected || second == s.open.to {
			s.open.to = second - 1
		}
		if s.started {
			s.close(second)
		}
		s.open = bucket{second, second, value, value}
	}
	s.started = true
	s.connected = true
}

// Break says that the figure is unknown until the next value.
func (s *Series) Break() { s.connected = false }

// shiftBack follows a clock that was set back, so that history stays in order and in one piece.
func (s *Series) shiftBack(seconds uint32) {
	shift := func(b bucket) bucket {
		b.from, b.to = b.from-min(seconds, b.from), b.to-min(seconds, b.to)
		return b
	}
	moved := make([]bucket, len(s.closed), cap(s.closed))
	for i, b := range s.closed {
		moved[i] = shift(b)
	}
	s.closed = moved
	s.open = shift(s.open)
}

func (s *Series) close(now uint32) {
	if len(s.closed) == cap(s.closed) {
		s.coarsen(now)
	}
	s.closed = append(s.closed, s.open)
}

// coarsen merges old neighbours into a new slice with room to grow.
func (s *Series) coarsen(now uint32) {
	var scratch [512]bucket // on the stack, and enough for most
	merged := scratch[:0]
	for _, b := range s.closed {
		if len(merged) > 0 {
			last := &merged[len(merged)-1]
			if shift := s.log2WidthAt(now - b.to); last.from>>shift == b.to>>shift {
				*last = bucket{last.from, b.to, min(last.low, b.low), max(last.high, b.high)}
				continue
			}
		}
		merged = append(merged, b)
	}
	s.closed = append(make([]bucket, 0, len(merged)+len(merged)/8+8), merged...)
}

// log2WidthAt makes each width a power of two, so that the buckets of one age nest inside those of the next.
func (s *Series) log2WidthAt(ageSeconds uint32) int {
	return bits.Len32(ageSeconds / uint32(max(s.detail, 1)) / 2)
}

// Columns returns the range within each of count steps that begin at from.
func (s Series) Columns(from time.Time, step time.Duration, count int) []Range {
	return s.Widen(make([]Range, count), from, step)
}

// Widen is Columns into ranges that other series have filled, so that many make one band.
func (s Series) Widen(columns []Range, from time.Time, step time.Duration) []Range {
	count := int64(len(columns))
	if !s.started || step <= 0 {
		return columns
	}
	startMillis := from.UnixMilli()
	stepMillis := max(step.Milliseconds(), 1)
	spread := func(b bucket) {
		endMillis := int64(b.to)*1000 + 999 - startMillis
		if endMillis < 0 {
			return
		}
		firstColumn := max(int64(b.from)*1000-startMillis, 0) / stepMillis
		lastColumn := min(endMillis/stepMillis, count-1)
		for i := firstColumn; i <= lastColumn; i++ {
			columns[i] = columns[i].Union(Range{b.low, b.high, true})
		}
	}
	for _, b := range s.closedFrom(from.Unix()) {
		if int64(b.from)*1000 >= startMillis+count*stepMillis {
			return columns
		}
		spread(b)
	}
	spread(s.open)
	return columns
}

// Between returns the range from one time to another, both included.
func (s Series) Between(from, to time.Time) Range {
	firstSecond, lastSecond := from.Unix(), to.Unix()
	var seen Range
	if !s.started || lastSecond < firstSecond {
		return seen
	}
	for _, b := range s.closedFrom(firstSecond) {
		if int64(b.from) > lastSecond {
			return seen
		}
		seen = seen.Union(Range{b.low, b.high, true})
	}
	if int64(s.open.to) >= firstSecond && int64(s.open.from) <= lastSecond {
		seen = seen.Union(Range{s.open.low, s.open.high, true})
	}
	return seen
}

// closedFrom leaves out the buckets that end before a Unix second.
func (s Series) closedFrom(second int64) []bucket {
	return s.closed[sort.Search(len(s.closed), func(i int) bool { return int64(s.closed[i].to) >= second }):]
}

// At returns the range of the bucket that holds a moment.
func (s Series) At(moment time.Time) Range { return s.Between(moment, moment) }

// Start returns the time of the first value, and false if there is none.
func (s Series) Start() (time.Time, bool) {
	if len(s.closed) > 0 {
		return time.Unix(int64(s.closed[0].from), 0), true
	}
	return time.Unix(int64(s.open.from), 0), s.started
}
