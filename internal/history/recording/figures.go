package recording

import (
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// The table of figures says which column holds what in a host's row of numbers, and in a GPU's.

func encodeLoad(load *sample.Load) numbers {
	var row numbers
	for _, f := range figure.All(figure.OfHost) {
		if column, recorded := f.RecordingColumn.Get(); recorded {
			row = row.with(column, f.InHost(load).Get())
		}
	}
	return row
}

func decodeLoad(row numbers, load *sample.Load) {
	for _, f := range figure.All(figure.OfHost) {
		if column, recorded := f.RecordingColumn.Get(); recorded {
			f.InHost(load).Set(row.at(column))
		}
	}
}

func encodeFigures(g *sample.GPU) numbers {
	row := make(numbers, 0, meanClockColumn+1)
	for _, f := range figure.All(figure.OfGPU) {
		if column, recorded := f.RecordingColumn.Get(); recorded {
			row = row.with(column, f.InGPU(g).Get())
		}
	}
	row = row.with(meanUtilColumn, wide(g.MeanUtilPercent))
	row = row.with(meanPowerColumn, wide(g.MeanPowerMilliW))
	row = row.with(meanClockColumn, wide(g.MeanSMClockMHz))
	const knownReasons = 1<<32 - 1 // a higher bit would pass the largest number that a row may hold
	return row.with(clockReasonsColumn, opt.If(int64(g.ClockReasons&knownReasons), g.ClockReasons != 0))
}

func decodeFigures(row numbers, g *sample.GPU) {
	for _, f := range figure.All(figure.OfGPU) {
		if column, recorded := f.RecordingColumn.Get(); recorded {
			f.InGPU(g).Set(row.at(column))
		}
	}
	g.MeanUtilPercent = row.intAt(meanUtilColumn)
	g.MeanPowerMilliW = row.intAt(meanPowerColumn)
	g.MeanSMClockMHz = row.intAt(meanClockColumn)
	g.ClockReasons = sample.ClockReasons(row.at(clockReasonsColumn).Or(0))
}
