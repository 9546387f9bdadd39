package track

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// recentMean is the mean of the values of the last UtilizationWindow, or of as much of it as was seen.
type recentMean struct {
	values []timedValue // the oldest first
	sum    int
}

type timedValue struct {
	elapsed time.Duration
	value   int
}

func (m *recentMean) add(at state.Moment, value opt.Value[int]) {
	for len(m.values) > 0 && at.Elapsed-m.values[0].elapsed >= threshold.UtilizationWindow {
		m.sum -= m.values[0].value
		m.values = m.values[1:]
	}
	if known, ok := value.Get(); ok {
		m.values = append(m.values, timedValue{at.Elapsed, known})
		m.sum += known
	}
}

func (m *recentMean) mean() opt.Value[int] { return roundedMean(m.sum, len(m.values)) }

func roundedMean(sum, count int) opt.Value[int] {
	return opt.If((sum+count/2)/max(count, 1), count > 0)
}

// utilization follows how busy one rank keeps its GPU.
type utilization struct {
	recent     recentMean
	sum, looks int // over its whole life
}

// measureUtilization takes the rank's row on its fullest GPU.
func (r *rank) measureUtilization(at state.Moment, fullest *holding) {
	own := fullest.ownUtilPercent()
	percent := fullest.slot.card.UtilPercent
	if r.job.Lone { // lone processes often share a card
		percent = own
	}
	u := &r.utilization
	u.recent.add(at, percent)
	if percent.Known() {
		u.sum += percent.Or(0)
		u.looks++
		r.LastUtilPercent = u.recent.mean()
	}
	r.UtilPercent = opt.If(u.recent.mean().Or(0), percent.Known())
	r.MeanUtilPercent = roundedMean(u.sum, u.looks)

	isIdle := own.Known() && !slices.ContainsFunc(r.held, func(h *holding) bool { return h.use == state.Own && !h.idles() })
	switch {
	case !isIdle:
		r.IdleSince = time.Time{}
	case r.IdleSince.IsZero() || at.Gap:
		r.IdleSince = at.Now
	}
}

// ownUtilPercent is the card's figure for its only CUDA process. For one of several it is the driver's estimate.
func (h *holding) ownUtilPercent() opt.Value[int] {
	isNeighbour := func(other *holding) bool { return other != h && other.IsContext() && other.use != state.Stray }
	if slices.ContainsFunc(h.slot.card.rows, isNeighbour) && h.slot.card.UtilPercent != opt.Of(0) {
		return h.SMPercent
	}
	return h.slot.card.UtilPercent
}

func (h *holding) idles() bool {
	percent, known := h.ownUtilPercent().Get()
	return known && percent <= threshold.IdlePercent
}
