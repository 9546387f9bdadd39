package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	chartFrameRows = 2 // its heading and its time axis
	yAxisWidth     = 6
	// With more ranks than this, the ordinary ones are drawn as one band.
	mostChartLines = 12
)

// chart draws a job's ranks over time, on the scale of its sparklines.
type chart struct {
	*scene
	*jobView
	canvas *canvas
	axis   timeAxis
	// pastDots is the part of the width that history takes. The rest is for a forecast.
	pastDots int
	// Rows are a round step apart, so that their labels are evenly spaced.
	bottomMiB, rowMiB int
}

// trace is one rank's line.
type trace struct {
	rank   *state.Rank
	style  style
	fullAt time.Time
}

func (sc *scene) chart(height int) []*line {
	ordinary, marked := sc.traces()
	labelWidth := 0
	if sc.width >= 60 {
		labelWidth = 10 + len(strconv.Itoa(len(sc.job.Ranks)))
	}
	c := chart{scene: sc, jobView: sc.view(sc.job), canvas: newCanvas(max(sc.width-yAxisWidth-labelWidth, 1), height-chartFrameRows)}
	c.fitRows()
	var ahead time.Duration
	for _, t := range marked {
		if !t.fullAt.IsZero() {
			ahead = max(ahead, min(t.fullAt.Sub(c.end)*11/10, sc.window))
		}
	}
	// In round steps, or the whole plot would be redrawn each time that the forecast moves.
	ahead = min(max(ahead+sc.window/3-1, 0)/(sc.window/3)*(sc.window/3), sc.window)
	c.pastDots = max(int(int64(c.canvas.width*dotsAcross)*int64(sc.window/time.Second)/int64((sc.window+ahead)/time.Second)), 1)
	c.axis = axisEndingAt(c.end, sc.window, c.pastDots)

	c.drawCeiling()
	if len(sc.job.Ranks) > mostChartLines {
		c.drawBand(ordinary)
	} else {
		marked = slices.Concat(ordinary, marked)
	}
	for _, t := range marked {
		c.drawTrace(t)
	}
	for _, t := range marked {
		c.drawForecast(t)
	}
	lines, labels := []*line{c.heading(ahead > 0)}, c.labels(marked)
	for row := range c.canvas.height {
		l := c.yAxis(row).join(c.canvas.row(row, sc.ascii))
		if label := labels[row]; label != nil && labelWidth > 0 {
			l.space(1).join(label.cut(labelWidth-1, ""))
		}
		lines = append(lines, l)
	}
	return append(lines, c.xAxis(ahead))
}

// traces returns the ordinary ranks, and those to draw on top of them, the selected one last.
func (sc *scene) traces() (ordinary, marked []trace) {
	var selected []trace
	for i := range sc.job.Ranks {
		r := &sc.job.Ranks[i]
		t := trace{rank: r, style: sc.ink(sc.job, r, peer)}
		notes := sc.notes.Of(sc.job, r)
		if _, outlier := severity(notes); outlier && t.style == peer {
			t.style = own
		}
		for _, note := range notes {
			if note.FullAt.After(sc.Time) && !sc.rewound { // only the latest forecast is kept
				t.fullAt = cmp.Or(t.fullAt, note.FullAt)
			}
		}
		switch {
		case r == sc.rank:
			if t.style == peer || t.style == own {
				t.style = accent
			}
			selected = append(selected, t)
		case t.style != peer && len(marked) < mostChartLines:
			marked = append(marked, t)
		default:
			ordinary = append(ordinary, t)
		}
	}
	// Where every rank is flagged, only the selected one is in the finding's colour, or none would stand out.
	if len(ordinary) == 0 {
		for i := range marked {
			marked[i].style, marked[i].fullAt = peer, time.Time{}
		}
	}
	return ordinary, append(marked, selected...)
}

// fitRows takes the least round step at which the rows cover the job's scale.
func (c *chart) fitRows() {
	gaps := max(c.canvas.height-1, 1)
	for decadeMiB := 1024; ; decadeMiB *= 10 {
		for _, tenths := range []int{5, 6, 8, 10, 12, 15, 20, 30, 40} {
			if c.rowMiB = decadeMiB * tenths / 10; c.rowMiB%512 != 0 {
				continue
			}
			reach := c.rowMiB / 2 // a row reaches above and below its label
			c.bottomMiB = max((c.highMiB-reach+c.rowMiB)/c.rowMiB-gaps, 0) * c.rowMiB
			if c.bottomMiB-reach <= max(c.lowMiB, c.leastMiB-c.rowMiB/4) {
				return
			}
		}
	}
}

func inMiB(bytes int64) int { return int((bytes + sample.MiB - 1) / sample.MiB) }

// y is a dot's height. What lies below the scale is negative, and so not drawn.
func (c *chart) y(mib int) int {
	fromBottom := mib - c.bottomMiB + c.rowMiB/2
	if fromBottom < 0 {
		return -1
	}
	return min(fromBottom*dotsDown/c.rowMiB, c.canvas.height*dotsDown-1)
}

func (c *chart) rowOf(mib int) int { return c.canvas.height - 1 - max(c.y(mib), 0)/dotsDown }

func (c *chart) drawCeiling() {
	if c.fullMiB > 0 {
		row := c.rowOf(c.fullMiB)
		c.canvas.write(0, row, faint, strings.Repeat(c.dash, c.canvas.width))
		c.canvas.write(1, row, muted, " card full: "+humanize.GiB(int64(c.fullMiB)*sample.MiB)+" ")
	}
}

// drawTrace joins each column to the one before, and shows its whole range so that no peak is lost.
func (c *chart) drawTrace(t trace) {
	var before series.Range
	for x, column := range t.rank.History.Of(figure.RankMemory).Columns(c.axis.from, c.axis.step, c.pastDots) {
		if column.Known {
			low, high := inMiB(column.Low), inMiB(column.High)
			if before.Known {
				low, high = min(low, inMiB(before.High)), max(high, inMiB(before.Low))
			}
			for y := c.y(low); y <= c.y(high); y++ {
				c.canvas.dot(x, y, t.style)
			}
		}
		before = column
	}
}

func (c *chart) drawBand(traces []trace) {
	band := make([]series.Range, c.pastDots)
	for _, t := range traces {
		t.rank.History.Of(figure.RankMemory).Widen(band, c.axis.from, c.axis.step)
	}
	for x, column := range band {
		for y := c.y(inMiB(column.Low)); column.Known && y <= c.y(inMiB(column.High)); y++ {
			c.canvas.dot(x, y, peer)
		}
	}
}

func (c *chart) drawForecast(t trace) {
	const dotSpacing = 3
	if t.fullAt.IsZero() || !t.rank.Bytes.Known() {
		return
	}
	from, to := int(t.rank.Bytes.Or(0)/sample.MiB), int(t.rank.CeilingBytes.Or(0)/sample.MiB)
	dots := max(int(t.fullAt.Sub(c.end)/c.axis.step), 1)
	for x := dotSpacing; x < dots && c.pastDots+x < c.canvas.width*dotsAcross; x += dotSpacing {
		c.canvas.dot(c.pastDots+x, c.y(from+(to-from)*x/dots), t.style)
	}
	if x := (c.pastDots + dots) / dotsAcross; x < c.canvas.width {
		label := " " + humanize.Clock(t.fullAt, c.Time) + " "
		c.canvas.write(x-len(label), c.rowOf(to), t.style, label+c.cross)
	}
}

func (c *chart) heading(forecast bool) *line {
	title := text(strong, " "+c.job.Label).add(muted, "  GiB per rank")
	if c.job.Lone {
		title = text(muted, " GiB of pid "+humanize.RankPID(&c.job.Ranks[0]))
	}
	legend := new(line)
	if len(c.job.Ranks) > mostChartLines {
		legend.add(muted, "band: all other ranks")
	}
	if forecast {
		legend.space(min(legend.width, 2)).add(muted, "dotted: forecast")
	}
	return c.ruled(title, legend, c.width)
}

// labels names, beside each row, the ranks whose lines end in it. The last trace has the first claim.
func (c *chart) labels(traces []trace) map[int]*line {
	type ending struct {
		trace
		mib, count int
	}
	endings := map[int]ending{}
	for _, t := range traces {
		if last := t.rank.History.Of(figure.RankMemory).Between(c.end.Add(-2*c.axis.step-time.Second), c.end); last.Known {
			row := c.rowOf(inMiB(last.High))
			endings[row] = ending{t, inMiB(last.High), endings[row].count + 1}
		}
	}
	labels := map[int]*line{}
	for row, e := range endings {
		name := "r" + strconv.Itoa(e.rank.Number) + " "
		if c.job.Lone {
			name = ""
		}
		if labels[row] = text(e.style, name+humanize.GiB(int64(e.mib)*sample.MiB)); e.count > 1 {
			labels[row].add(muted, " +"+strconv.Itoa(e.count-1))
		}
	}
	return labels
}

func (c *chart) yAxis(row int) *line {
	const mostLabels = 6
	mib := c.bottomMiB + (c.canvas.height-1-row)*c.rowMiB
	if mib%1024 == 0 && (c.canvas.height <= mostLabels || mib/c.rowMiB%2 == 0) {
		return new(line).right(muted, strconv.Itoa(mib/1024), yAxisWidth-2).space(1).add(faint, c.tick)
	}
	return new(line).space(yAxisWidth-1).add(faint, c.glyphs.axis)
}

// xAxis counts back from now while live, so that it never has to be redrawn.
func (c *chart) xAxis(ahead time.Duration) *line {
	l := new(line).space(yAxisWidth-1).add(faint, c.corner)
	end := yAxisWidth + c.canvas.width
	for offset := -c.window; offset <= ahead; offset += c.window / 3 {
		label := relative(offset)
		if c.isPast || c.job.End != nil {
			if label = humanize.Clock(c.end.Add(offset), c.end); c.window < 6*time.Minute {
				label = c.end.Add(offset).Format(time.TimeOnly)
			}
		}
		x := yAxisWidth + int(float64(c.pastDots)*float64(offset+c.window)/float64(c.window))/dotsAcross
		start := min(max(x-len(label)/2-1, yAxisWidth), end-len(label)-2)
		if start >= l.width {
			l.repeat(faint, c.rule, start-l.width).add(muted, " "+label+" ")
		}
	}
	return l.repeat(faint, c.rule, end-l.width)
}

func relative(offset time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if offset != 0 && offset%unit.size == 0 {
			return fmt.Sprintf("%+d%s", offset/unit.size, unit.name)
		}
	}
	return "now"
}
