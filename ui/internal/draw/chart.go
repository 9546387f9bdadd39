package draw

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// MaxChartLines is the most traces that each get a line. Of more, the ordinary ones are drawn as one band.
const MaxChartLines = 12

// Chart is one figure of some ranks or GPUs over time. Its Scale says which figure: any row of their table.
type Chart struct {
	Scale Scale
	Hue   Hue
	Title *Line
	// Noun is what a Trace is of, as in "rank 3".
	Noun   string
	Traces []Trace
	// Previous is an earlier run, drawn as if it had begun at Started. It may be nil.
	Previous *state.Run
	// Started is when the Traces begin. A GPU's history goes back further than its rank.
	Started time.Time
	// Epochs are marked on the time axis.
	Epochs []state.Epoch
	// Ahead is how far the time axis goes on after the Scale's end; see TimeAhead.
	Ahead time.Duration
	// ClockTimes labels the time axis by the clock. Otherwise it counts back from now, and is never redrawn.
	ClockTimes bool
	// WithNames keeps a margin in which lines are named. WithTimeAxis adds a line below the Rows.
	WithNames, WithTimeAxis bool
	Width, Rows             int
}

// Unnumbered is the Number of a Trace that needs no name.
const Unnumbered = -1

// Trace is the line of one rank or GPU.
type Trace struct {
	Number   int
	History  series.Series
	Now      opt.Value[int64]
	Selected bool
	// Flag is the style of a finding about it, or Plain. It shows where the line stands apart, or if FlagIsOfFigure.
	Flag           Style
	FlagIsOfFigure bool
	// FullAt is when it is forecast to reach FullValue, or zero.
	FullAt    time.Time
	FullValue int64
}

// plot is a Chart while it is being drawn.
type plot struct {
	Chart
	theme  *Theme
	canvas *canvas
	axis   timeAxis
	// pastDots is the part of the width that history takes. The rest is for the time ahead.
	pastDots int
	// bottom and top are the values in the middle of the lowest and the highest row.
	bottom, top int64
	curves      []*curve
}

// curve is a Trace as it is drawn.
type curve struct {
	*Trace
	style Style
	// last is its latest value, which is unknown for one that ended earlier.
	last opt.Value[int64]
	// layer orders the drawing: the highest is on top.
	layer int
}

// The layers.
const (
	ordinaryLayer = iota
	apartLayer
	selectedLayer
)

// Chart draws a heading and c.Rows rows, none wider than c.Width.
func (t *Theme) Chart(c Chart) []*Line {
	margin := 0
	if c.WithNames {
		margin = 1 + maxNameWidth
	}
	p := plot{Chart: c, theme: t, canvas: newCanvas(max(c.Width-yAxisWidth-margin, 1), c.Rows)}
	p.fitRows()
	p.fitColumns()
	p.makeCurves()
	groups := p.groups()
	p.styleCurves(groups)

	p.drawCeiling()
	p.drawPrevious()
	p.drawCurves()
	for _, c := range p.curves {
		p.drawForecast(c)
	}
	p.labelCeiling()
	p.labelPrevious()

	names := p.names(groups)
	lines := []*Line{p.heading()}
	for row := range p.canvas.height {
		const usualRuns = 12
		l := p.yAxis(row).Grow(usualRuns)
		p.canvas.appendRow(l, row, t.ASCII)
		if names[row] != nil && c.WithNames {
			l.Space(1).Join(names[row])
		}
		lines = append(lines, l)
	}
	if c.WithTimeAxis {
		lines = append(lines, p.xAxis())
	}
	return lines
}

func (p *plot) hasBand() bool { return len(p.Traces) > MaxChartLines }

func (p *plot) makeCurves() {
	lastColumns := p.Scale.End.Add(-2*p.axis.step - time.Second)
	p.curves = make([]*curve, 0, len(p.Traces))
	for i := range p.Traces {
		t := &p.Traces[i]
		c := &curve{Trace: t, last: t.Now}
		if !c.last.Known() {
			seen := t.History.Between(lastColumns, p.Scale.End)
			c.last = opt.If(seen.High, seen.Known)
		}
		p.curves = append(p.curves, c)
	}
}

// styleCurves gives a line a colour of its own only where that tells something, and puts the lines in drawing order.
func (p *plot) styleCurves(groups []group) {
	const minGroupsToColour = 3
	standsApart := map[*curve]bool{}
	for _, g := range groups {
		standsApart[g[0]] = len(g) == 1 && len(groups) > 1
	}
	flagged := 0
	for _, c := range p.curves {
		c.style = p.Hue.style(soft)
		switch {
		case c.Flag != Plain && (c.FlagIsOfFigure || standsApart[c]) && (c.Selected || flagged < MaxChartLines):
			c.style = c.Flag
			c.layer = apartLayer
			flagged++
		case c.Selected:
			c.style = p.Hue.style(bright)
		case standsApart[c] && len(groups) >= minGroupsToColour:
			otherHue := (int(p.Hue) + 1 + max(c.Number, 0)%int(hueCount-1)) % int(hueCount)
			c.style = Hue(otherHue).style(soft)
			c.layer = apartLayer
		case standsApart[c]:
			c.layer = apartLayer
		}
		if c.Selected {
			c.layer = selectedLayer
		}
	}
	slices.SortStableFunc(p.curves, func(a, b *curve) int { return a.layer - b.layer })
}

func (p *plot) drawCurves() {
	columns := make([]series.Range, p.pastDots)
	envelope := make([]series.Range, p.pastDots)
	beforeStart := min(max(p.x(p.Started), 0), p.pastDots)
	for i, c := range p.curves {
		c.History.Widen(columns, p.axis.from, p.axis.step)
		bandGoesOn := p.hasBand() && i+1 < len(p.curves) && p.curves[i+1].layer == ordinaryLayer
		if bandGoesOn {
			continue
		}
		clear(columns[:beforeStart])
		p.drawColumns(columns, pen{c.style, c.Selected || c.style == c.Flag})
		for x, column := range columns {
			envelope[x] = envelope[x].Union(column)
		}
		clear(columns)
	}
	if p.theme.washSpacing > 0 {
		p.drawWash(envelope)
	}
}

// drawColumns joins each column to the one before, and shows its whole range so that no peak is lost.
func (p *plot) drawColumns(columns []series.Range, with pen) {
	var before series.Range
	for x, column := range columns {
		joined := column
		if before.Known {
			joined.Low = min(column.Low, before.High)
			joined.High = max(column.High, before.Low)
		}
		before = column
		if !column.Known {
			continue
		}
		top := p.y(joined.High)
		for y := p.y(joined.Low); y <= top; y++ {
			p.canvas.dot(x, y, with)
		}
	}
}

// drawWash tints the area below the lowest line.
func (p *plot) drawWash(envelope []series.Range) {
	for x, column := range envelope {
		if column.Known {
			p.canvas.wash(x, p.y(column.Low), p.theme.washSpacing, p.Hue.style(wash))
		}
	}
}

// previousAt is what the previous run held at the age that this one has in a column.
func (p *plot) previousAt(x int) series.Range {
	run := p.Previous
	age := p.axis.from.Add(p.axis.step * time.Duration(x+1)).Sub(p.Started)
	after, _ := slices.BinarySearchFunc(run.Curve, age, func(point state.CurvePoint, age time.Duration) int {
		return cmp.Compare(point.Age, age)
	})
	if after == 0 || age-p.axis.step > run.Ended.Sub(run.Started) {
		return series.Range{}
	}
	bytes := run.Curve[after-1].Bytes
	return series.Range{Low: bytes, High: bytes, Known: true}
}

// drawPrevious is dotted, so that it needs no colour to be told from the present.
func (p *plot) drawPrevious() {
	if p.Previous == nil {
		return
	}
	for x := 0; x < p.canvas.width*dotsAcross; x += dotsAcross {
		if held := p.previousAt(x); held.Known {
			p.canvas.dot(x, p.y(held.High), pen{style: Muted})
		}
	}
}

// labelPrevious writes on the latest stretch of that curve that no other line shares.
func (p *plot) labelPrevious() {
	const label = " last run "
	if p.Previous == nil {
		return
	}
	for _, rowsAbove := range []int{0, 1, -1} {
		for end := p.canvas.width - 2; end >= len(label); end-- {
			held := p.previousAt((end - len(label)/2) * dotsAcross)
			row := p.rowOf(held.High) - rowsAbove
			if held.Known && p.y(held.High) >= 0 && p.canvas.isClear(end-len(label), end, row) {
				p.canvas.write(end-len(label), row, Muted, label)
				return
			}
		}
	}
}

func (p *plot) drawCeiling() {
	if p.Scale.full > 0 {
		p.canvas.write(0, p.rowOf(p.Scale.full), Faint, strings.Repeat(p.theme.dash, p.canvas.width))
	}
}

// labelCeiling takes the longest wording that hides no line.
func (p *plot) labelCeiling() {
	row := p.rowOf(p.Scale.full)
	for _, label := range p.Scale.ceilingLabels() {
		if p.canvas.isClear(1, len(label)+3, row) {
			p.canvas.write(1, row, Muted, " "+label+" ")
			return
		}
	}
}

func (p *plot) drawForecast(c *curve) {
	const dotSpacing = 3
	now, known := c.Now.Get()
	if c.FullAt.IsZero() || !known {
		return
	}
	dots := max(int(c.FullAt.Sub(p.Scale.End)/p.axis.step), 1)
	dotsInSight := min(dots, p.canvas.width*dotsAcross-p.pastDots)
	for x := dotSpacing; x < dotsInSight; x += dotSpacing {
		value := now + (c.FullValue-now)*int64(x)/int64(dots)
		p.canvas.dot(p.pastDots+x, p.y(value), pen{c.style, true})
	}
	crossAt := (p.pastDots + dots) / dotsAcross
	if crossAt < p.canvas.width {
		label := " forecast " + humanize.Clock(c.FullAt, p.Scale.End) + " "
		p.canvas.write(crossAt-len(label), p.rowOf(c.FullValue), c.style, label+p.theme.cross)
	}
}
