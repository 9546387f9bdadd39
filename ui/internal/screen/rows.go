package screen

import (
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

type rowKind int

const (
	noRow rowKind = iota // it cannot be selected
	rankRow
	otherRow
	foldRow
)

// rowKey names what a row shows, so that the selection follows the process and never the row.
type rowKey struct {
	kind   rowKind
	job    string
	number int // a rank, or a pid
	host   string
}

func keyOfRank(j *state.Job, r *state.Rank) rowKey {
	return rowKey{kind: rankRow, job: j.ID, number: r.Number}
}

// formatKind says which columns a row has.
type formatKind int

const (
	noFormat formatKind = iota
	ofRanks
	ofProcesses
)

// row is one line of the table.
type row struct {
	key    rowKey
	job    *state.Job
	rank   *state.Rank
	other  *otherProcess
	format formatKind
	// spare marks the rows at the end that may be left to scrolling when room is short.
	spare bool
	// line is called only if the row is in sight.
	line func(*table) *draw.Line
}

// foldRowOf stands for a job whose ranks are not listed.
func foldRowOf(j *state.Job, line func(*table) *draw.Line) row {
	return row{key: rowKey{kind: foldRow, job: j.ID}, job: j, line: line}
}

func (sc *Scene) addRow(r row) { sc.rows = append(sc.rows, r) }

func (sc *Scene) hasRowsOf(kind formatKind) bool {
	return slices.ContainsFunc(sc.rows, func(r row) bool { return r.format == kind })
}

func hasSeveralRanks(j *state.Job) bool { return !j.Lone && (j.Size() > 1 || len(j.Ranks) != 1) }

// listRows lists living jobs, the ended ones that are open, hosts that do not answer, other processes, and last the
// ended jobs that are folded. isOpen says whether the user wants to see an ended job's ranks.
func (sc *Scene) listRows(jobs []*state.Job, unfolded map[string]bool, isOpen func(*state.Job) bool) {
	ranksRun := slices.ContainsFunc(jobs, func(j *state.Job) bool { return j.End == nil && hasSeveralRanks(j) })
	sc.roomForProgress = sc.hasRoomForProgress(jobs)
	var single, ended, closed []*state.Job
	for _, j := range jobs {
		switch {
		case j.Lone || j.End == nil && !ranksRun:
			single = append(single, j)
		case j.End != nil:
			ended = append(ended, j)
		default:
			sc.listJob(j, unfolded[j.ID])
		}
	}
	slices.SortStableFunc(ended, func(a, b *state.Job) int { return b.End.At.Compare(a.End.At) })
	latestDeath := slices.IndexFunc(ended, func(j *state.Job) bool { return j.End.Cause.Failed() })
	for i, j := range ended {
		isNews := i == latestDeath && !sc.isSuperseded(j, jobs)
		endsReplay := sc.replay && i == 0 && !ranksRun
		if isNews || endsReplay || isOpen(j) {
			sc.listJob(j, unfolded[j.ID])
		} else {
			closed = append(closed, j)
		}
	}
	sc.listUnreachable()
	sc.listProcesses(single)
	for _, j := range closed {
		heading := foldRowOf(j, func(t *table) *draw.Line { return t.jobLine(j, jobLineForm{folded: true}) })
		heading.spare = true
		sc.addRow(heading)
	}
}

// isWorthARow is false of a lone process that holds nothing, or has ended well.
func isWorthARow(lone *state.Job) bool {
	if len(lone.Ranks) == 0 || lone.Ranks[0].Bytes == opt.Of[int64](0) {
		return false
	}
	return lone.End == nil || lone.End.Cause.Failed()
}

func (sc *Scene) listRank(j *state.Job, r *state.Rank) {
	sc.addRow(row{key: keyOfRank(j, r), job: j, rank: r, format: ofRanks, line: func(t *table) *draw.Line { return t.rankLine(j, r) }})
}

func (sc *Scene) listJob(j *state.Job, unfolded bool) {
	sc.listJobLines(j)
	if isLarge(j) && !unfolded {
		sc.listLargeJob(j)
		return
	}
	for i := range j.Ranks {
		sc.listRank(j, &j.Ranks[i])
	}
	if len(j.Ranks) == 0 {
		sc.addRow(foldRowOf(j, func(*table) *draw.Line {
			if j.Origin == sample.FromTrainingLog {
				return draw.Text(draw.Muted, "   known only from its log")
			}
			return severityGutter(state.Warning).Add(draw.Muted, " only "+humanize.Count(len(j.Helpers), "worker")+" left")
		}))
	}
	sc.listStrayHelpers(j, ofRanks)
}

func (sc *Scene) listStrayHelpers(j *state.Job, kind formatKind) {
	for _, helpers := range sc.strayHelpersOf(j) {
		sc.addRow(row{format: kind, line: func(t *table) *draw.Line { return helpers.line(t, t.formatOf(kind), t.jobOwner(j)) }})
	}
}

// strayHelpers are the contexts of a job's workers or launchers of one role, which share a row.
type strayHelpers struct {
	role       state.Role
	pids, gpus []int
	bytes      opt.Value[int64]
}

func (sc *Scene) strayHelpersOf(j *state.Job) []*strayHelpers {
	var groups []*strayHelpers
	for _, h := range sc.Hosts {
		for _, g := range h.GPUs {
			for _, held := range g.Holdings {
				if held.JobID != j.ID || held.Use != state.Stray || held.Role == state.NoRole {
					continue
				}
				at := slices.IndexFunc(groups, func(group *strayHelpers) bool { return group.role == held.Role })
				if at < 0 {
					at = len(groups)
					groups = append(groups, &strayHelpers{role: held.Role})
				}
				group := groups[at]
				group.pids = append(group.pids, held.PID.Or(0))
				group.gpus = append(group.gpus, g.Index)
				group.bytes = opt.Sum(group.bytes, held.Bytes)
			}
		}
	}
	return groups
}

func (h *strayHelpers) line(t *table, f format, of owner) *draw.Line {
	pids := list.Distinct(h.pids)
	c := &cells{
		table: t, gpus: humanize.GPUList(h.gpus), pid: strconv.Itoa(pids[0]), owner: of, bytes: h.bytes,
		textStyle: draw.Muted, sizeStyle: draw.Stray,
	}
	what := string(h.role)
	if len(pids) > 1 {
		c.pid = t.Times + strconv.Itoa(len(pids))
		what = humanize.Count(len(pids), what)
	}
	return f.addLead(blankGutter(), c).Add(draw.Stray, "stray: "+what)
}

func (sc *Scene) listUnreachable() {
	for i := range sc.Hosts {
		h := &sc.Hosts[i]
		if h.Err == "" {
			continue
		}
		sc.addRow(row{line: func(t *table) *draw.Line {
			age := "not reached yet"
			if !h.SampledAt.IsZero() {
				age = "stale for " + humanize.Span(t.Time.Sub(h.SampledAt))
			}
			l := severityGutter(state.Warning).Space(1).Add(draw.Strong, h.Name)
			return l.Add(draw.Warning, " "+age+": ").Add(draw.Muted, h.Err)
		}})
	}
}
