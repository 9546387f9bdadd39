package ddp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// sharedGPUDetector finds ranks of one job that have the same GPU as their only one.
type sharedGPUDetector struct {
	crowds latch[slot, []sharer]
}

// sharer keeps where a rank was seen, since a finding outlasts that while it settles.
type sharer struct {
	rank  *rank
	place state.Place
}

func (d *sharedGPUDetector) detect(j *job, at moment) []state.Finding {
	isSharer := func(h *holding) bool {
		return h.job == j && h.use == state.Own && len(h.rank.held) == 1 && h.Kinds&sample.MPSClient == 0
	}
	if len(j.mains) < len(j.present) { // else each rank has a GPU to itself
		for s := range j.mains {
			var sharers []sharer
			for i := range s.card.holdings {
				if h := &s.card.holdings[i]; h.slot == s && isSharer(h) {
					place := h.rank.place()
					place.Bytes, place.Note = h.Bytes, "SHARES GPU "+strconv.Itoa(s.card.Index)
					sharers = append(sharers, sharer{h.rank, place})
				}
			}
			if len(sharers) > 1 {
				d.crowds.see(at, s, sharers)
			}
		}
	}
	sharers := slices.Concat(d.crowds.settle(at, sharedGPUSettles)...)
	if len(sharers) == 0 {
		return nil
	}
	slices.SortFunc(sharers, func(a, b sharer) int { return a.rank.number() - b.rank.number() })
	ranks := mapped(sharers, func(s sharer) *rank { return s.rank })
	where := mapped(sharers, func(s sharer) state.Place { return s.place })
	gpus := humanize.Numbered("GPU", mapped(where, func(p state.Place) int { return p.GPU.Or(0) }))
	return []state.Finding{{
		Kind: state.KindSharedGPU, Severity: state.Warning, Where: where,
		Summary: fmt.Sprintf("%s share %s instead of having one each.", j.subject(ranks...), gpus),
		Advice: []string{
			`The device is hard-coded, as in "cuda" or "cuda:0": call torch.cuda.set_device(local_rank) first, and use that device.`,
			"There are more ranks than visible GPUs: check --nproc_per_node against CUDA_VISIBLE_DEVICES.",
			"Every process reads local rank 0: take it from the launcher's own variable.",
		},
	}}
}
