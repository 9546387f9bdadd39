package track

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
)

// meter says in which looks a card was a job's own.
type meter struct {
	hostLook int       // the latest of its host's
	jobLook  time.Time // the latest of the job's
}

// measureEnergy takes each card's power to stand for the time that its host was watched since the look before.
func (j *job) measureEnergy() {
	gpus, measured := 0, 0
	for _, r := range j.present {
		for _, h := range r.held {
			c := h.slot.card
			m, wasOwn := j.meters[c]
			if h.use != state.Own || wasOwn && m.jobLook.Equal(j.clock.last) {
				continue
			}
			if wasOwn && m.hostLook == h.host.looks-1 {
				j.addEnergy(c, h.host.clock.watchedUntil(j.clock.last))
			}
			j.meters[c] = meter{h.host.looks, j.clock.last}
			gpus++
			if c.PowerMilliW.Known() {
				measured++
			}
		}
	}
	j.Energy.GPUs = max(j.Energy.GPUs, gpus)
	j.Energy.MeasuredGPUs = max(j.Energy.MeasuredGPUs, measured)
}

func (j *job) addEnergy(c *card, span time.Duration) {
	milliW, known := c.PowerMilliW.Get()
	if !known || span == 0 {
		return
	}
	isNeighbour := func(h *holding) bool { return h.job != j && h.IsContext() }
	e := &j.Energy
	e.Joules += float64(c.MeanPowerMilliW.Or(milliW)) / 1000 * span.Seconds()
	e.GPUSeconds += span.Seconds()
	e.Shared = e.Shared || slices.ContainsFunc(c.rows, isNeighbour)
	e.Rough = e.Rough || c.MeanUtilPercent.Known() && !c.MeanPowerMilliW.Known()
}
