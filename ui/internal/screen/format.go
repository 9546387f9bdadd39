package screen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	// narrowWidth is that of a pane below which every gap is one cell.
	narrowWidth = 60
	// wideWidth is that of a pane with room to repeat the GPUs' own figures.
	wideWidth    = 150
	maxPlotWidth = 48
)

// rankFigures follow a rank's size, in this order.
func rankFigures(w widths) []column {
	return []column{
		peakColumn.inTurn(8), peersColumn.inTurn(2), freeColumn.inTurn(3), strayColumn.sized(w.stray).inTurn(9),
		memoryColumn.inTurn(1), utilColumn, busyColumn.inTurn(5), cpuColumn.inTurn(6), ramColumn.inTurn(7),
		temperatureColumn.inTurn(10), powerColumn.inTurn(11), siteColumn.sized(w.rankSite).inTurn(4),
	}
}

// processFigures follow the size of a process that is no rank among others.
func processFigures(w widths) []column {
	return []column{
		peakColumn.inTurn(6), freeColumn.inTurn(7), utilColumn, ageColumn, memoryColumn.sized(8).inTurn(1),
		busyColumn.sized(8).inTurn(2), cpuColumn.inTurn(4), ramColumn.inTurn(5), siteColumn.sized(w.processSite).inTurn(3),
	}
}

// format is the columns that one kind of row has in this pane. Words fill the tail, which is the rest of the line.
type format struct {
	lead, figures []column // the lead says who it is, and ends with its size
	tailHeading   string
	tailWidth     int
	// wantedTailWidth is granted from what the figures leave, before the plots grow.
	wantedTailWidth int
	gap             int // around plots and words
}

// fit keeps the figures that leave the tail its width. The plots share what is over.
func (f format) fit(paneWidth int) format {
	f.figures = slices.DeleteFunc(f.figures, func(c column) bool { return c.width == 0 || paneWidth < c.minPaneWidth })
	free := paneWidth - gutterWidth + 1 - f.gap - f.tailWidth // the first column has no gap
	for _, c := range slices.Concat(f.lead, f.figures) {
		if c.turn == 0 {
			free -= f.gapBefore(c) + c.width
		}
	}
	byTurn := slices.SortedFunc(slices.Values(f.figures), func(a, b column) int { return cmp.Compare(a.turn, b.turn) })
	lastTurn := 0
	plots := 0
	for _, c := range byTurn {
		if c.turn == 0 {
			continue
		}
		if f.gapBefore(c)+c.width > free {
			break
		}
		free -= f.gapBefore(c) + c.width
		lastTurn = c.turn
		if c.plot != nil {
			plots++
		}
	}
	f.figures = slices.DeleteFunc(f.figures, func(c column) bool { return c.turn > lastTurn })
	granted := max(min(f.wantedTailWidth-f.tailWidth, free), 0)
	f.tailWidth += granted
	free -= granted
	for i := range f.figures {
		c := &f.figures[i]
		if c.plot != nil {
			more := min((free+plots-1)/plots, maxPlotWidth-c.width)
			c.width += more
			free -= more
			plots--
		}
	}
	f.tailWidth = max(f.tailWidth+free, 0)
	return f
}

func (f format) gapBefore(c column) int {
	if c.left || c.apart || c.plot != nil {
		return f.gap
	}
	return 1
}

// add appends one column's text. Whatever is too long is cut, so that the columns after it stay in line.
func (f format) add(l *draw.Line, c column, style draw.Style, content, ellipsis string) {
	if l.Width() > gutterWidth {
		l.Space(f.gapBefore(c))
	}
	if !c.left && c.plot == nil {
		l.Right(style, content, c.width)
		return
	}
	end := l.Width() + c.width
	l.Add(style, content).Cut(end, ellipsis).PadTo(end)
}

func (f format) addCells(l *draw.Line, columns []column, row *cells) *draw.Line {
	for _, c := range columns {
		switch {
		case row.rank == nil && !c.ofAnyProcess:
			l.Space(f.gapBefore(c) + c.width)
		case c.plot != nil:
			style, sparkline := c.plot(row, c.width)
			l.Space(f.gap).AddSized(style, sparkline, c.width)
		default:
			style, content := c.cell(row)
			f.add(l, c, style, content, row.table.Ellipsis)
		}
	}
	return l
}

// addLead appends who a row is and its size, for words to follow.
func (f format) addLead(gutter *draw.Line, row *cells) *draw.Line {
	return f.addCells(gutter, f.lead, row).Space(f.gap)
}

// addAll appends every column, for the tail to follow.
func (f format) addAll(gutter *draw.Line, row *cells) *draw.Line {
	const tailPieces = 8
	gutter.Grow(3*(len(f.lead)+len(f.figures)) + tailPieces) // a gap, padding and text for each
	f.addCells(gutter, f.lead, row)
	return f.addCells(gutter, f.figures, row).Space(f.gap)
}

// headings has those that fit in a width whole. The plots' say how much time they show.
func (f format) headings(t *table, width int) *draw.Line {
	l := blankGutter()
	for _, c := range slices.Concat(f.lead, f.figures) {
		if l.Width()+f.gapBefore(c)+c.width > width {
			return l
		}
		heading := c.heading
		if c.plot != nil {
			timed := heading + ", " + strings.ToUpper(humanize.Span(t.window))
			if len(timed) <= c.width {
				heading = timed
			}
		}
		f.add(l, c, draw.Muted, heading, "")
	}
	if f.tailHeading != "" && l.Width()+f.gap+len(f.tailHeading) <= width {
		l.Space(f.gap).Add(draw.Muted, f.tailHeading)
	}
	return l
}
