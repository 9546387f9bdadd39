package ddp

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// assignMemory decides whose GPU is whose. NVML decides, and the environment only breaks ties:
//
//  1. Each rank has one main GPU. A rank that holds a single GPU has that one, which rules it out for peers
//     that hold another.
//  2. Otherwise it is where the rank holds most. The launcher's prediction settles near-ties, and two claims
//     on one GPU.
//  3. A further GPU is also the rank's own if it is no peer's main GPU, and only this rank of the job has
//     more than a context there.
//  4. Whatever else the job holds is stray.
func (j *job) assignMemory() {
	j.strays = j.strays[:0]
	for _, r := range j.present {
		r.held, r.main = r.held[:0], nil
		for _, h := range r.host.held[r.seat.node.key] {
			if h.job, h.rank = j, r; h.counts() {
				r.held = append(r.held, h)
			}
		}
		slices.SortStableFunc(r.held, func(a, b *holding) int { return cmp.Compare(b.Bytes.Or(0), a.Bytes.Or(0)) })
	}
	mains := j.chooseMainGPUs()
	for _, r := range j.present {
		for _, h := range r.held {
			if h.use = state.Own; h != r.main && !j.lone && (mains[h.slot] || !j.isOnlyLarge(h)) {
				h.use, j.strays = state.Stray, append(j.strays, h)
			}
		}
	}
	for _, p := range j.parts {
		if p.host.err != "" {
			continue
		}
		for _, helper := range p.helpers {
			for _, h := range p.host.held[helper.node.key] {
				if h.job, h.role, h.rank = j, helper.role, j.bySeat[helper.of]; h.counts() && !j.lone {
					h.use, j.strays = state.Stray, append(j.strays, h)
				}
			}
		}
	}
}

func (j *job) chooseMainGPUs() map[slot]bool {
	if j.mains == nil {
		j.mains = map[slot]bool{}
	}
	taken := j.mains
	clear(taken)
	give := func(r *rank, h *holding) { r.main, taken[h.slot] = h, true }
	// best is the rank's largest row on a GPU that is still free.
	best := func(r *rank) *holding {
		if at := slices.IndexFunc(r.held, func(h *holding) bool { return !taken[h.slot] }); at >= 0 {
			return r.held[at]
		}
		return nil
	}
	var undecided []*rank
	for _, r := range j.present {
		if len(r.held) == 1 {
			give(r, r.held[0])
		} else if len(r.held) > 1 {
			undecided = append(undecided, r)
		}
	}
	for _, r := range undecided {
		at := slices.IndexFunc(r.held, func(h *holding) bool { return !taken[h.slot] && r.predicted == opt.Of(h.slot.card.Index) })
		if at >= 0 && r.held[at].nearlyTies(best(r)) {
			give(r, r.held[at])
		}
	}
	// Of two claims that the prediction did not settle, the larger wins.
	slices.SortStableFunc(undecided, func(a, b *rank) int { return cmp.Compare(b.held[0].Bytes.Or(0), a.held[0].Bytes.Or(0)) })
	for _, r := range undecided {
		if r.main == nil {
			give(r, cmp.Or(best(r), r.held[0]))
		}
	}
	return taken
}

func (h *holding) nearlyTies(largest *holding) bool {
	return !h.Bytes.Known() || float64(h.Bytes.Or(0)) >= nearTieShare*float64(largest.Bytes.Or(0))
}

// isOnlyLarge reports whether h is more than a context, and no peer has more than a context on that GPU.
func (j *job) isOnlyLarge(h *holding) bool {
	large := func(h *holding) bool { return h.Bytes.Or(0) > contextCeilingBytes }
	for i := range h.slot.card.holdings {
		if other := &h.slot.card.holdings[i]; other != h && other.job == j && other.slot == h.slot && large(other) {
			return false
		}
	}
	return large(h)
}
