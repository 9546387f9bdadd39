package detect

import (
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
