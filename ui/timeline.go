package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
)

const day = 24 * time.Hour

// windows are the spans of time that a plot can show. Each divides into round thirds.
var windows = []time.Duration{
	time.Minute, 3 * time.Minute, 6 * time.Minute, 15 * time.Minute, 30 * time.Minute, 45 * time.Minute, time.Hour,
	90 * time.Minute, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 18 * time.Hour, day, 3 * day, 6 * day, 15 * day, 30 * day, 90 * day,
}

// fittingWindow grows with the job's age, since a run can die after days.
func fittingWindow(j *state.Job, now time.Time) time.Duration {
	if j == nil {
		return windows[0]
	}
	from, to := j.Span(now)
	at, _ := slices.BinarySearch(windows, to.Sub(from))
	return windows[min(at, len(windows)-1)]
}

// timeAxis cuts a window into columns. Their edges are fixed in time, so that a plot moves in whole steps and
// does not shimmer.
type timeAxis struct {
	from time.Time
	step time.Duration
}

func axisEndingAt(end time.Time, window time.Duration, columns int) timeAxis {
	step := max((window / time.Duration(max(columns, 1))).Round(time.Millisecond), time.Millisecond)
	return timeAxis{end.Truncate(time.Second).Truncate(step).Add(-step * time.Duration(columns-1)), step}
}

func (m *model) zoomBy(step int) {
	at, _ := slices.BinarySearch(windows, m.scene().window)
	m.zoom = windows[min(max(at+step, 0), len(windows)-1)]
}

func (m *model) returnToNow() { m.cursor, m.zoom, m.frozen = time.Time{}, 0, nil }

func (m *model) seek(direction int) {
	const stepsPerWindow = 30
	sc := m.scene()
	if sc.State == nil {
		return
	}
	from := sc.Time
	if sc.job != nil && sc.job.End != nil && direction < 0 { // skip the time in which nothing ran
		from = sc.job.End.At
	}
	m.zoom = sc.window // or the steps would shrink as the job gets younger
	m.seekTo(from.Add(time.Duration(direction) * max(sc.window/stepsPerWindow, time.Second)))
}

func (m *model) seekTo(t time.Time) {
	switch s := m.present(); {
	case !t.Before(s.Time):
		m.cursor = time.Time{}
	case t.Before(s.Since):
		m.cursor = s.Since
	default:
		m.cursor = t
	}
}

func (m *model) seekEvent(direction int) {
	s := m.present()
	if s == nil {
		return
	}
	now := cmp.Or(m.cursor, s.Time)
	events := slices.Clone(s.Events)
	if direction < 0 {
		slices.Reverse(events)
	}
	for _, e := range events {
		if e.At.Compare(now) == direction && (e.At.After(s.Since) || now.After(s.Since)) {
			m.seekTo(e.At)
			m.message, m.chosen = e.Text, false
			return
		}
	}
	if m.message = "No earlier event."; direction > 0 {
		m.cursor, m.message = time.Time{}, ""
	}
}

func (m *model) seekLastFailure() {
	var last time.Time
	for _, f := range m.latest.EveryFinding() {
		if f.Traits.TellsOfEnd && f.FirstSeen.After(last) {
			last = f.FirstSeen
		}
	}
	if !last.IsZero() {
		m.seekTo(last)
	}
}
