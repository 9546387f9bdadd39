package draw

import (
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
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
	// least is Low before rounding.
	least int64
	// full is where the first of the job's cards is full, or 0 if that is unknown or the figure has no such limit.
	full int64
}

// ScaleOf fits a Scale to the last window of a job's history.
func ScaleOf(s *state.State, j *state.Job, id figure.ID, window time.Duration) Scale {
	_, end := j.Span(s.Time)
	from := end.Add(-window)
	// Warm-up climbs from nothing, and would squash all that follows.
	warm := j.Started.Add(state.WarmUp)
	if warm.After(from) && warm.Add(time.Minute).Before(end) {
		from = warm
	}
	var seen series.Range
	var full int64
	for i := range j.Ranks {
		r := &j.Ranks[i]
		seen = seen.Union(s.HistoryOf(r, id).Between(from, end))
		full = max(full, ceilingOf(r, id))
	}

	unit := figure.Get(id).Unit
	high := min(seen.High, maxPlotted)
	switch {
	case unit == figure.Percent:
		high = max(high, 100)
	case full > 0:
		high = max(high, full)
	default:
		high += high / 8
	}
	high = max(high, unit.PerSymbol)
	highestLow := high * 3 / 4
	step := roundStep(high/8, unit)
	low := max(min(seen.Low-step/8, highestLow), 0) / step * step
	return Scale{Figure: id, Low: low, High: high, End: end, Window: window, least: min(seen.Low, highestLow), full: full}
}

// ceilingOf is what a rank's figure would be with a full card, or 0.
func ceilingOf(r *state.Rank, id figure.ID) int64 {
	if id != figure.RankMemory {
		return 0
	}
	return min(r.CeilingBytes.Or(0), maxPlotted)
}

// roundStep is the least of 1, 2, 5, 10, 20... of a unit's symbol that is not below atLeast.
func roundStep(atLeast int64, unit figure.Unit) int64 {
	for decade := unit.PerSymbol; ; decade *= 10 {
		for _, factor := range []int64{1, 2, 5} {
			if decade*factor >= atLeast {
				return decade * factor
			}
		}
	}
}

func (s Scale) unit() figure.Unit { return figure.Get(s.Figure).Unit }

// spell gives a value in the unit's symbol, without that symbol.
func (s Scale) spell(value int64) string {
	unit := s.unit()
	if unit == figure.Bytes {
		return humanize.GiB(value)
	}
	return strconv.FormatInt((value+unit.PerSymbol/2)/unit.PerSymbol, 10)
}

// Sparkline draws a history in so many cells.
func (t *Theme) Sparkline(history series.Series, scale Scale, width int) string {
	axis := axisEndingAt(scale.End, scale.Window, width)
	return humanize.Sparkline(history.Columns(axis.from, axis.step, width), scale.Low, scale.High, t.ASCII)
}

// Level draws one value as one cell of a sparkline.
func (t *Theme) Level(value int64, scale Scale) string {
	return humanize.Sparkline([]series.Range{{High: value, Known: true}}, scale.Low, scale.High, t.ASCII)
}
