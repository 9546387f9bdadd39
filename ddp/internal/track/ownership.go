package track

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// assignMemory decides whose GPU is whose. NVML decides, and the environment only breaks ties:
//
//  1. Each rank has one main GPU. A rank that holds a single GPU has that one, which rules it out for peers
//     that hold another.
//  2. Otherwise it is where the rank holds most. The launcher's prediction settles near-ties, and two claims
//     on one GPU. A smaller row that a peer has too is never the main one: ranks may share a GPU.
//  3. A further GPU is also the rank's own if it is no peer's main GPU, and only this rank of the job has
//     more than a context there.
//  4. Whatever else the job holds is stray.
func (j *job) assignMemory() {
	for _, r := range j.present {
		r.claimRows()
	}
	j.chooseMainGPUs()
	for _, r := range j.present {
		for _, h := range r.held {
			h.use = state.Stray
			if h == r.main || j.Lone || r.ownsUnread(h) || !j.mainGPUs[h.slot] && j.isOnlyLarge(h) {
				h.use = state.Own
			}
		}
	}
	for helper, h := range j.helpersRows {
		h.job = j
		h.role = helper.Role
		h.rank = j.byProcess[helper.Of]
		if h.IsContext() && !j.Lone {
			h.use = state.Stray
		}
	}
}

func (r *rank) claimRows() {
	r.held = r.held[:0]
	r.main = nil
	for _, h := range r.host.byHolder[r.process.Process.Key] {
		h.job = r.job
		h.rank = r
		if h.IsContext() {
			r.held = append(r.held, h)
		}
	}
	slices.SortStableFunc(r.held, largestFirst)
}

// ownsUnread reports whether h is on a card that was the rank's own, and can no longer be read.
func (r *rank) ownsUnread(h *holding) bool {
	return h.slot.card.RowsUnavailable && !h.Bytes.Known() && slices.Contains(r.GPUs, h.GPU)
}

func largestFirst(a, b *holding) int { return cmp.Compare(b.Bytes.Or(0), a.Bytes.Or(0)) }

// helpersRows yields what the job's workers and launchers hold, on the hosts that answer.
func (j *job) helpersRows(yield func(*group.Helper, *holding) bool) {
	for _, l := range j.launches {
		if l.host.err != "" {
			continue
		}
		for i := range l.Helpers {
			for _, h := range l.host.byHolder[l.Helpers[i].Process.Key] {
				if !yield(&l.Helpers[i], h) {
					return
				}
			}
		}
	}
}

func (j *job) chooseMainGPUs() {
	clear(j.mainGPUs)
	var undecided []*rank
	for _, r := range j.present {
		if unread := slices.IndexFunc(r.held, r.ownsUnread); unread >= 0 {
			j.giveMain(r, r.held[unread])
		} else if len(r.held) == 1 {
			j.giveMain(r, r.held[0])
		} else if len(r.held) > 1 {
			undecided = append(undecided, r)
		}
	}
	for _, r := range undecided {
		predicted := j.firstUnclaimed(r, func(h *holding) bool { return r.process.PredictedGPU == opt.Of(h.GPU) })
		if predicted != nil && predicted.nearlyTies(j.largestUnclaimed(r)) {
			j.giveMain(r, predicted)
		}
	}
	// Of two claims that the prediction did not settle, the larger wins.
	slices.SortStableFunc(undecided, func(a, b *rank) int { return largestFirst(a.held[0], b.held[0]) })
	for _, r := range undecided {
		if r.main == nil {
			mayBeMain := func(h *holding) bool { return h.nearlyTies(r.held[0]) || !j.peerHasAsMuch(h) }
			j.giveMain(r, cmp.Or(j.firstUnclaimed(r, mayBeMain), r.held[0]))
		}
	}
}

func (j *job) giveMain(r *rank, h *holding) {
	r.main = h
	j.mainGPUs[h.slot] = true
}

// firstUnclaimed returns the rank's largest row that passes and is on no rank's main GPU yet, or nil.
func (j *job) firstUnclaimed(r *rank, passes func(*holding) bool) *holding {
	for _, h := range r.held {
		if !j.mainGPUs[h.slot] && passes(h) {
			return h
		}
	}
	return nil
}

func (j *job) largestUnclaimed(r *rank) *holding {
	return j.firstUnclaimed(r, func(*holding) bool { return true })
}

func (h *holding) nearlyTies(largest *holding) bool {
	return !h.Bytes.Known() || float64(h.Bytes.Or(0)) >= threshold.NearTieShare*float64(largest.Bytes.Or(0))
}

// peerHasAsMuch is the mark of a stray, where ranks share their main GPUs and so leave its GPU unclaimed.
func (j *job) peerHasAsMuch(h *holding) bool {
	return j.hasRowBeside(h, func(other *holding) bool { return other.nearlyTies(h) && h.nearlyTies(other) })
}

// isOnlyLarge reports whether h is more than a context, and no peer has more than a context on that GPU.
func (j *job) isOnlyLarge(h *holding) bool {
	return h.IsLarge() && !j.hasRowBeside(h, (*holding).IsLarge)
}

// hasRowBeside reports whether another of the job's rows on h's GPU passes.
func (j *job) hasRowBeside(h *holding, passes func(*holding) bool) bool {
	return slices.ContainsFunc(h.slot.card.rows, func(other *holding) bool {
		return other != h && other.job == j && other.slot == h.slot && passes(other)
	})
}

// findStrays lists the ranks' strays, then their helpers'.
func (j *job) findStrays() {
	j.Strays = j.Strays[:0]
	for _, r := range j.present {
		for _, c := range r.Contexts {
			if c.Use == state.Stray {
				j.Strays = append(j.Strays, c)
			}
		}
	}
	for _, h := range j.helpersRows {
		if h.use == state.Stray {
			j.Strays = append(j.Strays, h.context())
		}
	}
	var sum opt.Value[int64]
	if len(j.Strays) == 0 {
		sum = j.noStrays()
	}
	for i := range j.Strays {
		sum = opt.Sum(sum, j.Strays[i].Bytes)
	}
	j.PeakStrayBytes = opt.Max(j.PeakStrayBytes, sum)
}

// noStrays is their size where none was seen. A log with no processes could not have shown any.
func (j *job) noStrays() opt.Value[int64] { return opt.If[int64](0, j.Origin != sample.FromGPULog) }
