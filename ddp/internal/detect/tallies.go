package detect

import (
	"math"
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
	return j.AnyRank(func(r *state.Rank) bool { return r.Whereabouts != nil })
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

// spacer spaces work on what changes only now and then: four times in each tally, and after a gap.
type spacer struct {
	judgedAt opt.Value[time.Duration]
}

func (s *spacer) isDue(at state.Moment) bool {
	last, ever := s.judgedAt.Get()
	if ever && at.Watched-last < threshold.TallyLasts/4 && !at.Gap {
		return false
	}
	s.judgedAt = opt.Of(at.Watched)
	return true
}

// lagJudge finds ranks that lag, with stacks or without.
type lagJudge interface {
	byStacks(j *state.Job) []state.Finding
	byUtilization(j *state.Job, look *Look) []state.Finding
}

// stackFindings keeps what the stacks showed until the next tally is due.
type stackFindings struct {
	spacer
	latest []state.Finding
}

// detect goes by stacks where there are any, and else by utilisation.
func (s *stackFindings) detect(judge lagJudge, j *state.Job, look *Look) []state.Finding {
	switch {
	case j.IdlesByDesign:
		return nil
	case !anyHasStacks(j):
		s.latest = nil
		return judge.byUtilization(j, look)
	case s.isDue(look.Moment):
		s.latest = judge.byStacks(j)
	}
	return s.latest
}
