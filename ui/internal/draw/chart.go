package draw

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// MaxChartLines is the most ranks that each get a line. Of a larger job, the ordinary ones are drawn as one band.
const MaxChartLines = 12

const (
	chartFrameRows = 2 // its heading and its time axis
	yAxisWidth     = 6
)

// Chart is one figure of a job's ranks over time. Its Scale says which figure: any row of their table.
type Chart struct {
	State *state.State
	Job   *state.Job
	Scale Scale
	Title *Line
	// Marked are drawn on top of Ordinary, in their order.
	Ordinary, Marked []Trace
	// ClockTimes labels the time axis by the clock. Otherwise it counts back from now, and is never redrawn.
	ClockTimes    bool
	Width, Height int
}

// Trace is one rank's line.
type Trace struct {
	Rank  *state.Rank
	Style Style
	// FullAt is when it is forecast to fill its card, or zero.
	FullAt time.Time
}

// plot is a Chart while it is being drawn.
type plot struct {
	Chart
	theme  *Theme
	canvas *canvas
	axis   timeAxis
	// pastDots is the part of the width that history takes. The rest is for the time ahead.
	pastDots int
	ahead    time.Duration
	// bottom is the value in the middle of the lowest row, and perRow the step to the next.
	bottom, perRow int64
}

// Chart draws c in exactly its Height.
func (t *Theme) Chart(c Chart) []*Line {
	labelWidth := 0
	if c.Width >= 60 {
		labelWidth = 10 + len(strconv.Itoa(len(c.Job.Ranks)))
	}
	p := plot{Chart: c, theme: t, canvas: newCanvas(max(c.Width-yAxisWidth-labelWidth, 1), c.Height-chartFrameRows)}
	p.fitRows()
	p.fitColumns()

	p.drawCeiling()
	traces := c.Marked
	if p.hasBand() {
		p.drawBand(c.Ordinary)
	} else {
		traces = slices.Concat(c.Ordinary, c.Marked)
	}
	for _, trace := range traces {
		p.drawTrace(trace)
	}
	for _, trace := range traces {
		p.drawForecast(trace)
	}

	labels := p.labels(traces)
	lines := []*Line{p.heading()}
	for row := range p.canvas.height {
		l := p.yAxis(row)
		p.canvas.appendRow(l, row, t.ASCII)
		if labels[row] != nil && labelWidth > 0 {
			l.Space(1).Join(labels[row].Cut(labelWidth-1, ""))
		}
		lines = append(lines, l)
	}
	return append(lines, p.xAxis())
}

func (p *plot) hasBand() bool { return len(p.Job.Ranks) > MaxChartLines }

func (p *plot) history(t Trace) series.Series { return p.State.HistoryOf(t.Rank, p.Scale.Figure) }

// fitRows takes the least round step at which the rows cover the scale, so that their labels are evenly spaced.
func (p *plot) fitRows() {
	gaps := int64(max(p.canvas.height-1, 1))
	perSymbol := p.Scale.unit().PerSymbol
	for decade := perSymbol; ; decade *= 10 {
		for _, tenths := range []int64{5, 6, 8, 10, 12, 15, 20, 30, 40} {
			step := decade * tenths / 10
			isRound := decade*tenths%10 == 0 && 2*step%perSymbol == 0 // in whole or half symbols
			if !isRound {
				continue
			}
			reach := step / 2 // a row reaches above and below its label
			topRow := (p.Scale.High - reach + step) / step
			bottom := max(topRow-gaps, 0) * step
			if bottom-reach <= max(p.Scale.Low, p.Scale.least-step/4) {
				p.bottom = bottom
				p.perRow = step
				return
			}
		}
	}
}

// fitColumns shares the width between the window and the time up to the last forecast.
func (p *plot) fitColumns() {
	window := p.Scale.Window
	var needed time.Duration
	for _, t := range p.Marked {
		if !t.FullAt.IsZero() {
			needed = max(needed, t.FullAt.Sub(p.Scale.End)*11/10)
		}
	}
	// In round steps, or the whole plot would be redrawn each time that the forecast moves.
	third := window / 3
	p.ahead = (min(needed, window) + third - 1) / third * third
	dots := int64(p.canvas.width * dotsAcross)
	p.pastDots = max(int(dots*int64(window/time.Second)/int64((window+p.ahead)/time.Second)), 1)
	p.axis = axisEndingAt(p.Scale.End, window, p.pastDots)
}

// y is a dot's height. What lies below the scale is negative, and so not drawn.
func (p *plot) y(value int64) int {
	fromBottom := min(value, maxPlotted) - p.bottom + p.perRow/2
	if fromBottom < 0 {
		return -1
	}
	return int(min(fromBottom*dotsDown/p.perRow, int64(p.canvas.height*dotsDown-1)))
}

func (p *plot) rowOf(value int64) int { return p.canvas.height - 1 - max(p.y(value), 0)/dotsDown }

func (p *plot) drawCeiling() {
	if p.Scale.full == 0 {
		return
	}
	row := p.rowOf(p.Scale.full)
	p.canvas.write(0, row, Faint, strings.Repeat(p.theme.dash, p.canvas.width))
	p.canvas.write(1, row, Muted, " card full: "+p.Scale.spell(p.Scale.full)+" ")
}

func (p *plot) drawColumn(x int, column series.Range, style Style) {
	if !column.Known {
		return
	}
	top := p.y(column.High)
	for y := p.y(column.Low); y <= top; y++ {
		p.canvas.dot(x, y, style)
	}
}

// drawTrace joins each column to the one before, and shows its whole range so that no peak is lost.
func (p *plot) drawTrace(t Trace) {
	var before series.Range
	for x, column := range p.history(t).Columns(p.axis.from, p.axis.step, p.pastDots) {
		joined := column
		if before.Known {
			joined.Low = min(column.Low, before.High)
			joined.High = max(column.High, before.Low)
		}
		p.drawColumn(x, joined, t.Style)
		before = column
	}
}

func (p *plot) drawBand(traces []Trace) {
	band := make([]series.Range, p.pastDots)
	for _, t := range traces {
		p.history(t).Widen(band, p.axis.from, p.axis.step)
	}
	for x, column := range band {
		p.drawColumn(x, column, Peer)
	}
}

func (p *plot) drawForecast(t Trace) {
	const dotSpacing = 3
	now, known := p.State.FigureOf(t.Rank, p.Scale.Figure).Get()
	if t.FullAt.IsZero() || !known {
		return
	}
	full := ceilingOf(t.Rank, p.Scale.Figure)
	dots := max(int(t.FullAt.Sub(p.Scale.End)/p.axis.step), 1)
	dotsInSight := min(dots, p.canvas.width*dotsAcross-p.pastDots)
	for x := dotSpacing; x < dotsInSight; x += dotSpacing {
		value := now + (full-now)*int64(x)/int64(dots)
		p.canvas.dot(p.pastDots+x, p.y(value), t.Style)
	}
	crossAt := (p.pastDots + dots) / dotsAcross
	if crossAt < p.canvas.width {
		label := " " + humanize.Clock(t.FullAt, p.State.Time) + " "
		p.canvas.write(crossAt-len(label), p.rowOf(full), t.Style, label+p.theme.cross)
	}
}

func (p *plot) heading() *Line {
	legend := new(Line)
	if p.hasBand() {
		legend.Add(Muted, "band: all other ranks")
	}
	if p.ahead > 0 {
		legend.Gap(2).Add(Muted, "dotted: forecast")
	}
	return p.theme.Ruled(p.Title.Clone(), legend, p.Width)
}

// labels names, for each row, the ranks whose lines end in it. The last trace has the first claim.
func (p *plot) labels(traces []Trace) []*Line {
	labels := make([]*Line, p.canvas.height)
	counts := make([]int, p.canvas.height)
	lastColumns := p.Scale.End.Add(-2*p.axis.step - time.Second)
	for _, t := range slices.Backward(traces) {
		last := p.history(t).Between(lastColumns, p.Scale.End)
		if !last.Known {
			continue
		}
		row := p.rowOf(last.High)
		counts[row]++
		if labels[row] != nil {
			continue
		}
		label := p.Scale.spell(last.High)
		if !p.Job.Lone {
			label = "r" + strconv.Itoa(t.Rank.Number) + " " + label
		}
		labels[row] = Text(t.Style, label)
	}
	for row, count := range counts {
		if count > 1 {
			labels[row].Add(Muted, " +"+strconv.Itoa(count-1))
		}
	}
	return labels
}

func (p *plot) yAxis(row int) *Line {
	const maxLabels = 6 // beyond which every other row goes without
	perSymbol := p.Scale.unit().PerSymbol
	value := p.bottom + int64(p.canvas.height-1-row)*p.perRow
	hasLabel := value%perSymbol == 0 && (p.canvas.height <= maxLabels || value/p.perRow%2 == 0)
	if !hasLabel {
		return Indent(yAxisWidth-1).Add(Faint, p.theme.axis)
	}
	label := strconv.FormatInt(value/perSymbol, 10)
	return new(Line).Right(Muted, label, yAxisWidth-2).Space(1).Add(Faint, p.theme.tick)
}

func (p *plot) xAxis() *Line {
	l := Indent(yAxisWidth-1).Add(Faint, p.theme.corner)
	window := p.Scale.Window
	end := yAxisWidth + p.canvas.width
	for offset := -window; offset <= p.ahead; offset += window / 3 {
		label := p.timeLabel(offset)
		x := yAxisWidth + int(float64(p.pastDots)*float64(offset+window)/float64(window))/dotsAcross
		start := min(max(x-len(label)/2-1, yAxisWidth), end-len(label)-2)
		if start >= l.width {
			l.Repeat(Faint, p.theme.rule, start-l.width).Add(Muted, " "+label+" ")
		}
	}
	return l.Repeat(Faint, p.theme.rule, end-l.width)
}

func (p *plot) timeLabel(offset time.Duration) string {
	at := p.Scale.End.Add(offset)
	switch {
	case !p.ClockTimes:
		return relative(offset)
	case p.Scale.Window < 6*time.Minute:
		return at.Format(time.TimeOnly)
	}
	return humanize.Clock(at, p.Scale.End)
}
