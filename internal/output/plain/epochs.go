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

// EpochRange is neighbouring epochs with the highest of their peaks.
type EpochRange struct {
	first, last int
	PeakBytes   opt.Value[int64]
}

// Name gives "7" or "5-9".
func (r EpochRange) Name() string {
	if r.first == r.last {
		return strconv.Itoa(r.first)
	}
	return fmt.Sprintf("%d-%d", r.first, r.last)
}

// EpochsHeading says what a table of EpochRanges holds.
const EpochsHeading = "Peak MiB of the fullest rank, by epoch"

// EpochRanges groups epochs until they fit a table.
func EpochRanges(epochs []state.Epoch) []EpochRange {
	if len(epochs) == 0 {
		return nil
	}
	ranges := joinLevel(groupEpochs(epochs, 1))
	for size := 5; len(ranges) > maxEpochCells; size *= 2 {
		ranges = joinLevel(groupEpochs(epochs, size))
	}
	return ranges
}

// epochs gives the memory of every epoch, as a table and, if there are many, a plot.
func (p *page) epochs(epochs []state.Epoch, asciiOnly bool) {
	const minPlotted = 8
	if len(epochs) == 0 {
		return
	}
	ranges := EpochRanges(epochs)
	p.line("  %s", EpochsHeading)
	if len(epochs) >= minPlotted && len(ranges) > 1 {
		p.line("    %s", epochPlot(epochs, asciiOnly))
	}
	nameWidth, peakWidth := 0, 0
	for _, r := range ranges {
		nameWidth = max(nameWidth, len(r.Name()))
		peakWidth = max(peakWidth, len(mib(r.PeakBytes)))
	}
	const indent, gutter = "    ", "   "
	row := ""
	for _, r := range ranges {
		cell := fmt.Sprintf("%*s: %*s", nameWidth, r.Name(), peakWidth, mib(r.PeakBytes))
		if len(indent+row+cell) > pageWidth {
			p.line("%s", indent+strings.TrimSuffix(row, gutter))
			row = ""
		}
		row += cell + gutter
	}
	p.line("%s", indent+strings.TrimSuffix(row, gutter))
}

func groupEpochs(epochs []state.Epoch, size int) []EpochRange {
	var ranges []EpochRange
	for i, e := range epochs {
		if i%size == 0 {
			ranges = append(ranges, EpochRange{first: e.Number})
		}
		r := &ranges[len(ranges)-1]
		r.last = e.Number
		r.PeakBytes = opt.Max(r.PeakBytes, e.PeakBytes)
	}
	return ranges
}

// joinLevel joins the ranges that follow each other with the same peak.
func joinLevel(ranges []EpochRange) []EpochRange {
	joined := ranges[:1]
	for _, r := range ranges[1:] {
		last := &joined[len(joined)-1]
		if r.first == last.last+1 && r.PeakBytes == last.PeakBytes {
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
