package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// scene is what one frame is drawn from: the State at the cursor, its rows, and what is selected.
type scene struct {
	*state.State // nil until the driver first answers
	*theme
	width    int
	isPast   bool
	isStale  bool
	rewound  bool // the cursor is before the State's end
	findings []state.Finding
	notes    state.Notes
	rows     []row
	selected int // in rows, or -1
	job      *state.Job
	rank     *state.Rank
	window   time.Duration
	tagged   map[rowKey]bool
	views    map[string]*jobView
}

// scene also settles the selection: it follows the process, and falls back on the worst finding.
func (m *model) scene() *scene {
	sc := &scene{State: m.present(), theme: m.theme, width: m.width, selected: -1, window: windows[0], tagged: m.tagged, views: map[string]*jobView{}}
	if sc.isStale = m.stale > 0; sc.State == nil {
		return sc
	}
	if sc.rewound, sc.isPast = !m.cursor.IsZero(), !m.cursor.IsZero() || m.isReplay(); sc.rewound {
		sc.State = sc.At(m.cursor)
	}
	sc.findings = slices.DeleteFunc(slices.Clone(sc.Findings), func(f state.Finding) bool { return m.dismissed[f.JobID] && f.Traits.TellsOfEnd })
	sc.notes = state.NotesOf(sc.findings)
	sc.listRows(m.unfolded, m.dismissed)
	find := func(test func(rowKey) bool) int {
		return slices.IndexFunc(sc.rows, func(r row) bool { return r.key.kind != noRow && test(r.key) })
	}
	if m.chosen {
		if sc.selected = find(func(key rowKey) bool { return key == m.selection }); sc.selected < 0 {
			sc.selected = find(func(key rowKey) bool { return key.job == m.selection.job })
		}
	}
	for _, f := range sc.findings {
		if sc.selected < 0 {
			sc.selected = find(func(key rowKey) bool { return key.job == f.JobID && key.kind == rankRow && key.number == worstRank(f) })
		}
	}
	if sc.selected < 0 {
		sc.selected = find(func(rowKey) bool { return true })
	}
	if sc.selected >= 0 {
		r := sc.rows[sc.selected]
		m.selection, sc.job, sc.rank = r.key, r.job, r.rank
	}
	sc.window = cmp.Or(m.zoom, fittingWindow(sc.job, sc.Time))
	return sc
}

// worstRank is the one that is full soonest, or else has most at stake.
func worstRank(f state.Finding) int {
	if len(f.Where) == 0 {
		return 0
	}
	return slices.MaxFunc(f.Where, func(a, b state.Place) int {
		if !a.FullAt.IsZero() && !b.FullAt.IsZero() {
			return b.FullAt.Compare(a.FullAt)
		}
		return cmp.Compare(a.Bytes.Or(0), b.Bytes.Or(0))
	}).Rank.Or(0)
}

func (sc *scene) selectable() []rowKey {
	var keys []rowKey
	for _, r := range sc.rows {
		if r.key.kind != noRow {
			keys = append(keys, r.key)
		}
	}
	return keys
}

// jobView is what all of a job's rows and plots share.
type jobView struct {
	// lowMiB and highMiB are one scale for the whole job, so that skew shows as shape. A row scaled alone would
	// make noise look like a leak.
	lowMiB, highMiB int
	// leastMiB is the lowest figure on that scale, before rounding.
	leastMiB int
	// fullMiB is where the first of its cards is full, or 0 if that is unknown.
	fullMiB     int
	medianBytes int64
	end         time.Time
}

func (sc *scene) view(j *state.Job) *jobView {
	if v := sc.views[j.ID]; v != nil {
		return v
	}
	v := &jobView{lowMiB: -1}
	sc.views[j.ID] = v
	var sizes []int64
	_, v.end = j.Span(sc.Time)
	// Warm-up climbs from nothing, and would squash all that follows.
	from := v.end.Add(-sc.window)
	if warm := j.Started.Add(state.WarmUp); warm.Add(time.Minute).Before(v.end) && warm.After(from) {
		from = warm
	}
	for _, r := range j.Ranks {
		if held := r.History.Of(figure.RankMemory).Between(from, v.end); held.Known {
			if v.highMiB = max(v.highMiB, inMiB(held.High)); v.lowMiB < 0 || inMiB(held.Low) < v.lowMiB {
				v.lowMiB = inMiB(held.Low)
			}
		}
		if ceiling, known := r.CeilingBytes.Get(); known {
			v.fullMiB = max(v.fullMiB, int(ceiling/sample.MiB))
		}
		if r.Bytes.Or(0) > 0 {
			sizes = append(sizes, r.Bytes.Or(0))
		}
	}
	if slices.Sort(sizes); len(sizes) > 0 {
		v.medianBytes = sizes[(len(sizes)-1)/2]
	}
	if v.fullMiB == 0 {
		v.highMiB += v.highMiB / 8
	}
	v.highMiB = max(v.highMiB, v.fullMiB, 1024)
	v.leastMiB = min(v.lowMiB, v.highMiB*3/4)
	step := roundStepMiB(v.highMiB / 8)
	v.lowMiB = max(min(v.lowMiB-step/8, v.highMiB*3/4), 0) / step * step
	return v
}

// roundStepMiB is the least of 1, 2, 5, 10, 20... GiB that is not below atLeast.
func roundStepMiB(atLeast int) int {
	for decade := 1024; ; decade *= 10 {
		for _, factor := range []int{1, 2, 5} {
			if decade*factor >= atLeast {
				return decade * factor
			}
		}
	}
}

// severity is the worst that is said of a rank, and false if nothing is. Strays do not count: nearly every
// rank has one, or none has.
func severity(notes []state.Note) (state.Severity, bool) {
	at := slices.IndexFunc(notes, func(n state.Note) bool { return !n.Traits.Elsewhere })
	if at < 0 {
		return state.Info, false
	}
	return notes[at].Severity, true
}

// ink is the colour of a rank's plots.
func (sc *scene) ink(j *state.Job, r *state.Rank, usual style) style {
	if worst, _ := severity(sc.notes.Of(j, r)); worst > state.Info {
		return styleOf(worst)
	}
	return usual
}
