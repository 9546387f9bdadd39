package screen

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	// minGPUColumnWidth fits an index, a short bar, the memory, the load, the temperature and an owner.
	minGPUColumnWidth = 38
	// fullGPUColumnWidth fits every figure but traffic.
	fullGPUColumnWidth = 90
	gpuIndexWidth      = 4
)

// shownHost is the host whose GPUs are shown: that of the selected rank or process, or else the first.
func (sc *Scene) shownHost() *state.Host {
	var selected *state.Host
	switch {
	case len(sc.Hosts) == 0:
		return &state.Host{}
	case sc.rank != nil:
		selected = sc.Host(sc.rank.Host)
	case sc.other != nil:
		selected = sc.Host(sc.other.host)
	}
	return cmp.Or(selected, &sc.Hosts[0])
}

func (sc *Scene) gpuBlockHeight(across int) int {
	return 1 + (len(sc.shownHost().GPUs)+across-1)/across
}

// gpuColumns is what each GPU's line has room for.
type gpuColumns struct {
	barWidth, tenantsWidth  int
	power, unit, clock, fan bool
	nvlink, pcie            bool
}

// The widths of the figures.
const (
	gpuMemoryWidth = len(" 40.0/79.6")
	gpuLoadWidth   = len(" 100%")
	gpuHeatWidth   = len(" 66oC")
	gpuPowerWidth  = len(" 304/700 W")
	gpuClockWidth  = len("  1980 MHz")
	gpuFanWidth    = len("  fan 100%")
)

// gpuColumnsFor hands out a width in order of worth.
func gpuColumnsFor(h *state.Host, width, tenantsWidth int) gpuColumns {
	const minBarWidth, goodBarWidth, maxBarWidth, ownerWidth = 6, 16, 80, 9
	room := budget(max(width-gpuIndexWidth-gpuMemoryWidth-gpuLoadWidth-gpuHeatWidth, 0))
	var c gpuColumns
	c.barWidth = room.upTo(minBarWidth)
	c.tenantsWidth = room.upTo(ownerWidth)
	if slices.ContainsFunc(h.GPUs, func(g state.GPU) bool { return g.PowerMilliW.Known() }) {
		c.power = room.take(gpuPowerWidth)
	}
	c.tenantsWidth += room.upTo(min(tenantsWidth-c.tenantsWidth, ownerWidth/2))
	c.barWidth += room.upTo(goodBarWidth - c.barWidth)
	c.unit = room.take(len(" GiB") + 3) // and a blank more between the figures
	if slices.ContainsFunc(h.GPUs, func(g state.GPU) bool { return g.SMClockMHz.Known() }) {
		c.clock = room.take(gpuClockWidth)
	}
	c.tenantsWidth += room.upTo(tenantsWidth - c.tenantsWidth)
	if slices.ContainsFunc(h.GPUs, hasNVLinkTraffic) {
		c.nvlink = room.take(gpuNVLinkWidth)
	}
	if slices.ContainsFunc(h.GPUs, hasPCIeTraffic) {
		c.pcie = room.take(gpuPCIeWidth)
	}
	if slices.ContainsFunc(h.GPUs, func(g state.GPU) bool { return g.FanPercent.Known() }) {
		c.fan = room.take(gpuFanWidth)
	}
	c.barWidth += room.upTo(maxBarWidth - c.barWidth)
	return c
}

// gpuBlock shows nvidia-smi's figures, and who fills each card. The GPUs go down each column in turn.
func (sc *Scene) gpuBlock(across int) []*draw.Line {
	const gap = 2
	h := sc.shownHost()
	width := (sc.width - gap*(across-1)) / across
	tenantsWidth := 0
	fills := make([]fill, len(h.GPUs))
	for i := range h.GPUs {
		tenantsWidth = max(tenantsWidth, sc.tenants(&h.GPUs[i], width).Width())
		fills[i] = sc.fillOf(h, &h.GPUs[i])
	}
	columns := gpuColumnsFor(h, width, tenantsWidth)
	title := draw.Text(draw.Strong, " GPUs")
	if len(sc.Hosts) > 1 {
		title.Add(draw.Muted, " of "+h.Name)
	}
	legend := sc.fillLegend(fills)
	if traffic := trafficRanges(h, columns); title.Width()+traffic.Width()+draw.MinRuleWidth+legend.Width() < sc.width {
		title.Join(traffic)
	}
	lines := []*draw.Line{sc.Ruled(title, legend, sc.width)}
	down := sc.gpuBlockHeight(across) - 1
	for row := range down {
		l := new(draw.Line)
		for i := row; i < len(h.GPUs); i += down {
			l.PadTo(i / down * (width + gap))
			l.Join(sc.gpuLine(&h.GPUs[i], fills[i], columns).Cut(width, sc.Ellipsis))
		}
		lines = append(lines, l)
	}
	return lines
}

func (sc *Scene) gpuLine(g *state.GPU, f fill, c gpuColumns) *draw.Line {
	indexStyle := draw.Plain
	if sc.rank != nil && !sc.rank.Gone && slices.Contains(sc.rank.GPUs, g.Index) {
		indexStyle = draw.Accent
	}
	l := new(draw.Line).Right(indexStyle, strconv.Itoa(g.Index), gpuIndexWidth-1).Space(1)
	if g.Err != "" {
		return l.Add(draw.Critical, g.Err)
	}
	if g.Denied {
		return l.Add(draw.Muted, "no permission")
	}
	l.Join(sc.memoryBar(f, c.barWidth))
	total := "/" + gib(g.TotalBytes)
	l.Space(1).Right(draw.Plain, gib(g.UsedBytes), len(total)-1).Add(draw.Muted, total)
	gap := 0
	if c.unit {
		l.Add(draw.Muted, " GiB")
		gap = 1
	}
	l.Space(gap).Right(draw.Plain, percent(g.UtilPercent), gpuLoadWidth)
	l.Space(gap).Right(draw.Muted, humanize.Maybe(g.TemperatureC, sc.Celsius), gpuHeatWidth)
	if c.power {
		l.Space(gap+1).Right(sc.figureStyle(g, state.LagPowerLimit), watts(g.PowerMilliW)+"/"+watts(g.PowerCapMilliW)+" W", gpuPowerWidth-1)
	}
	if c.clock {
		l.Right(sc.figureStyle(g, state.LagClock), number(g.SMClockMHz)+" MHz", gpuClockWidth)
	}
	if c.nvlink {
		addTraffic(l, "NVLink", g.NVLinkBytesPerSecond)
	}
	if c.pcie {
		addTraffic(l, "PCIe", g.PCIeBytesPerSecond)
	}
	if c.fan {
		l.Add(draw.Muted, "  fan").Right(draw.Muted, percent(g.FanPercent), len(" 100%"))
	}
	return l.Join(sc.tenants(g, c.tenantsWidth))
}

// figureStyle marks a figure in which a card is behind its peers.
func (sc *Scene) figureStyle(g *state.GPU, figure state.Lags) draw.Style {
	if note := sc.notes.OfSlowGPU(g.Host, g.Index); note.Lags.Has(figure) {
		return draw.StyleOf(note.Severity)
	}
	return draw.Muted
}

// tenants says who is on a card, after a gap. The owners come first, and what they run only where all of it fits.
func (sc *Scene) tenants(g *state.GPU, width int) *draw.Line {
	var owners, works []string
	var strays, others int
	for _, held := range g.Holdings {
		j := sc.Job(held.JobID)
		switch {
		case held.Use == state.Own && j != nil && !j.Lone:
			works = append(works, j.Label+" rank "+number(held.Rank))
		case held.Use == state.Stray:
			strays++
		case j != nil && j.Lone:
			works = append(works, cmp.Or(humanize.First(j.Title), "pid "+number(held.PID)))
		case sc.IsOtherProcess(held):
			others++
		}
		user, _ := sc.ownerOf(held)
		if held.Kinds.Computes() && user != "" && !slices.Contains(owners, user) {
			owners = append(owners, user)
		}
	}
	l := draw.Indent(1)
	for _, note := range sc.notes.OfGPU(g.Host, g.Index) {
		l.Space(1).Add(draw.StyleOf(note.Severity), headword(note.Note))
	}
	if note := sc.notes.OfSlowGPU(g.Host, g.Index); note.Lags != 0 {
		words, _, _ := strings.Cut(note.Note, ",")
		if l.Width()+1+len(words) > width {
			words = headword(words)
		}
		l.Space(1).Add(draw.StyleOf(note.Severity), words)
		if strings.Contains(words, " ") { // or the owner would read as a third word
			l.Space(1)
		}
	}
	if len(owners) > 0 {
		l.Space(1).Add(draw.Plain, strings.Join(owners, ", "))
	}
	if sc.isFree(g) {
		l.Space(1).Add(draw.Good, "free")
	}
	add := func(applies bool, style draw.Style, content string) {
		if applies && l.Width()+1+humanize.Width(content) <= width {
			l.Space(1).Add(style, content)
		}
	}
	add(len(g.Instances) > 0, draw.Muted, "MIG "+sc.Times+strconv.Itoa(len(g.Instances)))
	work := strings.Join(slices.Compact(works), ", ")
	add(work != "" && len(owners) > 0 && width >= minWorksWidth, draw.Muted, " "+work)
	add(work != "" && len(owners) == 0, draw.Muted, work)
	add(strays > 0, draw.Stray, "+"+humanize.Count(strays, "stray"))
	add(others > 0, draw.Muted, "+"+humanize.Count(others, "other"))
	return l.Cut(width, sc.Ellipsis)
}

// minWorksWidth keeps a narrow column for owners alone.
const minWorksWidth = 16

// isFree is never true on figures that are not current.
func (sc *Scene) isFree(g *state.GPU) bool { return sc.stale <= 0 && sc.IsFree(g) }

// freeGPUs names them, or counts them if that would be wider than a width. It is empty if there are none.
func (sc *Scene) freeGPUs(width int) *draw.Line {
	if sc.State == nil {
		return new(draw.Line)
	}
	var free []int
	for _, h := range sc.Hosts {
		for i := range h.GPUs {
			if sc.isFree(&h.GPUs[i]) {
				free = append(free, h.GPUs[i].Index)
			}
		}
	}
	if len(free) == 0 {
		return new(draw.Line)
	}
	for _, list := range []string{humanize.Numbered("GPU", free), humanize.Ranges(free)} {
		if named := "free: " + list; len(sc.Hosts) == 1 && len(named) <= width {
			return draw.Text(draw.Good, named)
		}
	}
	return draw.Text(draw.Good, humanize.Count(len(free), "GPU")+" free")
}
