package detect

import (
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// heavyRanks follows which ranks hold much more than their peers. Skew and jump each have one, and so agree
// without sharing anything.
type heavyRanks struct {
	latch[int, heavyRank] // by serial
}

type heavyRank struct {
	serial                   int
	place                    state.Place
	excessBytes, medianBytes int64
}

// update returns the ranks that have been heavy for long enough.
func (h *heavyRanks) update(j *state.Job, at state.Moment) []heavyRank {
	for r := range j.PresentRanks {
		peers, hasPeers := r.Peers.Get()
		if hasPeers && isHeavy(peers.ExcessBytes(), peers.MedianBytes, h.stands(r.Serial)) {
			place := j.PlaceOf(r)
			place.GPU = opt.Of(peers.GPU)
			h.see(at, r.Serial, heavyRank{r.Serial, place, peers.ExcessBytes(), peers.MedianBytes})
		}
	}
	return h.settle(at, threshold.SkewSettles)
}

func isHeavy(excessBytes, medianBytes int64, wasHeavy bool) bool {
	if wasHeavy {
		return excessBytes >= threshold.SkewClearFloorBytes && float64(excessBytes) >= threshold.SkewClearShare*float64(medianBytes)
	}
	return excessBytes >= threshold.SkewFloorBytes && float64(excessBytes) >= threshold.SkewShare*float64(medianBytes)
}

func (h heavyRank) percent() int64 {
	return (100*h.excessBytes + h.medianBytes/2) / max(h.medianBytes, 1)
}
