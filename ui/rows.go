package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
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

// row is one line of the list. It is drawn only if it is in sight.
type row struct {
	key   rowKey
	job   *state.Job
	rank  *state.Rank
	other *otherProcess
	// spare marks the rows at the end that may be left to scrolling when room is short.
	spare bool
	draw  func(columns) *line
}

// otherProcess is a process outside any job, on all its GPUs.
type otherProcess struct {
	state.Holding
	host string
	gpus []int
}

func (sc *scene) listRows(unfolded, dismissed map[string]bool) {
	var lone, ended []*state.Job
	for i := range sc.Jobs {
		switch j := &sc.Jobs[i]; {
		case dismissed[j.ID]:
		case j.End != nil && !j.Lone:
			ended = append(ended, j)
		case !j.Lone:
			sc.listJob(j, unfolded[j.ID])
		case len(j.Ranks) > 0 && j.Ranks[0].Bytes != opt.Of[int64](0) && (j.End == nil || j.End.Cause.Failed()):
			lone = append(lone, j)
		}
	}
	slices.SortStableFunc(ended, func(a, b *state.Job) int { return b.End.At.Compare(a.End.At) })
	idle := len(sc.rows) == 0
	ended = slices.DeleteFunc(ended, func(j *state.Job) bool {
		open := j.End.Cause.Failed() || unfolded[j.ID] || idle && j == ended[0]
		if open {
			sc.listJob(j, unfolded[j.ID])
		}
		return open
	})
	sc.listUnreachable()
	sc.listOthers(lone)
	for _, j := range ended {
		sc.rows = append(sc.rows, row{key: rowKey{kind: foldRow, job: j.ID}, job: j, spare: true, draw: func(columns) *line { return sc.jobHeading(j) }})
	}
}

func (sc *scene) addRank(j *state.Job, r *state.Rank) {
	key := rowKey{kind: rankRow, job: j.ID, number: r.Number}
	sc.rows = append(sc.rows, row{key: key, job: j, rank: r, draw: func(c columns) *line { return sc.rankLine(c, j, r, sc.tagged[key]) }})
}

func (sc *scene) addPlain(spare bool, draw func(columns) *line) {
	sc.rows = append(sc.rows, row{spare: spare, draw: draw})
}

func (sc *scene) listJob(j *state.Job, unfolded bool) {
	sc.addPlain(false, func(columns) *line { return sc.jobHeading(j) })
	if isLarge(j) && !unfolded {
		sc.listLargeJob(j)
		return
	}
	for i := range j.Ranks {
		sc.addRank(j, &j.Ranks[i])
	}
	if len(j.Ranks) == 0 {
		sc.rows = append(sc.rows, row{key: rowKey{kind: foldRow, job: j.ID}, job: j, draw: func(columns) *line {
			return sc.gutter(state.Warning, true, false).add(muted, " only "+humanize.Count(len(j.Helpers), "worker")+" left")
		}})
	}
	sc.listStrayHelpers(j)
}

// listStrayHelpers folds the contexts of workers and launchers into one row a role.
func (sc *scene) listStrayHelpers(j *state.Job) {
	type fold struct {
		role       state.Role
		pids, gpus []int
		bytes      opt.Value[int64]
	}
	var folds []fold
	for _, h := range sc.Hosts {
		for _, g := range h.GPUs {
			for _, held := range g.Holdings {
				if held.JobID != j.ID || held.Use != state.Stray || held.Role == state.NoRole {
					continue
				}
				at := slices.IndexFunc(folds, func(f fold) bool { return f.role == held.Role })
				if at < 0 {
					at, folds = len(folds), append(folds, fold{role: held.Role})
				}
				f := &folds[at]
				f.pids, f.gpus, f.bytes = append(f.pids, held.PID.Or(0)), append(f.gpus, g.Index), opt.Sum(f.bytes, held.Bytes)
			}
		}
	}
	for _, f := range folds {
		sc.addPlain(false, func(c columns) *line {
			pids := humanize.Distinct(f.pids)
			pid, who := strconv.Itoa(pids[0]), string(f.role)
			if len(pids) > 1 {
				pid, who = sc.times+strconv.Itoa(len(pids)), humanize.Count(len(pids), who)
			}
			l := c.lead(sc.gutter(state.Info, false, false), muted, "", "", gpuList(f.gpus), pid).right(strayed, humanize.Maybe(f.bytes, humanize.GiB), sizeWidth)
			return l.space(2).add(strayed, "stray: "+who)
		})
	}
}

func gpuList(indices []int) string { return humanize.GPUList(indices) }

func (sc *scene) listUnreachable() {
	for _, h := range sc.Hosts {
		if h.Err == "" {
			continue
		}
		sc.addPlain(false, func(columns) *line {
			age := "not reached yet"
			if !h.SampledAt.IsZero() {
				age = "stale for " + humanize.Span(sc.Time.Sub(h.SampledAt))
			}
			return sc.gutter(state.Warning, true, false).space(1).add(strong, h.Name).add(warning, " "+age+": ").add(muted, h.Err)
		})
	}
}

func (sc *scene) listOthers(lone []*state.Job) {
	others := sc.otherProcesses(lone)
	if len(lone) > 0 || len(others) > 0 {
		sc.addPlain(len(lone) == 0, func(columns) *line { return sc.ruled(text(muted, " other processes"), new(line), sc.width) })
	}
	for _, j := range lone {
		sc.addRank(j, &j.Ranks[0])
	}
	for _, p := range others {
		key := rowKey{kind: otherRow, number: p.PID.Or(0), host: p.host}
		sc.rows = append(sc.rows, row{key: key, other: p, spare: true, draw: func(c columns) *line {
			l := c.lead(sc.gutter(state.Info, false, false), muted, "", p.host, gpuList(p.gpus), humanize.Maybe(p.PID, strconv.Itoa))
			l.right(muted, humanize.Maybe(p.Bytes, humanize.GiB), sizeWidth).space(2)
			return l.add(muted, fmt.Sprintf("%s MiB  %s  %s", humanize.Maybe(p.Bytes, humanize.MiB), p.Kinds, p.describe()))
		}})
	}
	for _, h := range sc.Hosts {
		for _, g := range h.GPUs {
			if unlisted := unlistedBytes(g); unlisted >= sample.GiB/2 && len(sc.Hosts) == 1 {
				sc.addPlain(true, func(c columns) *line {
					l := c.lead(sc.gutter(state.Info, false, false), muted, "", "", strconv.Itoa(g.Index), humanize.Unknown)
					return l.right(muted, humanize.GiB(unlisted), sizeWidth).add(muted, "  held by no listed process")
				})
			}
		}
	}
}

func (p *otherProcess) describe() string {
	if p.Program == nil {
		return cmp.Or(p.Command, notVisible)
	}
	return p.Program.User + "  " + p.Command
}

func unlistedBytes(g state.GPU) int64 {
	if g.RowsUnavailable || slices.ContainsFunc(g.Holdings, func(h state.Holding) bool { return !h.Bytes.Known() }) {
		return 0
	}
	return g.UsedBytes.Or(0) - g.Bytes(state.Own) - g.Bytes(state.Stray) - g.Bytes(state.Other)
}

func (sc *scene) otherProcesses(lone []*state.Job) []*otherProcess {
	var others []*otherProcess
	for _, h := range sc.Hosts {
		first := len(others)
		for _, g := range h.GPUs {
			for _, held := range g.Holdings {
				hasRow := slices.ContainsFunc(lone, func(j *state.Job) bool { return j.ID == held.JobID && j.Ranks[0].PID == held.PID })
				if hasRow || !sc.IsOtherProcess(held) {
					continue
				}
				if at := slices.IndexFunc(others[first:], func(p *otherProcess) bool { return p.PID == held.PID }); at >= 0 {
					p := others[first+at]
					p.gpus, p.Bytes = append(p.gpus, g.Index), opt.Sum(p.Bytes, held.Bytes)
				} else {
					others = append(others, &otherProcess{held, h.Name, []int{g.Index}})
				}
			}
		}
	}
	return others
}

// isIdle reports whether a GPU is free to take. A desktop leaves it so; work from another container does not.
func isIdle(g *state.GPU) bool {
	const busyPercent = 50
	computes := slices.ContainsFunc(g.Holdings, func(held state.Holding) bool { return held.Kinds.Computes() })
	return !computes && g.UsedBytes.Or(sample.GiB) < sample.GiB && g.UtilPercent.Or(0) < busyPercent
}

// idleGPUs is the line that stands in for the GPU block where that has no room. It is nil if all are in use.
func (sc *scene) idleGPUs() *line {
	var idle []int
	for _, h := range sc.Hosts {
		for _, g := range h.GPUs {
			if isIdle(&g) {
				idle = append(idle, g.Index)
			}
		}
	}
	switch {
	case len(idle) == 0:
		return nil
	case len(sc.Hosts) > 1:
		return text(good, " idle: ").add(muted, humanize.Count(len(idle), "GPU"))
	}
	return text(good, " idle: ").add(muted, humanize.Numbered("GPU", idle))
}

func (sc *scene) jobHeading(j *state.Job) *line {
	const shortestTitle = 24
	title := text(badge, " "+j.Label+" ").space(1).add(strong, cmp.Or(j.Title, "job"))
	verdict := new(line)
	troubled := slices.ContainsFunc(sc.findings, func(f state.Finding) bool { return f.JobID == j.ID && f.Severity > state.Info })
	switch {
	case j.End != nil && !j.End.Cause.Failed():
		title = text(muted, " "+j.Label+"  "+j.Title)
	case !troubled && j.Phase == state.Running && !sc.isPast && !sc.isStale && sc.width >= 70:
		verdict.add(good, sc.ok+" healthy").space(2)
	}
	v, facts := sc.view(j), humanize.JobFacts(j, sc.Time)
	scale := fmt.Sprintf("scale %d-%.0f GiB", v.lowMiB/1024, float64(v.highMiB)/1024)
	facts = slices.Insert(facts, min(2, len(facts)), scale)
	room := sc.width - min(title.width, shortestTitle) - verdict.width - 5
	for len(facts) > 0 && humanize.Width(strings.Join(facts, " . ")) > room {
		facts = facts[:len(facts)-1]
	}
	legend := verdict.add(muted, strings.Join(facts, " "+sc.dot+" "))
	return sc.ruled(title.cut(max(sc.width-legend.width-5, shortestTitle), sc.ellipsis), legend, sc.width)
}
