package draw

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// maxPlotted is far above any real figure, and keeps the arithmetic of a plot from overflowing on a false one.
const maxPlotted = 1 << 50

// Scale is the time and the range over which one figure of a job is plotted, in the figure's unit. All the job's
// ranks share it, so that skew shows as shape. A rank scaled alone would make noise look like a leak.
type Scale struct {
	Figure    figure.ID
	Low, High int64
	End       time.Time
	Window    time.Duration
	// least is Low before rounding, and top is High rounded for the top of an axis.
	least, top int64
	// full is what a rank holds with a full card, or the limit on its RAM. It is 0 if that is unknown or the figure has no such limit.
	full int64
	// sharesCard is set where other processes keep full well below the card's size.
	sharesCard bool
	// decimals is how many the labels of its axis have.
	decimals int
}

// ScaleOf fits a Scale to the last window of a job's history.
func ScaleOf(s *state.State, j *state.Job, id figure.ID, window time.Duration) Scale {
	end := j.Until(s.Time)
	scale := Scale{Figure: id, End: end, Window: window}
	from := scale.firstFitted(j.Started)
	var seen series.Range
	var limit int64
	var noCard sample.GPU
	for i := range j.Ranks {
		r := &j.Ranks[i]
		seen = seen.Union(s.HistoryOf(j, r, id).Between(from, end))
		card := &noCard
		if g := s.FullestGPU(r); g != nil {
			card = &g.GPU
		}
		limit = max(limit, limitOf(card, id))
		if id == figure.RankRAMUsed { // an ended rank has its limit only in its history
			last := r.History.Of(figure.RankRAMLimit).Between(from, end)
			scale.full = max(scale.full, min(r.RAMLimitBytes.Or(last.High), maxPlotted))
		}
		if ceiling := min(r.CeilingBytes.Or(0), maxPlotted); id == figure.RankMemory && ceiling > scale.full {
			total := card.TotalBytes.Or(0)
			scale.full = ceiling
			scale.sharesCard = total-ceiling > max(sample.GiB, total/40) // more than the driver's own reserve
		}
	}
	return scale.fit(seen, cmp.Or(scale.full, limit))
}

// ScaleOfHost fits a Scale to a figure of a host, or of all its GPUs.
func ScaleOfHost(h *state.Host, id figure.ID, end time.Time, window time.Duration) Scale {
	scale := Scale{Figure: id, End: end, Window: window}
	from := end.Add(-window)
	var limit int64
	if figure.Get(id).Scope() == figure.OfHost {
		if id == figure.HostRAMUsed {
			limit = h.Load.RAMTotalBytes.Or(0)
		}
		return scale.fit(h.History.Of(id).Between(from, end), limit)
	}
	var seen series.Range
	for i := range h.GPUs {
		seen = seen.Union(h.GPUs[i].History.Of(id).Between(from, end))
		limit = max(limit, limitOf(&h.GPUs[i].GPU, id))
	}
	return scale.fit(seen, limit)
}

// limitOf is the most that a card allows of a figure, or 0.
func limitOf(card *sample.GPU, id figure.ID) int64 {
	switch id {
	case figure.GPUMemoryUsed, figure.RankMemory:
		return card.TotalBytes.Or(0)
	case figure.GPUPower:
		return int64(card.PowerCapMilliW.Or(0))
	default:
		return 0
	}
}

// firstFitted leaves out warm-up once that is over. It climbs from nothing, and would squash all that follows.
func (s Scale) firstFitted(started time.Time) time.Time {
	from := started
	if warm := started.Add(state.WarmUp); warm.Add(time.Minute).Before(s.End) {
		from = warm
	}
	if start := s.End.Add(-s.Window); start.After(from) {
		return start
	}
	return from
}

// fit goes up to the limit, if there is one. Shares, power, times and traffic start at zero, since their level is what matters.
func (s Scale) fit(seen series.Range, limit int64) Scale {
	unit := s.unit()
	high := min(seen.High, maxPlotted)
	if unit == figure.MicroSeconds {
		s.decimals = decimalsFor(time.Duration(high) * time.Microsecond)
	}
	if unit == figure.BytesPerSecond && high < 8*unit.PerSymbol {
		s.decimals = 1
	}
	topStep := s.grain()
	switch {
	case unit == figure.Percent && high <= 100:
		high = 100
	case limit > 0:
		high = min(max(high, limit), maxPlotted)
	default:
		high += high / 8
		topStep = roundStep(high/10, s.grain())
	}
	s.High = max(high, s.grain())
	s.top = (s.High + topStep - 1) / topStep * topStep
	if unit == figure.Percent || unit == figure.MilliWatts || unit == figure.MicroSeconds || unit == figure.BytesPerSecond {
		return s
	}
	highestLow := s.High * 3 / 4
	step := roundStep(s.High/8, s.grain())
	s.Low = max(min(seen.Low-step/8, highestLow), 0) / step * step
	s.least = min(seen.Low, highestLow)
	return s
}

// Holding widens a scale of memory for an earlier run, drawn as if it had begun at started.
func (s Scale) Holding(run *state.Run, started time.Time) Scale {
	firstAge, lastAge := s.firstFitted(started).Sub(started), s.End.Sub(started)
	for i, point := range run.Curve {
		isReplaced := i+1 < len(run.Curve) && run.Curve[i+1].Age <= firstAge
		if !isReplaced && point.Age <= lastAge {
			bytes := min(point.Bytes, maxPlotted)
			s.least = min(s.least, bytes)
			s.top = max(s.top, (bytes+sample.GiB-1)/sample.GiB*sample.GiB)
		}
	}
	return s
}

// ceilingLabels say what the line at full is, the longest first.
func (s Scale) ceilingLabels() []string {
	switch {
	case s.full == 0:
		return nil
	case s.Figure == figure.RankRAMUsed:
		return []string{"limit " + s.spell(s.full), "limit"}
	case s.sharesCard:
		full := s.spell(s.full)
		return []string{"room for " + full + ": other processes hold the rest of the card", "room for " + full + ": others hold the rest", "room for " + full}
	}
	return []string{"card full"}
}

// roundStep is the least of 1, 2, 5, 10, 20... grains that is not below atLeast.
func roundStep(atLeast, grain int64) int64 {
	for decade := grain; ; decade *= 10 {
		for _, factor := range []int64{1, 2, 5} {
			if decade*factor >= atLeast {
				return decade * factor
			}
		}
	}
}

func (s Scale) unit() figure.Unit { return figure.Get(s.Figure).Unit }

// decimalsFor gives an axis of seconds enough steps, in labels of four cells.
func decimalsFor(longest time.Duration) int {
	switch {
	case longest < 40*time.Millisecond:
		return 3
	case longest < time.Second:
		return 2
	case longest < 10*time.Second:
		return 1
	}
	return 0
}

// grain is the least step between two labels of the axis.
func (s Scale) grain() int64 { return s.unit().PerSymbol / int64(math.Pow10(s.decimals)) }

// axisLabel takes a whole number of grains.
func (s Scale) axisLabel(value int64) string {
	if s.decimals == 0 || value == 0 {
		return strconv.FormatInt(value/s.grain(), 10)
	}
	label := strconv.FormatFloat(float64(value)/float64(s.unit().PerSymbol), 'f', s.decimals, 64)
	if len(label) > yAxisWidth-2 {
		return strings.TrimPrefix(label, "0")
	}
	return label
}

// spell gives a value in the unit's symbol, without that symbol.
func (s Scale) spell(value int64) string {
	unit := s.unit()
	if unit == figure.Bytes {
		return humanize.GiB(value)
	}
	if unit == figure.MicroSeconds {
		return strconv.FormatFloat(float64(value)/float64(unit.PerSymbol), 'f', s.decimals+1, 64)
	}
	if s.decimals > 0 {
		return strconv.FormatFloat(float64(value)/float64(unit.PerSymbol), 'f', s.decimals, 64)
	}
	return strconv.FormatInt((value+unit.PerSymbol/2)/unit.PerSymbol, 10)
}

func (s Scale) spellRange(values series.Range) string {
	low, high := s.spell(values.Low), s.spell(values.High)
	if low == high {
		return low
	}
	return low + "-" + high
}

// Sparkline draws a history in so many cells.
func (t *Theme) Sparkline(history series.Series, scale Scale, width int) string {
	axis := axisEndingAt(scale.End, scale.Window, width)
	return humanize.Sparkline(history.Columns(axis.from, axis.step, width), scale.Low, scale.High, t.ASCII)
}

// DottedSparkline is a thin line in one row. A figure that stays near its top would make a slab of a Sparkline.
func (t *Theme) DottedSparkline(history series.Series, scale Scale, width int) string {
	if t.ASCII {
		return t.Sparkline(history, scale, width)
	}
	axis := axisEndingAt(scale.End, scale.Window, width*dotsAcross)
	cells := make([]cell, width)
	for x, column := range history.Columns(axis.from, axis.step, width*dotsAcross) {
		if !column.Known {
			continue
		}
		level := (min(column.High, scale.High) - scale.Low) * dotsDown / max(scale.High-scale.Low, 1)
		cells[x/dotsAcross].dots |= dotBits[x%dotsAcross][min(max(level, 0), dotsDown-1)]
	}
	return string(list.Map(cells, func(c cell) rune { return c.rune(false) }))
}

// Level draws one value as one cell of a sparkline.
func (t *Theme) Level(value int64, scale Scale) string {
	return humanize.Sparkline([]series.Range{{High: value, Known: true}}, scale.Low, scale.High, t.ASCII)
}
