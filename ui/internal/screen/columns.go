package screen

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// column is a figure in each rank's row, which goes when the pane is narrow. Its row in one of the tables below
// gives it its place, its heading and its line in the help.
type column struct {
	heading      string
	width        int
	minPaneWidth int
	cell         func(rankCells) (draw.Style, string)
	meaning      string // empty if the heading says it all
}

// rankCells is what the cells of one rank's row are made from.
type rankCells struct {
	theme *draw.Theme
	job   *state.Job
	rank  *state.Rank
	gpu   sample.GPU // its fullest; empty if that is not its any more
	style draw.Style // of its plots
}

// memoryColumns go before the sparkline.
var memoryColumns = []column{
	{heading: "PEAK", width: sizeWidth, minPaneWidth: 104, cell: peakCell},
	{heading: "PEERS", width: sizeWidth + 1, minPaneWidth: 60, cell: peersCell, meaning: "GiB above the median of the job's other ranks"},
	{heading: "FREE", width: sizeWidth, minPaneWidth: 78, cell: freeCell, meaning: "GiB still free on the rank's GPU"},
	{heading: "STRAY", width: sizeWidth, minPaneWidth: 112, cell: strayCell, meaning: "GiB that a rank and its workers hold on other GPUs"},
}

// loadColumns go after the sparkline.
var loadColumns = []column{
	{heading: "UTIL", width: 5, minPaneWidth: 68, cell: utilisationCell},
	{heading: "TEMP", width: 6, minPaneWidth: 140, cell: temperatureCell},
	{heading: "WATTS", width: 6, minPaneWidth: 140, cell: powerCell},
}

func allColumns() []column { return slices.Concat(memoryColumns, loadColumns) }

func columnsThatFit(columns []column, paneWidth int) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return paneWidth < c.minPaneWidth })
}

func peakCell(c rankCells) (draw.Style, string) { return draw.Muted, gib(c.rank.PeakBytes) }

// peersCell is the rank against the median of its peers, as skew has it. A difference that is mere noise is drawn as level.
func peersCell(c rankCells) (draw.Style, string) {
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
	case c.style != draw.Own:
		return c.style, "+" + humanize.GiB(excess)
	}
	return draw.Muted, "+" + humanize.GiB(excess)
}

func freeCell(c rankCells) (draw.Style, string) { return draw.Muted, gib(c.rank.FreeBytes) }

func strayCell(c rankCells) (draw.Style, string) {
	if c.rank.StrayBytes == opt.Of[int64](0) {
		return draw.Faint, ""
	}
	return draw.Stray, gib(c.rank.StrayBytes)
}

func utilisationCell(c rankCells) (draw.Style, string) { return draw.Muted, percent(c.gpu.UtilPercent) }

func temperatureCell(c rankCells) (draw.Style, string) {
	return draw.Muted, humanize.Maybe(c.gpu.TemperatureC, c.theme.Celsius)
}

func powerCell(c rankCells) (draw.Style, string) { return draw.Muted, watts(c.gpu.PowerMilliW) }
