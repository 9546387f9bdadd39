package screen

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// Scene is what a frame is drawn from: the State at the cursor, its rows, and what is selected. Screens only read it.
type Scene struct {
	*state.State // nil until the driver first answers
	*draw.Theme
	width, height int

	replay, paused, canStop bool
	rewound                 bool          // the cursor is before the State's end
	behind                  time.Duration // from the cursor to the latest look
	stale                   time.Duration
	cause                   Cause
	notice, message         string

	findings []state.Finding // less those that were dismissed
	notes    state.Notes
	rows     []row
	tagged   map[rowKey]bool
	selected int         // in rows, or -1
	job      *state.Job  // of the selected row, or nil
	rank     *state.Rank // likewise
	window   time.Duration
	// firstTopic is the chart that comes first, in topics.
	firstTopic int
}

// Settle makes the Scene, and moves the selection to a row that is in it.
func (s *Session) Settle() *Scene {
	sc := &Scene{
		State: s.present(), Theme: s.Theme, width: s.width, height: s.height,
		replay: s.config.Replay, paused: s.Paused(), canStop: s.config.Stop != nil,
		stale: s.stale, cause: s.cause, notice: s.notice, message: s.message,
		tagged: s.tagged, selected: -1, window: draw.WindowFor(0), firstTopic: s.firstTopic,
	}
	s.scene = sc
	if sc.State == nil {
		return sc
	}
	if !s.cursor.IsZero() {
		sc.State = sc.At(s.cursor)
		sc.rewound = true
		sc.behind = s.latest.Time.Sub(s.cursor)
	}
	sc.findings = slices.DeleteFunc(slices.Clone(sc.Findings), func(f state.Finding) bool {
		return s.dismissed[f.JobID] && f.Traits.TellsOfEnd
	})
	sc.notes = state.NotesOf(sc.findings)
	sc.listRows(s.unfolded, s.dismissed)
	sc.selected = s.rowToSelect(sc)
	if sc.selected >= 0 {
		selected := sc.rows[sc.selected]
		s.selection = selected.key
		sc.job = selected.job
		sc.rank = selected.rank
	}
	switch {
	case s.zoom != 0:
		sc.window = s.zoom
	case sc.job != nil: // the window grows with the job's age, since a run can die after days
		from, to := sc.job.Span(sc.Time)
		sc.window = draw.WindowFor(to.Sub(from))
	default:
		sc.window = draw.WindowFor(sc.Time.Sub(sc.Since))
	}
	return sc
}

// rowToSelect follows the chosen process, then its job. It falls back on the worst finding, then the first row.
func (s *Session) rowToSelect(sc *Scene) int {
	var wishes []func(rowKey) bool
	if s.chosen {
		wishes = append(wishes,
			func(key rowKey) bool { return key == s.selection },
			func(key rowKey) bool { return key.job == s.selection.job })
	}
	for _, f := range sc.findings {
		worst := sc.worstRankOf(f)
		wishes = append(wishes, func(key rowKey) bool { return key == worst })
	}
	wishes = append(wishes, func(rowKey) bool { return true })
	for _, wanted := range wishes {
		at := slices.IndexFunc(sc.rows, func(r row) bool { return r.key.kind != noRow && wanted(r.key) })
		if at >= 0 {
			return at
		}
	}
	return -1
}

// worstRankOf is the row of the rank that is full soonest, or else has most at stake.
func (sc *Scene) worstRankOf(f state.Finding) rowKey {
	key := rowKey{kind: rankRow, job: f.JobID}
	if len(f.Where) == 0 {
		return key
	}
	worst := slices.MaxFunc(f.Where, func(a, b state.Place) int {
		if !a.FullAt.IsZero() && !b.FullAt.IsZero() {
			return b.FullAt.Compare(a.FullAt)
		}
		return cmp.Compare(a.Bytes.Or(0), b.Bytes.Or(0))
	})
	if f.Traits.OfGPU {
		return sc.rankOn(worst.Host, worst.GPU.Or(-1))
	}
	key.number = worst.Rank.Or(0)
	return key
}

// rankOn is the row of the fullest living rank whose own GPU this is, or no row.
func (sc *Scene) rankOn(host string, gpu int) rowKey {
	var key rowKey
	var maxBytes int64 = -1
	for i := range sc.Jobs {
		j := &sc.Jobs[i]
		for r := range j.PresentRanks {
			if r.Host == host && slices.Contains(r.GPUs, gpu) && r.Bytes.Or(0) > maxBytes {
				key = keyOfRank(j, r)
				maxBytes = r.Bytes.Or(0)
			}
		}
	}
	return key
}

func (sc *Scene) isPast() bool { return sc.rewound || sc.replay }

func (sc *Scene) selectable() []rowKey {
	var keys []rowKey
	for _, r := range sc.rows {
		if r.key.kind != noRow {
			keys = append(keys, r.key)
		}
	}
	return keys
}

// worstNote is the worst that is said of a rank's own figures, and false if nothing is. What it holds elsewhere
// does not count: nearly every rank has a stray, or none has.
func worstNote(notes []state.Note) (state.Severity, bool) {
	at := slices.IndexFunc(notes, func(n state.Note) bool { return !n.Traits.Elsewhere })
	if at < 0 {
		return state.Info, false
	}
	return notes[at].Severity, true
}

// plotStyle is the colour of a rank's plots: that of a warning about it, or else the usual one.
func plotStyle(notes []state.Note, usual draw.Style) draw.Style {
	worst, _ := worstNote(notes)
	if worst > state.Info {
		return draw.StyleOf(worst)
	}
	return usual
}
