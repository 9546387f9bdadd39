package ui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// narrowestGPUColumn fits an index, a short bar, the memory, the load and the temperature.
const narrowestGPUColumn = 38

// blockHost is the host whose GPUs are shown: the selected rank's.
func (sc *scene) blockHost() *state.Host {
	at := slices.IndexFunc(sc.Hosts, func(h state.Host) bool { return sc.rank != nil && h.Name == sc.rank.Host })
	if len(sc.Hosts) == 0 {
		return &state.Host{}
	}
	return &sc.Hosts[max(at, 0)]
}

func (sc *scene) gpuBlockHeight(across int) int {
	return 1 + (len(sc.blockHost().GPUs)+across-1)/across
}

// gpuBlock shows nvidia-smi's figures, and what fills each card.
func (sc *scene) gpuBlock(across int) []*line {
	const gap = 2
	h := sc.blockHost()
	title := text(muted, " GPUs")
	if len(sc.Hosts) > 1 {
		title.add(muted, " of "+h.Name)
	}
	legend := text(own, sc.ownCell).add(muted, " own rank  ").add(strayed, sc.strayCell).add(muted, " strays  ").
		add(muted, sc.otherCell+" others  ").add(faint, sc.free).add(muted, " free")
	lines := []*line{sc.ruled(title, legend, sc.width)}
	down, width := sc.gpuBlockHeight(across)-1, (sc.width-gap*(across-1))/across
	hasFans := slices.ContainsFunc(h.GPUs, func(g state.GPU) bool { return g.FanPercent.Known() })
	for i := range h.GPUs {
		if i < down {
			lines = append(lines, new(line))
		}
		lines[1+i%down].padTo(i / down * (width + gap)).join(sc.gpuLine(&h.GPUs[i], width, hasFans).cut(width, sc.ellipsis))
	}
	return lines
}

func (sc *scene) gpuLine(g *state.GPU, width int, hasFans bool) *line {
	const widestBar, tenantsWidth = 64, 22
	l := new(line).right(plain, strconv.Itoa(g.Index), 3).space(1)
	if g.Err != "" {
		return l.add(critical, g.Err)
	}
	figures := new(line).right(plain, humanize.Maybe(g.UsedBytes, humanize.GiB), 6).add(muted, "/"+humanize.Maybe(g.TotalBytes, humanize.GiB))
	if width >= 56 {
		figures.add(muted, " GiB")
	}
	figures.right(plain, humanize.Maybe(g.UtilPercent, humanize.Percent), 5).right(muted, humanize.Maybe(g.TemperatureC, sc.celsius), 6)
	if width >= 48 {
		figures.right(muted, humanize.Maybe(g.PowerMilliW, humanize.Watts)+"/"+humanize.Maybe(g.PowerCapMilliW, humanize.Watts)+" W", 11)
	}
	if hasFans && width >= 68 {
		figures.add(muted, "  fan").right(muted, humanize.Maybe(g.FanPercent, humanize.Percent), 5)
	}
	barWidth := width - l.width - figures.width
	if width >= 78 {
		barWidth -= tenantsWidth * min(width, 120) / 120
		figures.space(2).join(sc.tenants(g))
	}
	return l.join(sc.memoryBar(g, min(barWidth, widestBar))).join(figures)
}

func (sc *scene) memoryBar(g *state.GPU, width int) *line {
	bar, total := new(line), g.UsedBytes.Or(0)+g.FreeBytes.Or(0)
	if total == 0 || width <= 0 {
		return bar.space(width)
	}
	cells := func(bytes int64) int { return int((bytes*int64(width) + total/2) / total) }
	ownBytes, strayBytes := g.Bytes(state.Own), g.Bytes(state.Stray)
	for _, held := range g.Holdings { // a lone process is the card's own rank
		if j := sc.Job(held.JobID); held.Use == state.Other && j != nil && j.Lone {
			ownBytes += held.Bytes.Or(0)
		}
	}
	if g.RowsUnavailable && sc.isPast {
		ownBytes = g.UsedBytes.Or(0)
	}
	// Whatever is worth a word gets a cell, however small.
	atLeastOne := func(bytes int64) int { return max(cells(bytes), int(min(bytes/(sample.GiB/8), 1))) }
	strays := min(atLeastOne(strayBytes), width)
	others := min(atLeastOne(max(g.UsedBytes.Or(0)-ownBytes-strayBytes, 0)), width-strays)
	owned := min(cells(ownBytes), width-strays-others)
	bar.repeat(own, sc.ownCell, owned).repeat(strayed, sc.strayCell, strays).repeat(muted, sc.otherCell, others)
	return bar.repeat(faint, sc.free, width-bar.width)
}

// tenants says in a few words who is on a card.
func (sc *scene) tenants(g *state.GPU) *line {
	var names []string
	strays, others := 0, 0
	for _, held := range g.Holdings {
		switch j := sc.Job(held.JobID); {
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
	l := new(line)
	for _, note := range sc.notes.OfGPU(g.Host, g.Index) {
		l.add(styleOf(note.Severity), headword(note.Note)).space(1)
	}
	if len(g.Instances) > 0 {
		l.add(muted, "MIG "+sc.times+strconv.Itoa(len(g.Instances))).space(1)
	}
	l.add(muted, strings.Join(names, ", "))
	if strays > 0 {
		l.space(min(l.width, 1)).add(strayed, "+"+humanize.Count(strays, "stray"))
	}
	if others > 0 {
		l.space(min(l.width, 1)).add(muted, "+"+humanize.Count(others, "other"))
	}
	if l.width == 0 && isIdle(g) {
		l.add(good, "idle")
	}
	return l
}
