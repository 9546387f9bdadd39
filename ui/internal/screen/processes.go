package screen

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const notVisible = "not visible from here"

// otherProcess is a process outside any job, on all its GPUs.
type otherProcess struct {
	state.Holding
	host string
	gpus []int
}

func (p *otherProcess) command() string { return cmp.Or(p.Command, notVisible) }

// listProcesses gives a row to each job of one process, in GPU order, and then to whatever else holds memory.
func (sc *Scene) listProcesses(single []*state.Job) {
	slices.SortStableFunc(single, sc.inGPUOrder)
	start := len(sc.rows)
	for _, j := range single {
		r := &j.Ranks[0]
		sc.addRow(row{key: keyOfRank(j, r), job: j, rank: r, format: ofProcesses, line: func(t *table) *draw.Line { return t.processLine(j, r) }})
		sc.listStrayHelpers(j, ofProcesses)
	}
	for i := range sc.Hosts {
		for _, p := range sc.otherProcessesOn(&sc.Hosts[i], single) {
			if sc.filter.keeps(sc.processOwner(p), p.Command) {
				key := rowKey{kind: otherRow, number: p.PID.Or(0), host: p.host}
				sc.addRow(row{key: key, other: p, format: ofProcesses, spare: true, line: p.line})
			}
		}
	}
	if !sc.filter.inForce() {
		sc.listUnlistedMemory()
	}
	if len(sc.rows) > start && sc.hasRowsOf(ofRanks) {
		heading := row{spare: len(single) == 0, line: func(t *table) *draw.Line {
			return t.Ruled(t.processes.headings(t, t.width), draw.Text(draw.Muted, "other processes"), t.width)
		}}
		sc.rows = slices.Insert(sc.rows, start, heading)
	}
}

// inGPUOrder puts those that have died last.
func (sc *Scene) inGPUOrder(a, b *state.Job) int {
	firstGPU := func(j *state.Job) int {
		if len(j.Ranks[0].GPUs) == 0 {
			return math.MaxInt
		}
		return slices.Min(j.Ranks[0].GPUs)
	}
	return cmp.Or(
		list.TrueFirst(a.End == nil, b.End == nil),
		cmp.Compare(a.Ranks[0].Host, b.Ranks[0].Host),
		cmp.Compare(firstGPU(a), firstGPU(b)))
}

// otherProcessesOn leaves out the lone processes that have a rank's row.
func (sc *Scene) otherProcessesOn(h *state.Host, lone []*state.Job) []*otherProcess {
	var others []*otherProcess
	for i := range h.GPUs {
		g := &h.GPUs[i]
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

func (t *table) processLine(j *state.Job, r *state.Rank) *draw.Line {
	const minCommandWidth = 8
	c, notes, mark := t.cellsOf(j, r)
	c.owner = t.jobOwner(j)
	c.age = opt.If(j.Until(t.Time).Sub(j.Started), r.Program != nil) // of one that cannot be seen, only its first sighting is known
	if c.plotStyle == draw.Own && t.shared && !c.owner.isViewer {
		c.plotStyle = draw.Peer
		c.sizeStyle = draw.Plain
	}

	room := t.processes.tailWidth
	spare := room - t.processCommand(j, room).Width() - t.gap
	remarks := t.remarks(j, r, notes, max(spare, min(room*2/3, room-minCommandWidth-t.gap)))
	if remarks.Width() > 0 {
		room -= remarks.Width() + t.gap
	}
	tail := t.processCommand(j, max(room, 0))
	if remarks.Width() > 0 {
		tail.Gap(t.gap).Join(remarks)
	}
	if progress := t.progress(j, t.processes.tailWidth-tail.Width()-t.gap); progress.Width() > 0 {
		tail.Space(t.gap).Join(progress)
	}
	if comparison := t.comparison(j); comparison != nil && tail.Width()+t.gap+comparison.Width() <= t.processes.tailWidth {
		tail.Space(t.gap).Join(comparison)
	}
	return t.processes.addAll(mark, c).Join(tail)
}

// processCommand starts with the letter that findings call a job by, if it has one.
func (t *table) processCommand(j *state.Job, room int) *draw.Line {
	l := new(draw.Line)
	if !j.Lone {
		l.Add(draw.Accent, j.Label).Space(1)
	}
	style := draw.Plain
	if j.Title == "" || j.End != nil {
		style = draw.Muted
	} else if t.shared && t.jobOwner(j).isViewer {
		style = draw.Strong
	}
	return l.Join(t.fitTitle(style, j, notVisible, room-l.Width()))
}

func (p *otherProcess) line(t *table) *draw.Line {
	c := &cells{
		table: t, host: p.host, gpus: humanize.GPUList(p.gpus), pid: number(p.PID), owner: t.processOwner(p),
		bytes: p.Bytes, utilPercent: p.SMPercent, textStyle: draw.Muted, sizeStyle: draw.Muted,
	}
	if p.Program != nil {
		c.age = opt.If(t.Time.Sub(p.Program.Started), !p.Program.Started.IsZero())
	}
	room := t.processes.tailWidth
	tail := t.fitCommand(draw.Muted, p.command(), nil, room)
	exactly := size(p.Bytes) + ", type " + p.Kinds.String() // a desktop's few MiB are 0.0 in GiB
	if tail.Width()+t.gap+len(exactly) <= room {
		tail.Space(t.gap).Add(draw.Muted, exactly)
	}
	return t.processes.addAll(blankGutter(), c).Join(tail)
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
		sc.addRow(row{spare: true, format: ofProcesses, line: func(t *table) *draw.Line {
			c := &cells{
				table: t, gpus: strconv.Itoa(g.Index), pid: humanize.Unknown, bytes: opt.Of(unlisted),
				textStyle: draw.Muted, sizeStyle: draw.Muted,
			}
			return t.processes.addLead(blankGutter(), c).Add(draw.Muted, "held by no listed process")
		}})
	}
}

// unlistedBytes is 0 where a process of unknown size may hold it.
func unlistedBytes(g *state.GPU) int64 {
	if g.RowsUnavailable || slices.ContainsFunc(g.Holdings, func(h state.Holding) bool { return !h.Bytes.Known() }) {
		return 0
	}
	return g.UnlistedBytes(opt.Value[int]{})
}
