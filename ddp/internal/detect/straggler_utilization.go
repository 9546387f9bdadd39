package detect

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// byUtilization goes by this: a rank that waits in NCCL reads 100%, so the one that it waits for reads less.
func (d *straggler) byUtilization(j *state.Job, look *Look) []state.Finding {
	lowest, peersPercent := leastBusy(j)
	var found []state.Finding
	for r := range j.PresentRanks {
		percent := r.UtilPercent.Or(0)
		// One that does nothing at all is stalled, and not slow.
		lags := r == lowest && peersPercent >= threshold.BusyPeersPercent &&
			percent <= peersPercent-threshold.LaggingUtilPoints && percent > threshold.IdlePercent
		if d.lagging[r.Serial] == nil {
			d.lagging[r.Serial] = &longStreak{}
		}
		// The mean itself covers a minute.
		if d.lagging[r.Serial].hasLasted(look.Moment, lags, threshold.LaggingLasts-threshold.UtilizationWindow) {
			found = append(found, laggingFinding(j, r, peersPercent))
		}
	}
	return found
}

// leastBusy returns the rank whose GPU works least, and the least of the others. It is nil unless all are known.
func leastBusy(j *state.Job) (lowest *state.Rank, peersPercent int) {
	peersPercent = math.MaxInt
	for r := range j.PresentRanks {
		percent, known := r.UtilPercent.Get()
		switch {
		case !known:
			return nil, 0
		case lowest == nil:
			lowest = r
		case percent < lowest.UtilPercent.Or(0):
			peersPercent = lowest.UtilPercent.Or(0)
			lowest = r
		default:
			peersPercent = min(peersPercent, percent)
		}
	}
	if peersPercent == math.MaxInt {
		return nil, 0
	}
	return lowest, peersPercent
}

func laggingFinding(j *state.Job, r *state.Rank, peersPercent int) state.Finding {
	place := j.PlaceOf(r)
	place.Note = "SLOW likely"
	f := state.Finding{
		Key: strconv.Itoa(r.Number), Severity: state.Warning, Where: []state.Place{place},
		Advice: []string{"Its loader is likely slower than its peers': give it more workers, or look at its shard.", adviceLongerBatches},
	}
	f.Summary = fmt.Sprintf("%s likely holds up the others: it is %d%% busy while they read %d%% or more, as GPUs do that wait.",
		subject(j, f.Where), r.UtilPercent.Or(0), peersPercent)
	if r.Number == 0 {
		f.Advice = slices.Insert(f.Advice, 0, adviceOnlyRank0)
	}
	if j.Origin == sample.FromGPULog || j.Origin == sample.FromTable {
		f.Severity = state.Info
	}
	return softenedForStages(j, f)
}
