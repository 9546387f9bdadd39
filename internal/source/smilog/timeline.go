package smilog

import (
	"fmt"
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

	reversed        bool
	spread          int
	dropped, shifts tally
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

func (t *timeline) add(s snapshot) error {
	if s.Time.IsZero() {
		s.Time = t.lastRead.Add(assumedStep)
		if t.count == 0 {
			s.Time = time.Unix(0, 0).In(t.location)
		}
		t.untimed++
	}
	before := t.lastRead
	t.lastRead = s.Time
	t.count++
	if t.opened {
		return t.order(s)
	}
	if t.count > 1 && s.Time.After(before) {
		t.forward++
	} else if t.count > 1 && s.Time.Before(before) {
		t.backward++
	}
	t.opening = append(t.opening, s)
	if t.forward > 0 && t.backward < 3 {
		return t.open()
	}
	return t.hold(s)
}

func (t *timeline) hold(s snapshot) error {
	for _, g := range s.GPUs {
		t.heldRows += 1 + len(g.Rows) + len(g.Instances)
	}
	if t.heldRows > maxHeldRows {
		cause := fmt.Errorf("time does not advance, and the count of such rows is past %w of %d", errLimit, maxHeldRows)
		return fmt.Errorf("line %d: %w; sort the log by time, oldest first", s.line, cause)
	}
	return nil
}

func (t *timeline) open() error {
	opening := t.opening
	t.opening = nil
	t.opened = true
	t.heldRows = 0
	t.reversed = t.backward > t.forward
	if t.reversed {
		slices.Reverse(opening)
	}
	for _, s := range opening {
		if err := t.order(s); err != nil {
			return err
		}
	}
	return nil
}

func (t *timeline) order(s snapshot) error {
	switch {
	case len(t.waiting) == 0 || s.Time.Equal(t.waiting[0].Time):
	case len(t.waiting) == 1 && !t.last.IsZero() && s.Time.After(t.last) && s.Time.Before(t.waiting[0].Time):
		t.drop() // it alone is ahead, and would push all the rest out
	default:
		if err := t.release(s); err != nil {
			return err
		}
	}
	t.waiting = append(t.waiting, s)
	return t.hold(s)
}

func (t *timeline) drop() {
	t.dropped.add(t.waiting[0].line, len(t.waiting), "")
	t.waiting, t.heldRows = t.waiting[:0], 0
}

// release hands on the waiting snapshots, given the one that follows them, if any.
func (t *timeline) release(next snapshot) error {
	first := t.waiting[0]
	switch {
	case t.last.IsZero():
	case first.Time.After(t.last):
		if first.Time.After(t.last.Add(t.offset)) {
			t.offset = 0
		}
	case len(first.GPUs) == 1 && len(first.GPUs[0].Rows) == 0 && !t.seenGPUs[first.GPUs[0].Index]:
		return fmt.Errorf("line %d: time starts again for GPU %d, so the log is sorted by GPU; sort it by time", first.line, first.GPUs[0].Index)
	case t.last.Sub(first.Time) <= maxOverlap || t.repeats(first) || next.Time.After(t.last) || len(first.GPUs) < len(next.GPUs):
		t.drop()
		return nil
	default: // the clock was set back, so the figures are new and must be kept
		t.offset += t.last.Sub(first.Time) + max(t.step, time.Millisecond)
		t.marks = t.marks[:0]
		t.shifts.add(first.line, 1, humanize.Span(t.last.Sub(first.Time)))
	}
	if next.Time.After(first.Time) {
		t.step = min(next.Time.Sub(first.Time), coarsestStamp)
	}
	span := t.step
	if span > time.Second {
		t.spread += len(t.waiting) - 1
	}
	for i, s := range t.waiting {
		s.Time = s.Time.Add(t.offset + span*time.Duration(i)/time.Duration(len(t.waiting)))
		for _, g := range s.GPUs {
			t.seenGPUs[g.Index] = true
		}
		s.Host.Name = t.host
		t.observe(s.Sample)
	}
	if len(t.marks) == maxMarks {
		t.marks = slices.Delete(t.marks, 0, maxMarks/2)
	}
	t.marks = append(t.marks, markOf(first))
	t.last = first.Time.Add(span * time.Duration(len(t.waiting)-1) / time.Duration(len(t.waiting)))
	t.waiting, t.heldRows = t.waiting[:0], 0
	return nil
}

func (t *timeline) repeats(s snapshot) bool {
	m := markOf(s)
	at, found := slices.BinarySearchFunc(t.marks, m, func(a, b mark) int { return int(a.unixMillis - b.unixMillis) })
	return found && t.marks[at] == m
}

func (t *timeline) finish() error {
	if !t.opened {
		if err := t.open(); err != nil {
			return err
		}
	}
	return t.release(snapshot{})
}

func (t *timeline) notes() []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(t.untimed == 1 && t.count == 1, "The input gives no time, so the time shown means nothing.")
	note(t.untimed == t.count && t.count > 1,
		"The input gives no times: its %d samples are taken as 1 s apart, so durations and forecasts hold only if they were.", t.count)
	note(t.untimed > 0 && t.untimed < t.count, "Took %s with no time as 1 s after the one before.", humanize.Count(t.untimed, "sample"))
	note(t.reversed, "The input has its newest sample first, and was read from its end.")
	note(t.spread > 0, "Several samples share each time, so they were spread evenly up to the next.")
	note(t.dropped.count > 0, "Time goes back at line %d: skipped %s, repeated or out of order.",
		t.dropped.firstLine, humanize.Count(t.dropped.count, "sample"))
	note(t.shifts.count > 0, "The clock was set back %s, first by %s at line %d: later times were moved to follow on.",
		humanize.Count(t.shifts.count, "time"), t.shifts.firstCause, t.shifts.firstLine)
	return notes
}
