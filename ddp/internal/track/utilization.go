package track

import (
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// timeMean weighs each value by the time that it stands for, since looks in old history are far from even.
type timeMean struct{ sum, millis int64 }

func (m *timeMean) add(percent, millis int32) {
	m.sum += int64(percent) * int64(millis)
	m.millis += int64(millis)
}

func (m *timeMean) get() opt.Value[int] {
	return opt.If(int((m.sum+m.millis/2)/max(m.millis, 1)), m.millis > 0)
}

// stretch is a utilisation that stands for the time up to a look.
type stretch struct {
	until           time.Duration
	millis, percent int32 // narrow, since each rank has a window of these
}

type utilization struct {
	recent     list.Queue[stretch] // those that end within UtilizationWindow
	recentMean timeMean
	wholeMean  timeMean // over all the time that it was seen
	// measuredAt is the job's watched time at the previous look, if the rank had a GPU then.
	measuredAt opt.Value[time.Duration]
}

func (u *utilization) add(at state.Moment, value opt.Value[int]) {
	span := time.Second // for a look that no other leads up to
	if before, known := u.measuredAt.Get(); known && !at.Gap {
		span = at.Watched - before
	}
	u.measuredAt = opt.Of(at.Watched)
	for u.recent.Len() > 0 && at.Elapsed-u.recent.Oldest().until >= threshold.UtilizationWindow {
		oldest := u.recent.Pop()
		u.recentMean.add(oldest.percent, -oldest.millis)
	}
	if percent, known := value.Get(); known && span > 0 {
		latest := stretch{at.Elapsed, int32(min(span.Milliseconds(), math.MaxInt32)), int32(min(percent, math.MaxInt32))}
		u.recent.Push(latest)
		u.recentMean.add(latest.percent, latest.millis)
		u.wholeMean.add(latest.percent, latest.millis)
	}
}

// pauseUtilization is for a look in which the rank has no GPU.
func (r *rank) pauseUtilization() {
	r.utilization.measuredAt = opt.Value[time.Duration]{}
	r.IdleSince = time.Time{}
}

// measureUtilization takes the rank's row on its fullest GPU.
func (r *rank) measureUtilization(at state.Moment, fullest *holding) {
	percent := fullest.SMPercent
	if fullest.hasCardsUtilization() || !r.job.Lone && !fullest.Instance.Known() { // a rank has its GPU's, shared or not
		card := fullest.slot.card
		percent = opt.If(card.MeanUtilPercent.Or(card.UtilPercent.Or(0)), card.UtilPercent.Known())
	}
	u := &r.utilization
	u.add(at, percent)
	r.MeanUtilPercent = u.wholeMean.get()
	if percent.Known() {
		r.UtilPercent = u.recentMean.get()
		r.LastUtilPercent = r.UtilPercent
	}

	isIdle := !slices.ContainsFunc(r.held, func(h *holding) bool { return h.use == state.Own && !h.idles() })
	switch {
	case !isIdle:
		r.IdleSince = time.Time{}
	case r.IdleSince.IsZero() || at.Gap || !r.hasIdled:
		r.IdleSince = at.Now
		r.hasIdled = true
	}
}

// hasCardsUtilization reports whether the card's figure is the process's too. If not, there is only the driver's
// estimate for each process, which some cards lack.
func (h *holding) hasCardsUtilization() bool {
	card := h.slot.card
	if h.Instance.Known() {
		return false
	}
	if card.UtilPercent == opt.Of(0) && card.MeanUtilPercent.Or(0) == 0 {
		return true
	}
	isNeighbour := func(other *holding) bool {
		if other.IsContext() {
			return other != h && other.use != state.Stray
		}
		return h.SMPercent.Known() // a desktop's work is too little to give up the figure for
	}
	return !slices.ContainsFunc(card.rows, isNeighbour)
}

// idles is true where the process is known to do next to nothing on this GPU.
func (h *holding) idles() bool {
	isIdle := func(percent opt.Value[int]) bool { return percent.Known() && percent.Or(0) <= threshold.IdlePercent }
	return !h.Instance.Known() && isIdle(h.slot.card.UtilPercent) || !h.hasCardsUtilization() && isIdle(h.SMPercent)
}
