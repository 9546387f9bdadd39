package detect

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// sharedGPU finds ranks of one job that have the same GPU as their only one.
type sharedGPU struct {
	crowds latch[state.Slot, []state.Place]
	// users is kept between looks only to spare the allocation.
	users map[state.Slot]int
}

func newSharedGPU() Detector[state.Job] { return &sharedGPU{users: map[state.Slot]int{}} }

func (d *sharedGPU) Detect(j *state.Job, look *Look) []state.Finding {
	clear(d.users)
	for r := range j.PresentRanks {
		if hasOneGPU(r) {
			d.users[r.Contexts[0].Slot]++
		}
	}
	for slot, users := range d.users {
		if users > 1 {
			d.crowds.see(look.Moment, slot, sharersOf(j, slot))
		}
	}
	where := slices.Concat(d.crowds.settle(look.Moment, threshold.SharedGPUSettles)...)
	if len(where) == 0 {
		return nil
	}
	slices.SortFunc(where, byRank)
	return []state.Finding{{
		Severity: state.Warning, Where: where,
		Summary: fmt.Sprintf("%s share %s instead of having one each.", subject(j, where), gpuNames(where)),
		Advice: []string{
			`The device is likely hard-coded, as in "cuda" or "cuda:0": call torch.cuda.set_device(local_rank) first, and use that device.`,
			"Or there are likely more ranks than visible GPUs: check --nproc_per_node against CUDA_VISIBLE_DEVICES.",
			"Or every process likely reads local rank 0: take it from the launcher's own variable.",
		},
	}}
}

// hasOneGPU is false under MPS, where sharing is meant.
func hasOneGPU(r *state.Rank) bool {
	return len(r.Contexts) == 1 && r.Contexts[0].Kinds&sample.MPSClient == 0
}

func sharersOf(j *state.Job, slot state.Slot) []state.Place {
	var sharers []state.Place
	for r := range j.PresentRanks {
		if hasOneGPU(r) && r.Contexts[0].Slot == slot {
			place := j.PlaceOf(r)
			place.Bytes = r.Contexts[0].Bytes
			place.Note = "SHARES GPU " + strconv.Itoa(slot.GPU)
			sharers = append(sharers, place)
		}
	}
	return sharers
}
