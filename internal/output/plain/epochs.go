package plain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// maxEpochCells keeps the table of a long run to some twenty lines.
const maxEpochCells = 120

// epochRange is neighbouring epochs with the highest of their peaks.
type epochRange struct {
	first, last int
	peakBytes   opt.Value[int64]
}

func (r epochRange) name() string {
	if r.first == r.last {
		return strconv.Itoa(r.first)
	}
	return fmt.Sprintf("%d-%d", r.first, r.last)
}

// epochs gives the memory of every epoch, as a table and, if there are many, a plot.
func (p *page) epochs(epochs []state.Epoch, asciiOnly bool) {
	const minPlotted = 8
	if len(epochs) == 0 {
		return
	}
	ranges := joinLevel(groupEpochs(epochs, 1))
	for size := 5; len(ranges) > maxEpochCells; size *= 2 {
		ranges = joinLevel(groupEpochs(epochs, size))
	}
	p.line("  Peak MiB of the fullest rank, by epoch")
	if len(epochs) >= minPlotted && len(ranges) > 1 {
		p.line("    %s", epochPlot(epochs, asciiOnly))
	}
	nameWidth, peakWidth := 0, 0
	for _, r := range ranges {
		nameWidth = max(nameWidth, len(r.name()))
		peakWidth = max(peakWidth, len(mib(r.peakBytes)))
	}
	const indent, gutter = "    ", "   "
	row := ""
	for _, r := range ranges {
		cell := fmt.Sprintf("%*s: %*s", nameWidth, r.name(), peakWidth, mib(r.peakBytes))
		if len(indent+row+cell) > pageWidth {
			p.line("%s", indent+strings.TrimSuffix(row, gutter))
			row = ""
		}
		row += cell + gutter
	}
	p.line("%s", indent+strings.TrimSuffix(row, gutter))
}

func groupEpochs(epochs []state.Epoch, size int) []epochRange {
	var ranges []epochRange
	for i, e := range epochs {
		if i%size == 0 {
			ranges = append(ranges, epochRange{first: e.Number})
		}
		r := &ranges[len(ranges)-1]
		r.last = e.Number
		r.peakBytes = opt.Max(r.peakBytes, e.PeakBytes)
	}
	return ranges
}

// joinLevel joins the ranges that follow each other with the same peak.
func joinLevel(ranges []epochRange) []epochRange {
	joined := ranges[:1]
	for _, r := range ranges[1:] {
		last := &joined[len(joined)-1]
		if r.first == last.last+1 && r.peakBytes == last.peakBytes {
			last.last = r.last
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// epochPlot is scaled from the least peak to the most, so that a slow rise shows.
func epochPlot(epochs []state.Epoch, asciiOnly bool) string {
	columns := make([]series.Range, min(len(epochs), plotWidth))
	var all series.Range
	for i, e := range epochs {
		bytes, known := e.PeakBytes.Get()
		peak := series.Range{Low: bytes, High: bytes, Known: known}
		column := &columns[i*len(columns)/len(epochs)]
		*column = column.Union(peak)
		all = all.Union(peak)
	}
	return fmt.Sprintf("%s  %s to %s MiB", humanize.Sparkline(columns, all.Low, all.High, asciiOnly), humanize.MiB(all.Low), humanize.MiB(all.High))
}
