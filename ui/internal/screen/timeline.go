package screen

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// Directions in time, as time.Time.Compare gives them.
const (
	earlier = -1
	later   = 1
)

func (s *Session) zoomOut(steps int) { s.zoom = draw.Zoom(s.scene.window, steps) }

func (s *Session) returnToNow() {
	s.cursor = time.Time{}
	s.zoom = 0
	s.frozen = nil
}

func (s *Session) seek(direction int) {
	const stepsPerWindow = 30
	sc := s.scene
	if sc.State == nil {
		return
	}
	from := sc.Time
	if direction == earlier && sc.job != nil && sc.job.End != nil { // skip the time in which nothing ran
		from = sc.job.End.At
	}
	s.zoom = sc.window // or the steps would shrink as the job gets younger
	step := max(sc.window/stepsPerWindow, time.Second)
	s.seekTo(from.Add(time.Duration(direction) * step))
}

func (s *Session) seekTo(t time.Time) {
	present := s.present()
	switch {
	case !t.Before(present.Time):
		s.cursor = time.Time{}
	case t.Before(present.Since):
		s.cursor = present.Since
	default:
		s.cursor = t
	}
}

// dateFindings says when a finding's words are from, where that is not the cursor's minute. Its notes then keep
// only their first word, since a row has no room for a date.
func (sc *Scene) dateFindings() {
	for i := range sc.Findings {
		f := &sc.Findings[i]
		if sc.Time.Sub(f.LastSeen).Abs() < time.Minute {
			continue
		}
		f.Summary = "As of " + humanize.Clock(f.LastSeen, sc.Time) + ": " + f.Summary
		f.Where = list.Map(f.Where, func(p state.Place) state.Place {
			p.Note = headword(p.Note)
			return p
		})
	}
}

func (s *Session) seekEvent(direction int) {
	present := s.present()
	if present == nil {
		return
	}
	now := cmp.Or(s.cursor, present.Time)
	events := slices.Clone(present.Events)
	if direction == earlier {
		slices.Reverse(events)
	}
	for _, e := range events {
		canReach := e.At.After(present.Since) || now.After(present.Since)
		if e.At.Compare(now) == direction && canReach {
			s.seekTo(e.At)
			s.message = e.Text
			s.chosen = false
			return
		}
	}
	if direction == earlier {
		s.message = "No earlier event."
	} else {
		s.cursor = time.Time{}
	}
}

// seekLastFailure goes to the latest death, and selects the rank that it names.
func (s *Session) seekLastFailure() {
	deaths := list.Filter(s.latest.EveryFinding(), func(f state.Finding) bool { return f.Traits.TellsOfEnd })
	if len(deaths) == 0 {
		return
	}
	last := slices.MaxFunc(deaths, func(a, b state.Finding) int { return a.FirstSeen.Compare(b.FirstSeen) })
	s.seekTo(last.FirstSeen)
	s.selection = rowKey{kind: rankRow, job: last.JobID, number: last.Where[0].Rank.Or(0)}
	s.chosen = true
}
