package draw

import (
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// ruler is the time axis while it is being labelled. What is placed first keeps its place.
type ruler struct {
	width int
	marks []mark
}

type mark struct {
	start, width int
	style        Style
	text         string
}

// place adds a mark unless it would leave the axis or cover another.
func (r *ruler) place(m mark) bool {
	covers := func(other mark) bool { return m.start < other.start+other.width && other.start < m.start+m.width }
	if m.start < 0 || m.start+m.width > r.width || slices.ContainsFunc(r.marks, covers) {
		return false
	}
	r.marks = append(r.marks, m)
	return true
}

// labelAt centres a label on a cell, with a blank on each side.
func labelAt(cell int, label string) mark {
	return mark{start: cell - len(label)/2 - 1, width: len(label) + 2, style: Muted, text: " " + label + " "}
}

// xAxis has times at its ends and at now. Between them it has epochs, or where there are none, more times.
func (p *plot) xAxis() *Line {
	r := &ruler{width: p.canvas.width}
	window := p.Scale.Window
	for _, offset := range []time.Duration{-window, 0, p.Ahead} {
		p.placeTime(r, offset)
	}
	labelled := p.labelEpochs(r)
	if labelled == 0 {
		for offset := -window; offset < p.Ahead; offset += window / 3 {
			p.placeTime(r, offset)
		}
	}
	p.tickEpochs(r)

	slices.SortFunc(r.marks, func(a, b mark) int { return a.start - b.start })
	l := Indent(yAxisWidth-1).Add(Faint, p.theme.corner)
	for _, m := range r.marks {
		l.Repeat(Faint, p.theme.rule, yAxisWidth+m.start-l.width).AddSized(m.style, m.text, m.width)
	}
	return l.Repeat(Faint, p.theme.rule, yAxisWidth+r.width-l.width)
}

func (p *plot) placeTime(r *ruler, offset time.Duration) {
	window := p.Scale.Window
	cell := int(float64(p.pastDots)*float64(offset+window)/float64(window)) / dotsAcross
	m := labelAt(cell, p.timeLabel(offset))
	m.start = min(max(m.start, 0), r.width-m.width)
	r.place(m)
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

// labelEpochs returns how many it found room for.
func (p *plot) labelEpochs(r *ruler) (placed int) {
	const minCellsApart = 9
	for _, e := range p.epochsApart(minCellsApart) {
		fits := r.place(labelAt(p.cellOf(e), "e"+strconv.Itoa(e.Number)))
		if fits {
			placed++
		}
	}
	return placed
}

// tickEpochs marks every epoch or none, so that ticks can be counted.
func (p *plot) tickEpochs(r *ruler) {
	const minCellsApart = 3
	if p.epochStride(minCellsApart) > 1 {
		return
	}
	for _, e := range p.epochsApart(minCellsApart) {
		r.place(mark{start: p.cellOf(e), width: 1, style: Faint, text: p.theme.epochTick})
	}
}

func (p *plot) cellOf(e state.Epoch) int { return p.x(e.Started) / dotsAcross }

// epochsApart returns the epochs in sight that begin a stride. The first that was watched is never among them,
// since it may have begun earlier.
func (p *plot) epochsApart(cells int) []state.Epoch {
	stride := p.epochStride(cells)
	first, _ := slices.BinarySearchFunc(p.Epochs, p.axis.from, func(e state.Epoch, t time.Time) int { return e.Started.Compare(t) })
	var epochs []state.Epoch
	for i := max(first, 1); i < len(p.Epochs) && !p.Epochs[i].Started.After(p.Scale.End); i++ {
		if p.Epochs[i].Number/stride != p.Epochs[i-1].Number/stride {
			epochs = append(epochs, p.Epochs[i])
		}
	}
	return epochs
}

// epochStride is the least round number of epochs that takes so many cells. It goes by the mean of all whole epochs,
// and not by those in sight, so that the labels stay the same ones as the plot moves.
func (p *plot) epochStride(cells int) int {
	const minEpochs = 3 // of which the first and the last are not whole
	if len(p.Epochs) < minEpochs {
		return 1
	}
	second, last := p.Epochs[1], p.Epochs[len(p.Epochs)-1]
	count := max(last.Number-second.Number, len(p.Epochs)-2) // a restart may number them anew
	mean := max(last.Started.Sub(second.Started)/time.Duration(count), time.Millisecond)
	needed := p.axis.step * time.Duration(cells*dotsAcross)
	return int(roundStep(int64((needed+mean-1)/mean), 1))
}
