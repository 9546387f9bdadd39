package screen

import (
	"time"

	"github.com/ddptop/ddptop/ui/internal/draw"
)

// Each chart has a heading and some rows. Those of one column share the time axis at its foot.
const (
	minChartRows   = 4
	goodChartRows  = 5
	roomyChartRows = 7
	maxChartRows   = 11
	minChartWidth  = 48
	minNamesWidth  = 56 // for a chart to name its lines
	maxChartsWide  = 3
	chartGap       = 2
	minChartHeight = 1 + minChartRows + 1
)

// grid is how charts share an area. It has no empty place.
type grid struct {
	across, down, rows int
	blanks             int // lines between one chart and the one below
}

// gridFor shows as many of count charts as fit, and only then makes them taller.
func gridFor(count, width, height int) grid {
	var best grid
	for across := min(max(width/minChartWidth, 1), maxChartsWide, count); across >= 1; across-- {
		// Two may be of the least height, but more of those would be a wall.
		fitting := max(min((height-1)/(1+minChartRows), 2), (height-1)/(1+goodChartRows))
		down := max(min(count/across, fitting), 1)
		g := grid{across: across, down: down, rows: height/down - 2, blanks: 1}
		if g.rows <= goodChartRows {
			g.rows = (height-1)/down - 1
			g.blanks = 0
		}
		g.rows = min(g.rows, maxChartRows)
		if g.rows > roomyChartRows && g.rows%2 == 0 { // so that the axis has a middle to label
			g.rows--
		}
		if g.count() > best.count() || g.count() == best.count() && g.rows >= roomyChartRows {
			best = g
		}
	}
	return best
}

func (g grid) count() int { return g.across * g.down }

func (g grid) pitch() int { return 1 + g.rows + g.blanks }

func (g grid) height() int { return g.down*g.pitch() - g.blanks + 1 }

// charts draws the selected job, or else the machine, in at most a height.
func (sc *Scene) charts(height int) []*draw.Line {
	order := sc.shownTopics()
	g := gridFor(len(order), sc.width, height)
	if g.count() == 0 {
		return nil
	}
	charts := make([]draw.Chart, g.count())
	ahead := make([]time.Duration, g.across) // by column
	hasSeveralLines := false
	for i := range charts {
		charts[i] = sc.chartOf(topics[order[i]], i == 0)
		ahead[i%g.across] = max(ahead[i%g.across], draw.TimeAhead(charts[i].Traces, charts[i].Scale))
		hasSeveralLines = hasSeveralLines || len(charts[i].Traces) > 1
	}
	lines := make([]*draw.Line, g.height())
	for i := range lines {
		lines[i] = new(draw.Line)
	}
	pitch := (sc.width + chartGap) / g.across
	for i, c := range charts {
		column, row := i%g.across, i/g.across
		c.Width = pitch - chartGap
		c.Rows = g.rows
		c.Ahead = ahead[column]
		c.WithNames = hasSeveralLines && c.Width >= minNamesWidth
		c.WithTimeAxis = row == g.down-1
		left := column * pitch
		if column > 0 { // so that the last ends at the pane's edge
			left += (sc.width + chartGap) % g.across
		}
		for y, l := range sc.Chart(c) {
			lines[row*g.pitch()+y].PadTo(left).Join(l.Cut(c.Width, ""))
		}
	}
	return lines
}
