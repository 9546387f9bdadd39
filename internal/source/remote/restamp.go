package remote

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// restamper puts one host's Samples on this machine's clock.
type restamper struct {
	// theirs and ours are the times of the previous Sample.
	theirs, ours time.Time
}

// apply keeps each stack read in its place between two Samples, however long either of them waited to be taken.
// The line that opened a stray is told by that.
func (r *restamper) apply(s sample.Sample, now time.Time) sample.Sample {
	if s.Err == "" {
		stretch := 1.0
		if !r.theirs.IsZero() && s.Time.After(r.theirs) {
			stretch = float64(now.Sub(r.ours)) / float64(s.Time.Sub(r.theirs))
		}
		s.Stacks = slices.Clone(s.Stacks)
		for i, read := range s.Stacks {
			s.Stacks[i].At = now.Add(time.Duration(stretch * float64(read.At.Sub(s.Time))))
		}
		*r = restamper{theirs: s.Time, ours: now}
	}
	s.Time = now
	return s
}
