package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const notVisible = "not visible from here"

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

// row is one line of the table.
type row struct {
	key   rowKey
	job   *state.Job
	rank  *state.Rank
	other *otherProcess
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

// listRows lists living jobs, failed ones, hosts that do not answer, other processes, and last the jobs that ended well.
func (sc *Scene) listRows(unfolded, dismissed map[string]bool) {
	var lone, ended, folded []*state.Job
	for i := range sc.Jobs {
		j := &sc.Jobs[i]
		switch {
		case dismissed[j.ID]:
		case j.Lone:
			if isWorthARow(j) {
				lone = append(lone, j)
			}
		case j.End != nil:
			ended = append(ended, j)
		default:
			sc.listJob(j, unfolded[j.ID])
		}
	}
	nothingRuns := len(sc.rows) == 0
	slices.SortStableFunc(ended, func(a, b *state.Job) int { return b.End.At.Compare(a.End.At) })
	for i, j := range ended {
		if j.End.Cause.Failed() || unfolded[j.ID] || nothingRuns && i == 0 {
			sc.listJob(j, unfolded[j.ID])
		} else {
			folded = append(folded, j)
		}
	}
	sc.listUnreachable()
	sc.listOthers(lone)
	sc.listUnlistedMemory()
	for _, j := range folded {
		heading := foldRowOf(j, func(t *table) *draw.Line { return t.jobHeading(j) })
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
	sc.addRow(row{key: keyOfRank(j, r), job: j, rank: r, line: func(t *table) *draw.Line { return t.rankLine(j, r) }})
}

func (sc *Scene) listJob(j *state.Job, unfolded bool) {
	sc.addRow(row{line: func(t *table) *draw.Line { return t.jobHeading(j) }})
	if isLarge(j) && !unfolded {
		sc.listLargeJob(j)
		return
	}
	for i := range j.Ranks {
		sc.listRank(j, &j.Ranks[i])
	}
	if len(j.Ranks) == 0 {
		sc.addRow(foldRowOf(j, func(*table) *draw.Line {
			return severityGutter(state.Warning).Add(draw.Muted, " only "+humanize.Count(len(j.Helpers), "worker")+" left")
		}))
	}
	for _, helpers := range sc.strayHelpersOf(j) {
		sc.addRow(row{line: helpers.line})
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

func (h *strayHelpers) line(t *table) *draw.Line {
	pids := humanize.Distinct(h.pids)
	who := identity{gpus: humanize.GPUList(h.gpus), pid: strconv.Itoa(pids[0])}
	what := string(h.role)
	if len(pids) > 1 {
		who.pid = t.Times + strconv.Itoa(len(pids))
		what = humanize.Count(len(pids), what)
	}
	l := t.addIdentity(blankGutter(), draw.Muted, who).Right(draw.Stray, gib(h.bytes), sizeWidth)
	return l.Space(2).Add(draw.Stray, "stray: "+what)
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

// otherProcess is a process outside any job, on all its GPUs.
type otherProcess struct {
	state.Holding
	host string
	gpus []int
}

func (sc *Scene) listOthers(lone []*state.Job) {
	var others []*otherProcess
	for i := range sc.Hosts {
		others = append(others, sc.otherProcessesOn(&sc.Hosts[i], lone)...)
	}
	if len(lone) > 0 || len(others) > 0 {
		sc.addRow(row{spare: len(lone) == 0, line: func(t *table) *draw.Line {
			return t.Ruled(draw.Text(draw.Muted, " other processes"), new(draw.Line), t.width)
		}})
	}
	for _, j := range lone {
		sc.listRank(j, &j.Ranks[0])
	}
	for _, p := range others {
		sc.addRow(row{key: rowKey{kind: otherRow, number: p.PID.Or(0), host: p.host}, other: p, spare: true, line: p.line})
	}
}

// otherProcessesOn leaves out the lone processes that have a rank's row.
func (sc *Scene) otherProcessesOn(h *state.Host, lone []*state.Job) []*otherProcess {
	var others []*otherProcess
	for _, g := range h.GPUs {
		for _, held := range g.Holdings {
			hasRow := slices.ContainsFunc(lone, func(j *state.Job) bool { return j.ID == held.JobID && j.Ranks[0].PID == held.PID })
			if hasRow || !sc.IsOtherProcess(held) {
				continue
			}
			at := slices.IndexFunc(others, func(p *otherProcess) bool { return p.PID == held.PID })
			if at < 0 {
				others = append(others, &otherProcess{Holding: held, host: h.Name, gpus: []int{g.Index}})
				continue
			}
			others[at].gpus = append(others[at].gpus, g.Index)
			others[at].Bytes = opt.Sum(others[at].Bytes, held.Bytes)
		}
	}
	return others
}

func (p *otherProcess) line(t *table) *draw.Line {
	who := identity{host: p.host, gpus: humanize.GPUList(p.gpus), pid: number(p.PID)}
	l := t.addIdentity(blankGutter(), draw.Muted, who).Right(draw.Muted, gib(p.Bytes), sizeWidth).Space(2)
	return l.Add(draw.Muted, fmt.Sprintf("%s MiB  %s  %s", humanize.Maybe(p.Bytes, humanize.MiB), p.Kinds, p.describe()))
}

func (p *otherProcess) describe() string {
	if p.Program == nil {
		return cmp.Or(p.Command, notVisible)
	}
	return p.Program.User + "  " + p.Command
}

func (sc *Scene) listUnlistedMemory() {
	if len(sc.Hosts) != 1 {
		return
	}
	for i := range sc.Hosts[0].GPUs {
		g := &sc.Hosts[0].GPUs[i]
		unlisted := unlistedBytes(g)
		if unlisted < sample.GiB/2 {
			continue
		}
		sc.addRow(row{spare: true, line: func(t *table) *draw.Line {
			l := t.addIdentity(blankGutter(), draw.Muted, identity{gpus: strconv.Itoa(g.Index), pid: humanize.Unknown})
			return l.Right(draw.Muted, humanize.GiB(unlisted), sizeWidth).Add(draw.Muted, "  held by no listed process")
		}})
	}
}

func unlistedBytes(g *state.GPU) int64 {
	if g.RowsUnavailable || slices.ContainsFunc(g.Holdings, func(h state.Holding) bool { return !h.Bytes.Known() }) {
		return 0
	}
	return g.UsedBytes.Or(0) - g.Bytes(state.Own) - g.Bytes(state.Stray) - g.Bytes(state.Other)
}
