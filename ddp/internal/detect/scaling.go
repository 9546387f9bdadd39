package detect

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// scaling answers why more GPUs take more memory each, where an earlier run gives something to compare.
type scaling struct{}

func newScaling() Detector[state.Job] { return scaling{} }

func (scaling) Detect(j *state.Job, look *Look) []state.Finding {
	before := j.Rescaled
	if before == nil || before.Size == j.Size() {
		return nil
	}
	var where []state.Place
	var differences []int64
	for r := range j.PresentRanks {
		if peak, known := r.PeakBytes.Get(); known {
			place := j.PlaceOf(r)
			place.Bytes = opt.Of(peak - before.MedianPeakBytes)
			where = append(where, place)
			differences = append(differences, peak-before.MedianPeakBytes)
		}
	}
	if len(where) == 0 {
		return nil
	}
	takesMore := slices.Max(differences) >= threshold.SkewFloorBytes
	// While it warms up, it may just not have got there yet.
	takesLess := slices.Min(differences) <= -threshold.SkewFloorBytes && j.PastWarmUp(look.Watched)
	if !takesMore && !takesLess {
		return nil
	}
	return []state.Finding{{
		Where: where,
		Summary: fmt.Sprintf("%s takes %s GiB per rank against its earlier run on %s (%s).",
			jobName(j), listDifferences(differences), humanize.Count(before.Size, "GPU"), humanize.Size(before.MedianPeakBytes)),
		Advice: []string{
			"DDP likely adds one copy of the gradients, and NCCL its buffers. The rest cannot be explained from outside: " +
				"compare torch.cuda.memory_summary() in both.",
			"gradient_as_bucket_view=True saves that copy.",
		},
	}}
}

func listDifferences(bytes []int64) string {
	const maxListed = 4
	if len(bytes) > maxListed {
		return signedGiB(slices.Min(bytes)) + " to " + signedGiB(slices.Max(bytes))
	}
	return humanize.List(list.Map(bytes, signedGiB))
}

func signedGiB(bytes int64) string {
	if bytes < 0 {
		return humanize.GiB(bytes)
	}
	return "+" + humanize.GiB(bytes)
}

func (scaling) Upholds(*prior.Finding, *state.Job) Support { return StandsIn }
