package detect

import (
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Upholder is a Detector that can miss what one that has watched for longer has found. Of any other kind, such as
// a stray, one look sees all that there is.
type Upholder[T any] interface {
	// Upholds says what this look makes of a finding of its kind that a recorder has.
	Upholds(f *prior.Finding, subject *T) Support
}

// Support is what a look makes of a recorder's finding.
type Support int

const (
	// Contradicted says that its evidence is gone.
	Contradicted Support = iota
	// StandsIn says that it holds, unless the detector has found it too.
	StandsIn
	// Prevails says that it holds and tells of a stretch of time, of which the detector has seen only the end.
	Prevails
)

func (s Support) when(holds bool) Support {
	if holds {
		return s
	}
	return Contradicted
}

// everyRank reports whether each rank of a finding lives on and passes, given the size that it had.
func everyRank(f *prior.Finding, j *state.Job, passes func(r *state.Rank, place state.Place, beforeBytes int64) bool) bool {
	for i, place := range f.Where {
		r := prior.RankAt(j, place)
		if r == nil || !passes(r, place, f.SizesBytes[i].Or(0)) {
			return false
		}
	}
	return true
}

func keepsItsGrowth(r *state.Rank, place state.Place, beforeBytes int64) bool {
	return r.SizeBytes.Or(0) >= beforeBytes-place.Bytes.Or(0)/2
}

func (d *stall) Upholds(f *prior.Finding, j *state.Job) Support {
	counterMoved := j.Position().Differs(f.Position) || d.movedAt.After(f.FirstSeen)
	holds := !counterMoved && allGPUsWait(j) && everyRank(f, j, func(r *state.Rank, _ state.Place, beforeBytes int64) bool {
		change := r.SizeBytes.Or(0) - beforeBytes
		return max(change, -change) < threshold.StallMoveBytes
	})
	if holds {
		d.recalledStart = f.Began
	}
	return Prevails.when(holds)
}

func (*creep) Upholds(f *prior.Finding, j *state.Job) Support {
	return Prevails.when(everyRank(f, j, keepsItsGrowth))
}

func (*jumps) Upholds(f *prior.Finding, j *state.Job) Support {
	return Prevails.when(everyRank(f, j, keepsItsGrowth))
}

func (*straggler) Upholds(f *prior.Finding, j *state.Job) Support {
	usual := medianUtilPercent(j)
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		return r.UtilPercent.Or(100) <= usual-threshold.StragglerUtilPoints
	}))
}

func (*starved) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		return r.UtilPercent.Or(100) < threshold.StarvedUtilPercent
	}))
}

// Upholds a restart that this tracker has not seen for itself.
func (*jobDied) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(!f.Provisional && j.Death == nil)
}

func (scaling) Upholds(*prior.Finding, *state.Job) Support { return StandsIn }

// Upholds a skew that is too small to be raised, but not to stay.
func (*skew) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		peers, hasPeers := r.Peers.Get()
		return hasPeers && isHeavy(peers.ExcessBytes(), peers.MedianBytes, true)
	}))
}

// Upholds the loss of a rank that nothing but its having been there tells of.
func (*missingRank) Upholds(f *prior.Finding, j *state.Job) Support {
	isBack := func(place state.Place) bool {
		return slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return r.Present() && !r.Inferred && r.Number == place.Rank.Or(-1) })
	}
	return StandsIn.when(countPresent(j) > 0 && !slices.ContainsFunc(f.Where, isBack))
}

// Upholds orphans whose launcher only the recorder saw.
func (*orphan) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool { return len(r.Contexts) > 0 }))
}

// Upholds an Xid, of which the driver tells only those who listen at the time, and a slowing that goes on.
func (*gpuFault) Upholds(f *prior.Finding, g *state.GPU) Support {
	if f.HeardOnce {
		return Prevails.when(g.Err == "")
	}
	_, slowed := slowdownFault(g.ClockReasons)
	return StandsIn.when(f.Severity == state.Warning && slowed)
}
