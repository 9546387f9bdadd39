package screen

import (
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// column is one thing that rows say. The lists in format.go give it its place.
type column struct {
	heading string
	width   int // without the gap before it. A plot's is its least. At 0 it is left out
	left    bool
	apart   bool // its heading fills it, and would run into the one before
	// A column has a cell or a plot.
	cell func(*cells) (draw.Style, string)
	plot func(c *cells, width int) (draw.Style, string)
	// ofAnyProcess is true of one that needs no rank.
	ofAnyProcess bool
	// ofLiving is true of one that a rank which has gone leaves empty.
	ofLiving bool
	meaning  string // for the help; empty if the heading says it all
	// turn is when it gets room, from 1. One with no turn is always there.
	turn int
	// minPaneWidth keeps it out of narrower panes, even where there would be room.
	minPaneWidth int
}

func (c column) inTurn(turn int) column {
	c.turn = turn
	return c
}

func (c column) sized(width int) column {
	c.width = width
	return c
}

// cells is what one row's columns are made from.
type cells struct {
	table *table
	job   *state.Job
	rank  *state.Rank // nil for a process that is not tracked
	gpu   sample.GPU  // the rank's fullest; empty if that is not its any more

	number, host, gpus, pid string
	owner                   owner
	bytes                   opt.Value[int64]
	utilPercent             opt.Value[int]
	age                     opt.Value[time.Duration]

	textStyle, sizeStyle, plotStyle draw.Style
}

var (
	rankColumn = column{heading: "RANK", ofAnyProcess: true,
		cell: func(c *cells) (draw.Style, string) { return c.textStyle, c.number }}
	hostColumn = column{heading: "HOST", left: true, ofAnyProcess: true,
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, c.host }}
	gpuColumn = column{heading: "GPU", ofAnyProcess: true,
		cell: func(c *cells) (draw.Style, string) { return c.textStyle, c.gpus }}
	pidColumn = column{heading: "PID", ofAnyProcess: true,
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, c.pid }}
	ownerColumn = column{heading: "USER", left: true, ofAnyProcess: true,
		cell: func(c *cells) (draw.Style, string) { return c.table.spellOwner(c.owner) }}
	sizeColumn = column{heading: "GiB", width: 5, ofAnyProcess: true,
		cell:    func(c *cells) (draw.Style, string) { return c.sizeStyle, gib(c.bytes) },
		meaning: "what a rank holds on its own GPUs: PyTorch's reserve, not only its tensors"}
	peakColumn = column{heading: "PEAK", width: 5,
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, gib(c.rank.PeakBytes) }}
	peersColumn = column{heading: "PEERS", width: 6, ofLiving: true, cell: peersCell, meaning: "GiB above the median of the job's other ranks"}
	freeColumn  = column{heading: "FREE", width: 5, meaning: "GiB still free on the rank's GPU",
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, gib(c.rank.FreeBytes) }}
	strayColumn  = column{heading: "STRAY", apart: true, cell: strayCell, meaning: "GiB that a rank and its workers hold on other GPUs"}
	memoryColumn = column{heading: "MEMORY", width: len("MEMORY, 30 MIN"), plot: memoryPlot,
		meaning: "GiB over time, up to a full card. A job's ranks share one scale"}
	utilColumn = column{heading: "UTIL", width: 4, ofLiving: true, apart: true, ofAnyProcess: true,
		cell:    func(c *cells) (draw.Style, string) { return c.textStyle, percent(c.utilPercent) },
		meaning: "the share of the last minute in which its GPU computed"}
	busyColumn = column{heading: "BUSY", width: len("BUSY, 30 MIN"), plot: busyPlot, meaning: "UTIL over time"}
	cpuColumn  = column{heading: "CPU", width: 5, ofLiving: true, meaning: "of a rank and its workers; 100% is one core",
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, percent(c.rank.CPUPercent) }}
	ramColumn = column{heading: "RAM", width: 6, ofLiving: true, cell: ramCell,
		meaning: "GiB of host RAM of a rank and its workers, with shared pages counted once"}
	siteColumn = column{heading: "MOSTLY AT", left: true, cell: siteCell,
		meaning: "the line of Python where it spent most of the last minute"}
	ageColumn = column{heading: "AGE", width: len("10 days"), minPaneWidth: narrowWidth, ofAnyProcess: true,
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, humanize.Maybe(c.age, humanize.Span) }}
	temperatureColumn = column{heading: "TEMP", width: 5, ofLiving: true, minPaneWidth: wideWidth,
		cell: func(c *cells) (draw.Style, string) {
			return draw.Muted, humanize.Maybe(c.gpu.TemperatureC, c.table.Celsius)
		}}
	powerColumn = column{heading: "WATTS", width: 5, ofLiving: true, minPaneWidth: wideWidth, apart: true,
		cell: func(c *cells) (draw.Style, string) { return draw.Muted, watts(c.gpu.PowerMilliW) }}
)

// explainedColumns are those that the help explains.
func explainedColumns() []column {
	all := slices.Concat([]column{sizeColumn}, rankFigures(widths{}))
	return slices.DeleteFunc(all, func(c column) bool { return c.meaning == "" })
}

// peersCell is the rank against the median of its peers, as skew has it. A difference that is mere noise is drawn as level.
func peersCell(c *cells) (draw.Style, string) {
	peers, known := c.rank.Peers.Get()
	excess := peers.ExcessBytes()
	noise := max(peers.MedianBytes/50, sample.GiB/10)
	switch {
	case !known:
		return draw.Faint, ""
	case -noise < excess && excess < noise:
		return draw.Faint, "="
	case excess < 0:
		return draw.Muted, humanize.GiB(excess)
	case c.plotStyle != draw.Own:
		return c.plotStyle, "+" + humanize.GiB(excess)
	}
	return draw.Muted, "+" + humanize.GiB(excess)
}

func strayCell(c *cells) (draw.Style, string) {
	if c.rank.StrayBytes == opt.Of[int64](0) {
		return draw.Faint, ""
	}
	if !c.rank.StrayBytes.Known() {
		return draw.Muted, humanize.Unknown
	}
	return draw.Stray, gib(c.rank.StrayBytes)
}

func siteCell(c *cells) (draw.Style, string) {
	site, known := c.rank.MostlyAt().Get()
	if !known {
		return draw.Faint, humanize.Unknown
	}
	line := humanize.Line(site.Frame)
	if over := humanize.Width(line) - maxSiteWidth; over > 0 { // the line's number outlasts the start of the name
		line = ansi.TruncateLeftWc(line, over+humanize.Width(c.table.Ellipsis), c.table.Ellipsis)
	}
	return c.textStyle, line
}

// siteWidth is 0 for a rank that has no site.
func siteWidth(r *state.Rank) int {
	site, known := r.MostlyAt().Get()
	if !known {
		return 0
	}
	return min(max(humanize.Width(humanize.Line(site.Frame)), minSiteWidth), maxSiteWidth)
}

func ramCell(c *cells) (draw.Style, string) {
	return draw.Muted, humanize.Maybe(c.rank.HostRAMBytes, func(bytes int64) string { return humanize.GiB(bytes) + "G" })
}

func memoryPlot(c *cells, width int) (draw.Style, string) {
	scale := c.table.memoryOf(c.job).scale
	if !hasSeveralRanks(c.job) { // its neighbours are other jobs, and all that they have in common is the card
		scale.Low = 0
		scale.High = withHeadroom(max(c.gpu.TotalBytes.Or(scale.High), c.bytes.Or(0)))
	}
	return c.plotStyle, c.table.Sparkline(c.rank.History.Of(scale.Figure), scale, width)
}

func busyPlot(c *cells, width int) (draw.Style, string) {
	scale := draw.Scale{High: 100, End: c.job.Until(c.table.Time), Window: c.table.window}
	return utilizationHue.SoftStyle(), c.table.DottedSparkline(c.rank.History.Of(figure.RankUtilization), scale, width)
}

// withHeadroom has a full plot stop one level short of its cell's top, or rows would merge into one block.
func withHeadroom(full int64) int64 { return full + full/7 + 1 }
