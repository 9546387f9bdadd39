package smilog

import (
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	// assumedStep separates looks that have no time.
	assumedStep = time.Second
	// longestOverlap is how far time may go back for the stretch to be left out whatever it holds, as where two
	// loggers wrote to one file.
	longestOverlap = 5 * time.Minute
	// coarsestStamp is what a spreadsheet leaves of a time when it drops the seconds.
	coarsestStamp = time.Minute
	// mostMarks bounds how far back a stretch is known for a repeat: at least 18 hours at 1 Hz.
	mostMarks = 1 << 17
)

// timeline hands looks on with times that never go back.
type timeline struct {
	location *time.Location
	observe  func(sample.Sample)

	lastGiven time.Time
	// opening holds the first looks until they show which way the file runs, and all of them if it runs back.
	opening        []look
	opened         bool
	ups, downs     int
	run            []look // of one time, waiting for the next
	heldRows       int
	last           time.Time // as the file has it
	step, offset   time.Duration
	marks          []mark
	seenGPUs       [mostGPUs]bool
	looks, untimed int

	reversed        bool
	spread          int
	dropped, shifts skipped
}

// mark is what is remembered of a look, to know it when it comes again.
type mark struct {
	unixMillis  int64
	fingerprint uint64
}

func markOf(l look) mark {
	const prime = 1099511628211
	m := mark{unixMillis: l.Time.UnixMilli()}
	for _, g := range l.GPUs {
		m.fingerprint = m.fingerprint*prime + uint64(g.UsedBytes.Or(0)) + uint64(g.PowerMilliW.Or(0)) + uint64(g.UtilPercent.Or(0))
		for _, row := range g.Rows {
			m.fingerprint = m.fingerprint*prime + uint64(row.Bytes.Or(0))
		}
	}
	return m
}

func (t *timeline) add(l look) error {
	if l.Time.IsZero() {
		if l.Time = t.lastGiven.Add(assumedStep); t.looks == 0 {
			l.Time = time.Unix(0, 0).In(t.location)
		}
		t.untimed++
	}
	before := t.lastGiven
	t.lastGiven = l.Time
	t.looks++
	if t.opened {
		return t.order(l)
	}
	if t.looks > 1 && l.Time.After(before) {
		t.ups++
	} else if t.looks > 1 && l.Time.Before(before) {
		t.downs++
	}
	if t.opening = append(t.opening, l); t.ups > 0 && t.downs < 3 {
		return t.open()
	}
	return t.hold(l)
}

func (t *timeline) hold(l look) error {
	for _, g := range l.GPUs {
		t.heldRows += 1 + len(g.Rows) + len(g.Instances)
	}
	if t.heldRows > mostHeldRows {
		cause := fmt.Errorf("time does not advance, and the count of such rows is past %w of %d", errLimit, mostHeldRows)
		return fmt.Errorf("line %d: %w; sort the log by time, oldest first", l.line, cause)
	}
	return nil
}

func (t *timeline) open() error {
	opening := t.opening
	t.opening, t.opened, t.heldRows = nil, true, 0
	if t.reversed = t.downs > t.ups; t.reversed {
		slices.Reverse(opening)
	}
	for _, l := range opening {
		if err := t.order(l); err != nil {
			return err
		}
	}
	return nil
}

func (t *timeline) order(l look) error {
	switch {
	case len(t.run) == 0 || l.Time.Equal(t.run[0].Time):
	case len(t.run) == 1 && !t.last.IsZero() && l.Time.After(t.last) && l.Time.Before(t.run[0].Time):
		t.drop() // it alone is ahead, and would push all the rest out
	default:
		if err := t.release(l); err != nil {
			return err
		}
	}
	t.run = append(t.run, l)
	return t.hold(l)
}

func (t *timeline) drop() {
	t.dropped.add(t.run[0].line, len(t.run), "")
	t.run, t.heldRows = t.run[:0], 0
}

// release hands on the waiting looks, given the one that follows them, if any.
func (t *timeline) release(next look) error {
	first := t.run[0]
	switch {
	case t.last.IsZero():
	case first.Time.After(t.last):
		if first.Time.After(t.last.Add(t.offset)) {
			t.offset = 0
		}
	case len(first.GPUs) == 1 && len(first.GPUs[0].Rows) == 0 && !t.seenGPUs[first.GPUs[0].Index]:
		return fmt.Errorf("line %d: time starts again for GPU %d, so the log is sorted by GPU; sort it by time", first.line, first.GPUs[0].Index)
	case t.last.Sub(first.Time) <= longestOverlap || t.repeats(first) || next.Time.After(t.last) || len(first.GPUs) < len(next.GPUs):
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
		t.spread += len(t.run) - 1
	}
	for i, l := range t.run {
		l.Time = l.Time.Add(t.offset + span*time.Duration(i)/time.Duration(len(t.run)))
		for _, g := range l.GPUs {
			t.seenGPUs[g.Index] = true
		}
		t.observe(l.Sample)
	}
	if len(t.marks) == mostMarks {
		t.marks = slices.Delete(t.marks, 0, mostMarks/2)
	}
	t.marks = append(t.marks, markOf(first))
	t.last = first.Time.Add(span * time.Duration(len(t.run)-1) / time.Duration(len(t.run)))
	t.run, t.heldRows = t.run[:0], 0
	return nil
}

func (t *timeline) repeats(l look) bool {
	m := markOf(l)
	at, found := slices.BinarySearchFunc(t.marks, m, func(a, b mark) int { return int(a.unixMillis - b.unixMillis) })
	return found && t.marks[at] == m
}

func (t *timeline) finish() error {
	if !t.opened {
		if err := t.open(); err != nil {
			return err
		}
	}
	return t.release(look{})
}

func (t *timeline) notes() []string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(t.untimed == 1 && t.looks == 1, "The input gives no time, so the time shown means nothing.")
	note(t.untimed == t.looks && t.looks > 1,
		"The input gives no times: its %d samples are taken as 1 s apart, so durations and forecasts hold only if they were.", t.looks)
	note(t.untimed > 0 && t.untimed < t.looks, "Took %s with no time as 1 s after the one before.", humanize.Count(t.untimed, "sample"))
	note(t.reversed, "The input has its newest sample first, and was read from its end.")
	note(t.spread > 0, "Several samples share each time, so they were spread evenly up to the next.")
	note(t.dropped.count > 0, "Time goes back at line %d: skipped %s, repeated or out of order.",
		t.dropped.firstLine, humanize.Count(t.dropped.count, "sample"))
	note(t.shifts.count > 0, "The clock was set back %s, first by %s at line %d: later times were moved to follow on.",
		humanize.Count(t.shifts.count, "time"), t.shifts.firstCause, t.shifts.firstLine)
	return notes
}
