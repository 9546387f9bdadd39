package ddp

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const mostRuns = 256

// run is what is kept of an ended job or lone process, to set later runs beside.
type run struct {
	user, title string
	ranks       int
	peakBytes   int64 // of its median rank
}

func (j *job) size() int { return j.about.worldSize.Or(len(j.ranks)) }

func (t *Tracker) rememberRun(j *job) {
	peaks := mapped(filter(j.ranks, func(r *rank) bool { return r.peak.Known() }), func(r *rank) int64 { return r.peak.Or(0) })
	// A run that died young never reached its size.
	if len(peaks) == 0 || j.about.title == "" || !j.ranks[0].seat.node.seen() || j.end.Cause.Failed() && !j.pastWarmUp(j.watch.clock.watched) {
		return
	}
	slices.Sort(peaks)
	t.runs = append(t.runs[max(len(t.runs)+1-mostRuns, 0):], run{j.about.program.User, j.about.title, j.size(), peaks[(len(peaks)-1)/2]})
}

// earlierRun returns the latest run by the same user, of the same script and arguments, with another world size.
func (t *Tracker) earlierRun(j *job) *run {
	for _, r := range slices.Backward(t.runs) {
		if r.title == j.about.title && r.user == j.about.program.User && r.ranks != j.size() {
			return &r
		}
	}
	return nil
}

// scalingDetector answers why more GPUs take more memory each, where an earlier run gives something to compare.
type scalingDetector struct{}

func (scalingDetector) detect(j *job, at moment) []state.Finding {
	before := j.previous
	ranks := filter(j.present, func(r *rank) bool { return r.peak.Known() })
	if before == nil || before.ranks == j.size() || len(ranks) == 0 {
		return nil
	}
	where := mapped(ranks, func(r *rank) state.Place {
		place := r.place()
		place.Bytes = opt.Of(r.peak.Or(0) - before.peakBytes)
		return place
	})
	differences := mapped(where, func(p state.Place) int64 { return p.Bytes.Or(0) })
	least, most := slices.Min(differences), slices.Max(differences)
	// While it warms up, it may just not have got there yet.
	if max(most, -least) < skewFloorBytes || most < skewFloorBytes && !j.pastWarmUp(at.watched) {
		return nil
	}
	signed := func(bytes int64) string {
		if bytes < 0 {
			return humanize.GiB(bytes)
		}
		return "+" + humanize.GiB(bytes)
	}
	amounts := signed(least) + " to " + signed(most)
	if len(differences) <= 4 {
		amounts = humanize.List(mapped(differences, signed))
	}
	return []state.Finding{{
		Kind: state.KindScaling, Where: where,
		Summary: fmt.Sprintf("%s takes %s GiB per rank against its earlier run on %s (%s).",
			humanize.Capital(j.name()), amounts, humanize.Count(before.ranks, "GPU"), humanize.Size(before.peakBytes)),
		Advice: []string{
			"DDP adds about one copy of the gradients, and NCCL its buffers. The rest cannot be explained from outside: " +
				"compare torch.cuda.memory_summary() in both.",
			"gradient_as_bucket_view=True saves that copy.",
		},
	}}
}
