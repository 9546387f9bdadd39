package draw

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
)

const yAxisWidth = 6

// fitRows hangs the rows from the top of the scale, so that the axis never goes past a full card. It takes the
// least round step at which they reach down to the lowest value, and stops at zero.
func (p *plot) fitRows() {
	grain := p.Scale.grain()
	p.top = p.Scale.top
	for decade := grain; ; decade *= 10 {
		for _, tenths := range []int64{5, 6, 8, 10, 12, 15, 20, 25, 30, 40} {
			step := decade * tenths / 10
			isWhole := decade*tenths%10 == 0 && step*p.gaps()%grain == 0 && 2*step%grain == 0 // or half a grain
			dividesCard := p.Scale.unit() == figure.Bytes && p.top%step == 0
			isRound := isWhole && (step <= 2*grain || step%(5*grain) == 0 || dividesCard)
			// A row reaches a little below its label.
			p.bottom = max(p.top-p.gaps()*step, 0)
			if isRound && p.bottom <= max(p.Scale.least+step/4, 0) {
				return
			}
		}
	}
}

func (p *plot) gaps() int64 { return int64(max(p.canvas.height-1, 1)) }

// TimeAhead is the time that a chart needs after its window, for the last of its forecasts.
func TimeAhead(traces []Trace, scale Scale) time.Duration {
	var needed time.Duration
	for _, t := range traces {
		if !t.FullAt.IsZero() {
			needed = max(needed, t.FullAt.Sub(scale.End)*11/10)
		}
	}
	// In round steps, or the whole plot would be redrawn each time that the forecast moves.
	third := scale.Window / 3
	return (min(needed, scale.Window) + third - 1) / third * third
}

// fitColumns shares the width between the window and the time ahead.
func (p *plot) fitColumns() {
	window := p.Scale.Window
	dots := int64(p.canvas.width * dotsAcross)
	p.pastDots = max(int(dots*int64(window/time.Second)/int64((window+p.Ahead)/time.Second)), 1)
	p.axis = axisEndingAt(p.Scale.End, window, p.pastDots)
}

// x is the column of dots that holds a time.
func (p *plot) x(at time.Time) int { return int(at.Sub(p.axis.from) / p.axis.step) }

// y is a dot's height. What lies below the scale is negative, and so not drawn.
func (p *plot) y(value int64) int {
	span := p.top - p.bottom
	scaled := (min(max(value, -maxPlotted), maxPlotted)-p.bottom)*p.gaps()*dotsDown + span*dotsDown/2
	if scaled < 0 {
		return -1
	}
	return int(min(scaled/span, int64(p.canvas.height*dotsDown-1)))
}

func (p *plot) rowOf(value int64) int { return p.canvas.height - 1 - max(p.y(value), 0)/dotsDown }

// yAxis labels evenly spaced rows, if their values are whole.
func (p *plot) yAxis(row int) *Line {
	grain := p.Scale.grain()
	timesGaps := p.top*p.gaps() - (p.top-p.bottom)*int64(row)
	isWhole := timesGaps%(grain*p.gaps()) == 0
	if !isWhole || int64(row)%p.rowsPerLabel() != 0 {
		return Indent(yAxisWidth-1).Add(Faint, p.theme.axis)
	}
	label := p.Scale.axisLabel(timesGaps / p.gaps())
	return new(Line).Right(Muted, label, yAxisWidth-2).Space(1).Add(Faint, p.theme.tick)
}

// rowsPerLabel is the least that gives a few round steps, and if possible ends on the lowest row.
func (p *plot) rowsPerLabel() int64 {
	const maxSteps = 5
	gaps := p.gaps()
	grain := p.Scale.grain()
	for _, mustDivide := range []bool{true, false} {
		for rows := int64(1); rows < gaps; rows++ {
			timesGaps := (p.top - p.bottom) * rows
			isRound := timesGaps%(grain*gaps) == 0 && isRoundStep(timesGaps/gaps/grain, 2*rows == gaps)
			isCrowded := gaps/rows > maxSteps || rows == 1 && gaps%2 == 0
			if isRound && !isCrowded && (gaps%rows == 0 || !mustDivide) {
				return rows
			}
		}
	}
	return gaps
}

// isRoundStep reports whether labels so many grains apart are read at a glance. A lone one in the middle is easier.
func isRoundStep(step int64, isHalf bool) bool {
	switch {
	case step <= 12 || step == 16: // GiB come in sixteens
		return true
	case step <= 100 || isHalf:
		return step%5 == 0
	}
	return step%50 == 0
}
