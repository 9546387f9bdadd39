package ddp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/sample"
	"github.com/ddptop/ddptop/internal/state"
	"github.com/ddptop/ddptop/internal/words"
)

// sharedGPUDetector finds ranks of one job that have the same GPU as their only one.
type sharedGPUDetector struct {
	crowds latch[slot, []*rank]
}

func (d *sharedGPUDetector) detect(j *job, at moment) []state.Finding {
	isSharer := func(h *holding) bool {
		return h.job == j && h.use == state.Own && len(h.rank.held) == 1 && h.Kinds&sample.MPSClient == 0
	}
	if len(j.mains) < len(j.present) { // else each rank has a GPU to itself
		for s := range j.mains {
			var ranks []*rank
			for i := range s.card.holdings {
				if h := &s.card.holdings[i]; h.slot == s && isSharer(h) {
					ranks = append(ranks, h.rank)
				}
			}
			if len(ranks) > 1 {
				d.crowds.see(at, s, ranks)
			}
		}
	}
	ranks := slices.Concat(d.crowds.settle(at, sharedGPUSettles)...)
	if len(ranks) == 0 {
		return nil
	}
	slices.SortFunc(ranks, func(a, b *rank) int { return a.number() - b.number() })
	where := mapped(ranks, func(r *rank) state.Place {
		place := r.place()
		place.Bytes, place.Note = r.bytes, "SHARES GPU "+strconv.Itoa(place.GPU.Or(0))
		return place
	})
	gpus := words.Numbered("GPU", mapped(where, func(p state.Place) int { return p.GPU.Or(0) }))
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
