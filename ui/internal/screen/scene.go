package screen

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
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

	filter   filter
	shared   bool            // see isShared
	newRun   *state.Job      // see newRunOf
	findings []state.Finding // less those that were dismissed or filtered out
	notes    state.Notes
	rows     []row
	tagged   map[rowKey]bool
	selected int           // in rows, or -1
	job      *state.Job    // of the selected row, or nil
	rank     *state.Rank   // likewise
	other    *otherProcess // likewise
	window   time.Duration
	// memoryScale is the selected job's, which its rows and its chart share.
	memoryScale draw.Scale
	// roomForProgress gives the progress of each job a line of its own.
	roomForProgress bool
	// firstTopic is the chart that the user put first, in topics.
	firstTopic opt.Value[int]
	quotes     quotes
}

// Settle makes the Scene, and moves the selection to a row that is in it.
func (s *Session) Settle() *Scene {
	sc := &Scene{
		State: s.present(), Theme: s.Theme, width: s.width, height: s.height,
		replay: s.config.Replay, paused: s.Paused(), canStop: s.config.Stop != nil,
		stale: s.stale, cause: s.cause, notice: s.notice, message: s.message,
		filter: s.filter, tagged: s.tagged, selected: -1, window: draw.WindowFor(0), firstTopic: s.firstTopic,
		quotes: s.quotes,
	}
	s.scene = sc
	if sc.State == nil {
		return sc
	}
	if !s.cursor.IsZero() {
		sc.State = sc.At(s.cursor)
		sc.rewound = true
		sc.dateFindings()
		sc.behind = s.latest.Time.Sub(s.cursor)
	}
	sc.shared = sc.isShared()
	sc.findings = slices.DeleteFunc(slices.Clone(sc.Findings), func(f state.Finding) bool {
		j := sc.Job(f.JobID)
		return s.dismissed[f.JobID] && f.Traits.TellsOfEnd || j != nil && !f.Traits.OfGPU && !sc.passesFilter(j)
	})
	sc.notes = state.NotesOf(sc.findings)
	jobs := s.jobsToList(sc)
	sc.newRun = sc.newRunOf(jobs)
	s.yieldToNewRun(sc)
	sc.listRows(jobs, s.unfolded, s.isOpen)
	sc.selected = s.rowToSelect(sc)
	if sc.selected >= 0 {
		selected := sc.rows[sc.selected]
		if selected.key.job != s.selection.job && !sc.isPast() { // what the user chose is gone
			s.chosen = false
		}
		s.selection = selected.key
		sc.job = selected.job
		sc.rank = selected.rank
		sc.other = selected.other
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
	if sc.job != nil {
		sc.memoryScale = draw.ScaleOf(sc.State, sc.job, figure.RankMemory, sc.window)
	}
	return sc
}

// scaleOf reads the history of all the job's ranks, unless Settle has.
func (sc *Scene) scaleOf(j *state.Job, id figure.ID) draw.Scale {
	if j == sc.job && id == figure.RankMemory {
		return sc.memoryScale
	}
	return draw.ScaleOf(sc.State, j, id, sc.window)
}

func (s *Session) jobsToList(sc *Scene) []*state.Job {
	var jobs []*state.Job
	for i := range sc.Jobs {
		j := &sc.Jobs[i]
		if !s.dismissed[j.ID] && (!j.Lone || isWorthARow(j)) && sc.passesFilter(j) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// isOpen is true of an ended job that the user has unfolded, or has chosen a rank of.
func (s *Session) isOpen(j *state.Job) bool {
	return s.unfolded[j.ID] || s.chosen && s.selection.kind == rankRow && s.selection.job == j.ID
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
