package page

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
)

// pathHeight is a plot's height in the units of its paths, as in page.html. A column is two units wide.
const pathHeight = 500

// scale is a plot's vertical axis. It starts at zero, so that heights compare.
type scale struct {
	symbol    string
	perSymbol float64
	// top and step are in the unit of symbol.
	top, step float64
	// ofTroughs is true of a figure of what is left, whose line follows the least values.
	ofTroughs bool
	isWhole   bool
}

func fitScale(f *figure.Figure, seen, limits series.Range) scale {
	const maxSteps, farFactor = 5, 8
	high := seen.High
	if limits.High/farFactor <= high {
		high = max(high, limits.High)
	}
	y := scale{symbol: f.Unit.Symbol, perSymbol: float64(f.Unit.PerSymbol), ofTroughs: f.Recalled == figure.Trough}
	y.isWhole = f.Unit.PerSymbol == 1 || f.Unit == figure.MilliWatts
	switch {
	case f.Unit == figure.Percent:
		high = max(high, 100)
	case f.Unit == figure.Celsius:
		y.symbol = "°C"
	case f.Unit == figure.Bytes && max(high, limits.High) < 2*sample.GiB:
		y.symbol = "MiB"
		y.perSymbol = float64(sample.MiB)
		y.isWhole = true
	}
	highest := float64(high) / y.perSymbol
	if highest <= 0 {
		highest = 1
	}
	y.step = roundUp(highest / maxSteps)
	if y.isWhole {
		y.step = max(y.step, 1)
	}
	y.top = math.Ceil(highest/y.step) * y.step
	return y
}

// roundUp is the least of ... 0.5, 1, 2, 5, 10 ... that is not below value.
func roundUp(value float64) float64 {
	decade := math.Pow(10, math.Floor(math.Log10(value)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*decade >= value {
			return factor * decade
		}
	}
	return 10 * decade
}

func (y scale) ticks() []label {
	var ticks []label
	for i := range int(math.Round(y.top/y.step)) + 1 {
		value := float64(i) * y.step
		ticks = append(ticks, label{At: percent(y.top-value, y.top), Text: tickText(value, y.step)})
	}
	return ticks
}

// tickText is short enough for the margin.
func tickText(value, step float64) string {
	const digits = 4
	switch {
	case value > 0 && step >= 1e6:
		return strconv.FormatFloat(value/1e6, 'g', digits, 64) + "M"
	case value > 0 && step >= 2e3:
		return strconv.FormatFloat(value/1e3, 'g', digits, 64) + "k"
	case value >= 1e3:
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', digits, 64)
}

func (y scale) spell(value int64) string {
	decimals := 0
	if !y.isWhole && value != 0 {
		decimals = max(1, 1-int(math.Floor(math.Log10(y.step))))
	}
	return strconv.FormatFloat(float64(value)/y.perSymbol, 'f', decimals, 64)
}

func (y scale) spellRange(values series.Range) string {
	low, high := y.spell(values.Low), y.spell(values.High)
	if low == high {
		return low
	}
	return low + "–" + high
}

func (y scale) holds(value int64) bool { return float64(value)/y.perSymbol <= y.top }

// percentOf is how far a value is from the top.
func (y scale) percentOf(value int64) float64 {
	return percent(y.top-float64(value)/y.perSymbol, y.top)
}

func percent(part, whole float64) float64 { return math.Round(1000*min(max(part/whole, 0), 1)) / 10 }

// drawn is the value of a column that a line goes through, so that thinning never loses a peak.
func (y scale) drawn(column series.Range) int64 {
	if y.ofTroughs {
		return column.Low
	}
	return column.High
}

type point struct{ x, y int }

// edge has a point in the middle of each column from first to before end, and one at either side.
func (y scale) edge(columns []series.Range, first, end int, value func(series.Range) int64) []point {
	height := func(i int) int { return int(math.Round(y.percentOf(value(columns[i])) * pathHeight / 100)) }
	points := []point{{2 * first, height(first)}}
	for i := first; i < end; i++ {
		points = append(points, point{2*i + 1, height(i)})
	}
	return append(points, point{2 * end, height(end - 1)})
}

// stretches yields the runs of known columns. What lies between them stays a gap.
func stretches(columns []series.Range) func(yield func(first, end int) bool) {
	return func(yield func(first, end int) bool) {
		first := 0
		for end := 0; end <= len(columns); end++ {
			if end < len(columns) && columns[end].Known {
				continue
			}
			if first < end && !yield(first, end) {
				return
			}
			first = end + 1
		}
	}
}

func (y scale) line(columns []series.Range) string {
	var path strings.Builder
	for first, end := range stretches(columns) {
		writePath(&path, y.edge(columns, first, end, y.drawn))
	}
	return path.String()
}

// shade is empty where every column holds a single value.
func (y scale) shade(columns []series.Range) string {
	for _, column := range columns {
		if y.percentOf(column.Low)-y.percentOf(column.High) >= 1 {
			return y.band(columns)
		}
	}
	return ""
}

func (y scale) band(columns []series.Range) string {
	var path strings.Builder
	for first, end := range stretches(columns) {
		outline := y.edge(columns, first, end, func(r series.Range) int64 { return r.High })
		lows := y.edge(columns, first, end, func(r series.Range) int64 { return r.Low })
		for i := range lows {
			outline = append(outline, lows[len(lows)-1-i])
		}
		writePath(&path, outline)
		path.WriteByte('z')
	}
	return path.String()
}

// writePath takes relative steps, and one for a whole level stretch, which keeps a path short.
func writePath(path *strings.Builder, points []point) {
	at := points[0]
	fmt.Fprintf(path, "M%d %dl", at.x, at.y)
	for i := 1; i < len(points); i++ {
		next := points[i]
		if i+1 < len(points) && at.y == next.y && next.y == points[i+1].y && (next.x > at.x) == (points[i+1].x > next.x) {
			continue
		}
		fmt.Fprintf(path, "% d% d", next.x-at.x, next.y-at.y)
		at = next
	}
}
