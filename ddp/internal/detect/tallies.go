package detect

import (
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// lastTallies returns a rank's latest, or nil if it has not been read for that long.
func lastTallies(r *state.Rank, count int) []state.Tally {
	if r.Whereabouts == nil || len(r.Whereabouts.Tallies) < count {
		return nil
	}
	return r.Whereabouts.Tallies[len(r.Whereabouts.Tallies)-count:]
}

func anyHasStacks(j *state.Job) bool {
	return slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return r.Whereabouts != nil })
}

func shareOf(count, reads int) float64 { return float64(count) / float64(max(reads, 1)) }

func percentOf(share float64) int { return int(math.Round(100 * share)) }

// loaderShare is how much of the last minute a rank with an underused GPU spent in its loader. It is 0 for one
// that is stuck there, or that waited only once, as at the start of an epoch.
func loaderShare(r *state.Rank) float64 {
	tallies := lastTallies(r, threshold.TalliesPerMinute)
	// A wait for the loader may overlap kernels that were queued before, and then costs nothing.
	if tallies == nil || r.UtilPercent.Or(100) >= threshold.StarvedUtilPercent {
		return 0
	}
	inLoader, reads := 0, 0
	for _, t := range tallies {
		if shareOf(t.LoaderReads(), t.Reads) < threshold.StarvedEachThirdShare {
			return 0
		}
		inLoader += t.LoaderReads()
		reads += t.Reads
	}
	if r.Whereabouts.StoodFor >= threshold.StillNoticed || reads < threshold.MinStackReads {
		return 0
	}
	return shareOf(inLoader, reads)
}

// everyTally spaces the work on tallies, which change only now and then.
type everyTally struct {
	judgedAt opt.Value[time.Duration]
}

func (e *everyTally) isDue(at state.Moment) bool {
	last, ever := e.judgedAt.Get()
	if ever && at.Watched-last < threshold.TallyLasts/4 && !at.Gap {
		return false
	}
	e.judgedAt = opt.Of(at.Watched)
	return true
}
