package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// rank is what is tracked of one rank, across restarts. What others may read is kept in its state.Rank.
type rank struct {
	state.Rank
	job      *job
	host     *host
	process  *group.Rank // its latest
	goneAt   time.Duration
	restarts int // of its job, when it last had a process
	lastHeld time.Time
	// longestLateInterval is the longer of the times from the look before lastHeld to it, and from it to the rank's end.
	longestLateInterval time.Duration

	held []*holding // its contexts in this look, the largest first
	main *holding

	utilization utilization

	life
}

// life is what is known of a rank's present process. It starts afresh with the next.
type life struct {
	opened     []opening
	nearFullAt opt.Value[time.Duration]
	nearLimit  opt.Value[nearLimit]
	rise       *appearance // that is not yet located
	sightings  sightings
	hostUse    hostUse
	hasIdled   bool
}

// opening is when a rank first held a GPU. That is zero for what was there before ddptop looked.
type opening struct {
	slot slot
	at   time.Time
}

func (l *life) openedAt(s slot) (at time.Time, known bool) {
	for _, each := range l.opened {
		if each.slot == s {
			return each.at, true
		}
	}
	return time.Time{}, false
}

func (r *rank) launch() launch { return launch{r.process.Launch, r.host} }

func (r *rank) processID() sample.ProcessID { return r.process.Process.ID() }

// ranInThisAttempt is false for a rank that never held memory, or that only an earlier attempt had.
func (r *rank) ranInThisAttempt() bool { return r.PeakBytes.Known() && r.restarts == r.job.Restarts }

// forget marks the rank's figures as unknown: its process has ended, or its host does not answer.
func (r *rank) forget() {
	r.Reading = state.Reading{}
	r.held = nil
	r.main = nil
	r.hostUse = hostUse{}
	r.pauseUtilization()
	r.History.Break()
}

// measure takes in this look's rows, once it is known which are the rank's own.
func (r *rank) measure(at state.Moment) {
	previousBytes, previous := r.SizeBytes, r.lastHeld
	r.Reading = state.Reading{Contexts: r.Contexts[:0]}
	r.noteOpened(at)
	for _, h := range r.held {
		r.Contexts = append(r.Contexts, r.contextOf(h))
	}
	r.measureOwn(at)
	r.followRises(previousBytes, previous)
	r.measureStrays()
	if r.Program != nil {
		f := r.findFamily()
		r.measureHostUse(at, f)
		r.measureCPUAllowance(f)
		r.measureRAMLimit(f)
	}
	if at.Gap || !r.Fullest.Known() {
		r.History.Break()
	}
	if !r.Fullest.Known() {
		return
	}
	for _, f := range figure.All(figure.OfRank) {
		r.History.Add(f, at.Now, f.InRank(&r.RankFigures).Get())
	}
}

func (r *rank) noteOpened(at state.Moment) {
	openedAt := at.Now
	if at.First || at.Gap {
		openedAt = time.Time{}
	}
	for _, h := range r.held {
		if _, known := r.openedAt(h.slot); !known {
			r.opened = append(r.opened, opening{h.slot, openedAt})
		}
	}
}

func (r *rank) contextOf(h *holding) state.Context {
	c := h.context()
	if h.use == state.Own {
		c.Activity = r.job.activityOf(h.slot.card)
	} else {
		stray, _ := r.openedAt(h.slot)
		own, _ := r.openedAt(r.main.slot)
		c.Timing = timingOf(stray, own)
	}
	return c
}

func timingOf(stray, own time.Time) state.Timing {
	switch {
	case stray.IsZero() && own.IsZero():
		return state.TimingUnknown
	case stray.Before(own):
		return state.BeforeOwn
	case stray.Sub(own) <= threshold.OpenedTogetherWithin:
		return state.WithOwn
	}
	return state.AfterOwn
}

func (r *rank) measureOwn(at state.Moment) {
	var fullest *holding
	gpus := make([]int, 0, 8)
	for _, h := range r.held {
		if h.use == state.Own {
			fullest = cmp.Or(fullest, h)
			r.Bytes = opt.Sum(r.Bytes, h.Bytes)
			gpus = append(gpus, h.GPU)
		}
	}
	if fullest == nil {
		r.pauseUtilization()
		r.Bytes = opt.If[int64](0, !r.mayHoldUnseen())
		return
	}
	if slices.ContainsFunc(r.held, r.ownsUnread) { // a part would pass for the whole
		r.Bytes = opt.Value[int64]{}
	}
	if !slices.Equal(gpus, r.GPUs) { // States share the old slice
		r.GPUs = slices.Clone(gpus)
	}
	r.longestLateInterval = at.Now.Sub(cmp.Or(r.lastHeld, at.Now))
	r.lastHeld = at.Now
	r.Fullest = opt.Of(fullest.slot.public())
	r.SizeBytes = fullest.Bytes
	r.SMPercent = fullest.SMPercent
	r.measureUtilization(at, fullest)
	r.CardMemory = fullest.slot.card.MemoryOf(fullest.Instance)
	r.FreeBytes = r.CardMemory.FreeBytes
	r.CeilingBytes = opt.If(r.Bytes.Or(0)+r.FreeBytes.Or(0), r.Bytes.Known() && r.FreeBytes.Known())
	if r.CardMemory.HasLessFree(threshold.HeadroomShare) {
		r.nearFullAt = opt.Of(at.Watched)
	}
	r.PeakBytes = opt.Max(r.PeakBytes, r.Bytes)
}

// mayHoldUnseen is true where having no row does not prove that the rank holds nothing.
func (r *rank) mayHoldUnseen() bool {
	return r.process.Process.OpensGPU || slices.ContainsFunc(r.host.cards, func(c *card) bool { return c.RowsUnavailable })
}

// measureStrays counts its workers' too. The sum is unknown if there are strays and none has a size.
func (r *rank) measureStrays() {
	strays := 0
	add := func(rows []*holding) {
		for _, h := range rows {
			if h.use == state.Stray {
				strays++
				r.StrayBytes = opt.Sum(r.StrayBytes, h.Bytes)
			}
		}
	}
	add(r.held)
	for _, worker := range r.process.Workers {
		add(r.host.byHolder[worker.Key])
	}
	if strays == 0 {
		r.StrayBytes = r.job.noStrays()
	}
	r.PeakStrayBytes = opt.Max(r.PeakStrayBytes, r.StrayBytes)
}
