package screen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// minGPUColumnWidth fits an index, a short bar, the memory, the load and the temperature.
const minGPUColumnWidth = 38

// shownHost is the host whose GPUs are shown: the selected rank's, or else the first.
func (sc *Scene) shownHost() *state.Host {
	if len(sc.Hosts) == 0 {
		return &state.Host{}
	}
	if sc.rank == nil {
		return &sc.Hosts[0]
	}
	return cmp.Or(sc.Host(sc.rank.Host), &sc.Hosts[0])
}

func (sc *Scene) gpuBlockHeight(across int) int {
	return 1 + (len(sc.shownHost().GPUs)+across-1)/across
}

// gpuBlock shows nvidia-smi's figures, and what fills each card. The GPUs go down each column in turn.
func (sc *Scene) gpuBlock(across int) []*draw.Line {
	const gap = 2
	h := sc.shownHost()
	width := (sc.width - gap*(across-1)) / across
	hasFans := slices.ContainsFunc(h.GPUs, func(g state.GPU) bool { return g.FanPercent.Known() })
	down := sc.gpuBlockHeight(across) - 1
	lines := []*draw.Line{sc.gpuHeading(h)}
	for row := range down {
		l := new(draw.Line)
		for i := row; i < len(h.GPUs); i += down {
			l.PadTo(i / down * (width + gap))
			l.Join(sc.gpuLine(&h.GPUs[i], width, hasFans).Cut(width, sc.Ellipsis))
		}
		lines = append(lines, l)
	}
	return lines
}

func (sc *Scene) gpuHeading(h *state.Host) *draw.Line {
	title := draw.Text(draw.Muted, " GPUs")
	if len(sc.Hosts) > 1 {
		title.Add(draw.Muted, " of "+h.Name)
	}
	legend := draw.Text(draw.Own, sc.OwnCell).Add(draw.Muted, " own rank  ")
	legend.Add(draw.Stray, sc.StrayCell).Add(draw.Muted, " strays  ")
	legend.Add(draw.Muted, sc.OtherCell+" others  ")
	legend.Add(draw.Faint, sc.FreeCell).Add(draw.Muted, " free")
	return sc.Ruled(title, legend, sc.width)
}

func (sc *Scene) gpuLine(g *state.GPU, width int, hasFans bool) *draw.Line {
	const (
		maxBarWidth  = 64
		tenantsWidth = 22 // in a column of 120 or more
	)
	l := new(draw.Line).Right(draw.Plain, strconv.Itoa(g.Index), 3).Space(1)
	if g.Err != "" {
		return l.Add(draw.Critical, g.Err)
	}
	if g.Denied {
		return l.Add(draw.Muted, "no permission")
	}
	figures := new(draw.Line).Right(draw.Plain, gib(g.UsedBytes), 6).Add(draw.Muted, "/"+gib(g.TotalBytes))
	if width >= 56 {
		figures.Add(draw.Muted, " GiB")
	}
	figures.Right(draw.Plain, percent(g.UtilPercent), 5)
	figures.Right(draw.Muted, humanize.Maybe(g.TemperatureC, sc.Celsius), 6)
	if width >= 48 {
		figures.Right(draw.Muted, watts(g.PowerMilliW)+"/"+watts(g.PowerCapMilliW)+" W", 11)
	}
	if hasFans && width >= 68 {
		figures.Add(draw.Muted, "  fan").Right(draw.Muted, percent(g.FanPercent), 5)
	}
	barWidth := width - l.Width() - figures.Width()
	if width >= 78 {
		barWidth -= tenantsWidth * min(width, 120) / 120
		figures.Space(2).Join(sc.tenants(g))
	}
	return l.Join(sc.memoryBar(g, min(barWidth, maxBarWidth))).Join(figures)
}

func (sc *Scene) memoryBar(g *state.GPU, width int) *draw.Line {
	total := g.UsedBytes.Or(0) + g.FreeBytes.Or(0)
	if total == 0 || width <= 0 {
		return draw.Indent(width)
	}
	cells := func(bytes int64) int { return int((bytes*int64(width) + total/2) / total) }
	// Whatever is worth a word gets a cell, however small.
	visibleCells := func(bytes int64) int {
		if bytes >= sample.GiB/8 {
			return max(cells(bytes), 1)
		}
		return cells(bytes)
	}
	ownBytes := sc.ownBytes(g)
	strayBytes := g.Bytes(state.Stray)
	otherBytes := max(g.UsedBytes.Or(0)-ownBytes-strayBytes, 0)
	strays := min(visibleCells(strayBytes), width)
	others := min(visibleCells(otherBytes), width-strays)
	own := min(cells(ownBytes), width-strays-others)
	bar := new(draw.Line).Repeat(draw.Own, sc.OwnCell, own)
	bar.Repeat(draw.Stray, sc.StrayCell, strays)
	bar.Repeat(draw.Muted, sc.OtherCell, others)
	return bar.Repeat(draw.Faint, sc.FreeCell, width-bar.Width())
}

// ownBytes counts a lone process as the card's own rank. History does not say who held what.
func (sc *Scene) ownBytes(g *state.GPU) int64 {
	if g.RowsUnavailable && sc.isPast() {
		return g.UsedBytes.Or(0)
	}
	bytes := g.Bytes(state.Own)
	for _, held := range g.Holdings {
		j := sc.Job(held.JobID)
		if held.Use == state.Other && j != nil && j.Lone {
			bytes += held.Bytes.Or(0)
		}
	}
	return bytes
}

// tenants says in a few words who is on a card.
func (sc *Scene) tenants(g *state.GPU) *draw.Line {
	var names []string
	var strays, others int
	for _, held := range g.Holdings {
		j := sc.Job(held.JobID)
		switch {
		case held.Use == state.Own && j != nil:
			names = append(names, j.Label+" r"+strconv.Itoa(held.Rank.Or(0)))
		case held.Use == state.Stray:
			strays++
		case j != nil && j.Lone:
			names = append(names, cmp.Or(humanize.First(j.Title), "pid "+strconv.Itoa(held.PID.Or(0))))
		case sc.IsOtherProcess(held):
			others++
		}
	}
	l := new(draw.Line)
	for _, note := range sc.notes.OfGPU(g.Host, g.Index) {
		l.Add(draw.StyleOf(note.Severity), headword(note.Note)).Space(1)
	}
	if len(g.Instances) > 0 {
		l.Add(draw.Muted, "MIG "+sc.Times+strconv.Itoa(len(g.Instances))).Space(1)
	}
	l.Add(draw.Muted, strings.Join(names, ", "))
	if strays > 0 {
		l.Gap(1).Add(draw.Stray, "+"+humanize.Count(strays, "stray"))
	}
	if others > 0 {
		l.Gap(1).Add(draw.Muted, "+"+humanize.Count(others, "other"))
	}
	if l.Width() == 0 && isIdle(g) {
		l.Add(draw.Good, "idle")
	}
	return l
}

// isIdle reports whether a GPU is free to take. A desktop leaves it so; work from another container does not.
func isIdle(g *state.GPU) bool {
	const busyPercent = 50
	computes := slices.ContainsFunc(g.Holdings, func(held state.Holding) bool { return held.Kinds.Computes() })
	return !computes && g.UsedBytes.Or(sample.GiB) < sample.GiB && g.UtilPercent.Or(0) < busyPercent
}

// idleGPUs is the line that stands in for the GPU block where that has no room. It is nil if all are in use.
func (sc *Scene) idleGPUs() *draw.Line {
	var idle []int
	for _, h := range sc.Hosts {
		for i := range h.GPUs {
			if isIdle(&h.GPUs[i]) {
				idle = append(idle, h.GPUs[i].Index)
			}
		}
	}
	switch {
	case len(idle) == 0:
		return nil
	case len(sc.Hosts) > 1:
		return draw.Text(draw.Good, " idle: ").Add(draw.Muted, humanize.Count(len(idle), "GPU"))
	}
	return draw.Text(draw.Good, " idle: ").Add(draw.Muted, humanize.Numbered("GPU", idle))
}
