// Package series keeps a figure's history in bounded memory: fine for the recent past, coarser before,
// and never losing a peak or a trough.
package series

import (
	"math"
	"math/bits"
	"slices"
	"time"
)

// Series is the history of one figure, at a resolution of one second at best.
//
// A copy is a snapshot: adding to the original never writes to memory that the copy can see.
type Series struct {
	closed    packed
	open      bucket
	detail    uint16
	room      uint16 // how many more buckets may close before they are coarsened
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
func New(detail int) Series { return Series{detail: uint16(detail)} }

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
	var moved packed
	for r := (reader{data: s.closed.data}); r.next(); {
		times := shift(bucket{from: r.from, to: r.to})
		moved = moved.with(&record{times.from, times.to, r.scale, r.values})
	}
	s.closed = moved
	s.open = shift(s.open)
}

func (s *Series) close(now uint32) {
	if s.room == 0 {
		s.coarsen(now)
	}
	var buffer [maxValuesBytes]byte
	closing := s.open.pack(&buffer)
	s.closed = s.closed.with(&closing)
	s.room--
}

// coarsen merges old neighbours into new memory with room to grow.
func (s *Series) coarsen(now uint32) {
	const minRoom, usualBucketBytes = 8, 8
	var scratch [4096]byte // on the stack, and enough for most
	merged := packed{data: scratch[:0]}
	count := 0
	var buffer [maxValuesBytes]byte
	r := reader{data: s.closed.data}
	more := r.next()
	for more {
		last := r.record
		more = r.next()
		for more && s.belongTogether(last.from, r.to, now) {
			both := last.unpack().Union(r.unpack())
			last = bucket{last.from, r.to, both.Low, both.High}.pack(&buffer) // last may be in buffer, but is unpacked by now
			more = r.next()
		}
		merged = merged.with(&last)
		count++
	}
	size := len(merged.data) + len(merged.data)/4 + minRoom*usualBucketBytes
	s.closed = packed{append(slices.Grow([]byte(nil), size), merged.data...), merged.end}
	s.room = uint16(count/4 + minRoom)
}

// belongTogether reports whether a stretch lies within one bucket of the width for its age. Each width is a power
// of two, so that the buckets of one age nest inside those of the next.
func (s *Series) belongTogether(from, to, now uint32) bool {
	log2Width := bits.Len32((now - to) / uint32(max(s.detail, 1)) / 2)
	return from>>log2Width == to>>log2Width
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
	spread := func(from, to uint32, values Range) {
		endMillis := int64(to)*1000 + 999 - startMillis
		if endMillis < 0 {
			return
		}
		firstColumn := max(int64(from)*1000-startMillis, 0) / stepMillis
		lastColumn := min(endMillis/stepMillis, count-1)
		for i := firstColumn; i <= lastColumn; i++ {
			column := &columns[i]
			if !column.Known {
				*column = values
			}
			column.Low = min(column.Low, values.Low)
			column.High = max(column.High, values.High)
		}
	}
	for r := s.closed.readFrom(from.Unix()); r.next(); {
		if int64(r.from)*1000 >= startMillis+count*stepMillis {
			return columns
		}
		spread(r.from, r.to, r.unpack())
	}
	spread(s.open.from, s.open.to, Range{s.open.low, s.open.high, true})
	return columns
}

// Between returns the range from one time to another, both included.
func (s Series) Between(from, to time.Time) Range {
	firstSecond, lastSecond := from.Unix(), to.Unix()
	var seen Range
	if !s.started || lastSecond < firstSecond {
		return seen
	}
	for r := s.closed.readFrom(firstSecond); r.next(); {
		if int64(r.from) > lastSecond {
			return seen
		}
		if int64(r.to) >= firstSecond {
			seen = seen.Union(r.unpack())
		}
	}
	if int64(s.open.to) >= firstSecond && int64(s.open.from) <= lastSecond {
		seen = seen.Union(Range{s.open.low, s.open.high, true})
	}
	return seen
}

// At returns the range of the bucket that holds a moment.
func (s Series) At(moment time.Time) Range { return s.Between(moment, moment) }

// Start returns the time of the first value, and false if there is none.
func (s Series) Start() (time.Time, bool) {
	if r := (reader{data: s.closed.data}); r.next() {
		return time.Unix(int64(r.from), 0), true
	}
	return time.Unix(int64(s.open.from), 0), s.started
}
