package smilog

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	// assumedStep separates snapshots that have no time.
	assumedStep = time.Second
	// maxOverlap is how far time may go back for the stretch to be left out whatever it holds, as where two
	// loggers wrote to one file.
	maxOverlap = 5 * time.Minute
	// coarsestStamp is what a spreadsheet leaves of a time when it drops the seconds.
	coarsestStamp = time.Minute
	// maxMarks bounds how far back a stretch is known for a repeat: at least 18 hours at 1 Hz.
	maxMarks = 1 << 17
)

// timeline hands snapshots on with times that never go back. Each waits for the next time, which shows what it is:
//
//	10:00 10:00 10:01        two of one time, spread to 10:00:00 and 10:00:30
//	10:00 19:00 10:01        one that is ahead, dropped
//	10:00 10:02 10:01 10:03  an overlap, dropped until time has caught up
//	10:00 09:01 09:02        a clock that was set back, moved to follow on
type timeline struct {
	outcome
	location *time.Location
	host     string
	observe  func(sample.Sample)

	lastRead time.Time
	// opening holds the first snapshots until they show which way the file runs, and all of them if it runs back.
	opening           []snapshot
	opened            bool
	forward, backward int
	waiting           []snapshot // of one time, waiting for the next
	heldRows          int
	last              time.Time // as the file has it
	step, offset      time.Duration
	marks             []mark
	seenGPUs          [maxGPUs]bool

	count, untimed    int
	spread, hasMemory bool
	shifts            tally
}

// mark is what is remembered of a snapshot, to know it when it comes again.
type mark struct {
	unixMillis  int64
	fingerprint uint64
}

func markOf(s snapshot) mark {
	const prime = 1099511628211
	m := mark{unixMillis: s.Time.UnixMilli()}
	for _, g := range s.GPUs {
		m.fingerprint = m.fingerprint*prime + uint64(g.UsedBytes.Or(0)) + uint64(g.PowerMilliW.Or(0)) + uint64(g.UtilPercent.Or(0))
		for _, row := range g.Rows {
			m.fingerprint = m.fingerprint*prime + uint64(row.Bytes.Or(0))
		}
	}
	return m
}

func (t *timeline) add(s snapshot) {
	if s.Time.IsZero() {
		s.Time = t.lastRead.Add(assumedStep)
		if t.count == 0 {
			s.Time = time.Unix(0, 0).In(t.location)
		}
		t.untimed++
	}
	direction := s.Time.Compare(cmp.Or(t.lastRead, s.Time))
	t.lastRead = s.Time
	t.count++
	if t.opened {
		t.order(s)
		return
	}
	t.forward += max(direction, 0)
	t.backward += max(-direction, 0)
	t.opening = t.hold(t.opening, s)
	if t.forward > 0 && t.backward < 3 {
		t.open()
	}
}

func (t *timeline) hold(held []snapshot, s snapshot) []snapshot {
	if len(held) == 0 {
		t.heldRows = 0
	}
	for _, g := range s.GPUs {
		t.heldRows += 1 + len(g.Rows) + len(g.Instances)
	}
	if t.heldRows > maxHeldRows {
		t.fail(s.line, "time does not advance, and the count of such rows is past the limit of %d; sort the log by time, oldest first", maxHeldRows)
	}
	return append(held, s)
}

func (t *timeline) open() {
	if t.backward > t.forward {
		slices.Reverse(t.opening)
		t.note(true, "The input has its newest sample first, and was read from its end.")
	}
	for _, s := range t.opening {
		t.order(s)
	}
	t.opening = nil
	t.opened = true
}

func (t *timeline) order(s snapshot) {
	if len(t.waiting) > 0 && !s.Time.Equal(t.waiting[0].Time) {
		t.release(s)
	}
	t.waiting = t.hold(t.waiting, s)
}

// release hands on the waiting snapshots or drops them, given the one that follows them, if any.
func (t *timeline) release(next snapshot) {
	waiting, first := t.waiting, t.waiting[0]
	t.waiting = t.waiting[:0]
	back := t.last.Sub(first.Time)
	isAhead := len(waiting) == 1 && next.Time.After(t.last) && next.Time.Before(first.Time)
	switch {
	case t.last.IsZero():
	case back < 0 && !isAhead:
		if -back > t.offset {
			t.offset = 0
		}
	case !isAhead && len(first.GPUs) == 1 && len(first.GPUs[0].Rows) == 0 && !t.seenGPUs[first.GPUs[0].Index]:
		t.fail(first.line, "time starts again for GPU %d, so the log is sorted by GPU; sort it by time", first.GPUs[0].Index)
		return
	case back <= maxOverlap || t.repeats(first) || next.Time.After(t.last) || len(first.GPUs) < len(next.GPUs):
		t.skipped.add(first.line, len(waiting), "")
		return
	default: // the clock was set back, so the figures are new and must be kept
		t.offset += back + max(t.step, time.Millisecond)
		t.marks = t.marks[:0]
		t.shifts.add(first.line, 1, humanize.Span(back))
	}
	if next.Time.After(first.Time) {
		t.step = min(next.Time.Sub(first.Time), coarsestStamp)
	}
	t.spread = t.spread || t.step > time.Second && len(waiting) > 1
	for i, s := range waiting {
		t.last = s.Time.Add(t.step * time.Duration(i) / time.Duration(len(waiting)))
		s.Time = t.last.Add(t.offset)
		s.Host.Name = t.host
		for _, g := range s.GPUs {
			t.seenGPUs[g.Index] = true
			t.hasMemory = t.hasMemory || hasMemory(g)
		}
		t.observe(s.Sample)
	}
	if len(t.marks) == maxMarks {
		t.marks = slices.Delete(t.marks, 0, maxMarks/2)
	}
	t.marks = append(t.marks, markOf(first))
}

func hasMemory(g sample.GPU) bool {
	return g.UsedBytes.Known() || len(g.Instances) > 0 || slices.ContainsFunc(g.Rows, func(r sample.Row) bool { return r.Bytes.Known() })
}

func (t *timeline) repeats(s snapshot) bool {
	m := markOf(s)
	at, found := slices.BinarySearchFunc(t.marks, m, func(a, b mark) int { return cmp.Compare(a.unixMillis, b.unixMillis) })
	return found && t.marks[at] == m
}

func (t *timeline) finish() {
	if !t.opened {
		t.open()
	}
	t.release(snapshot{})
	t.note(!t.hasMemory, "The input has no memory figures, so jobs, skew and creep cannot be found in it: a log needs values of memory.used.")
	t.note(t.untimed == 1 && t.count == 1, "The input gives no time, so the time shown means nothing.")
	t.note(t.untimed == t.count && t.count > 1,
		"The input gives no times: its %d samples are taken as 1 s apart, so durations and forecasts hold only if they were.", t.count)
	t.note(t.untimed > 0 && t.untimed < t.count, "Took %s with no time as 1 s after the one before: durations and forecasts rest on that.",
		humanize.Count(t.untimed, "sample"))
	t.note(t.spread, "Several samples share each time, so they were spread evenly up to the next.")
	t.note(t.skipped.count > 0, "Time goes back at line %d: skipped %s, repeated or out of order.",
		t.skipped.firstLine, humanize.Count(t.skipped.count, "sample"))
	t.note(t.shifts.count > 0, "The clock was set back %s, first by %s at line %d: later times were moved to follow on.",
		humanize.Count(t.shifts.count, "time"), t.shifts.firstCause, t.shifts.firstLine)
}
