package history

import (
	"slices"
	"sync"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Trim returns what may be stored of a look, given the State that it led to.
type Trim func([]sample.Sample, *state.State) []sample.Sample

// TrimTo stores only the jobs and GPUs that pass kept. It stores whole command lines only for the users that pass
// readable, and only for their jobs: what started a job, such as a shell, may have been given anything.
func TrimTo(kept, readable state.Filter) Trim {
	excerpt := Excerpt{Filter: kept}
	var redactor recording.Redactor
	return func(samples []sample.Sample, s *state.State) []sample.Sample {
		if !kept.KeepsAll() {
			samples = excerpt.Of(samples, s)
		}
		ofJobs := sync.OnceValue(func() map[string]map[int]bool { return pidsOf(s) }) // most looks have no new program
		redacted := make([]sample.Sample, len(samples))
		for i, one := range samples {
			redacted[i] = redactor.Redact(one, func(p *sample.Program) bool {
				return readable.Owns(one.Host, p.User, p.UID) && (ofJobs()[one.Host.Name][p.PID] || usesGPU(p, one.GPUs))
			})
		}
		return redacted
	}
}

func usesGPU(p *sample.Program, gpus []sample.GPU) bool {
	return p.OpensGPU || slices.ContainsFunc(gpus, func(g sample.GPU) bool {
		return slices.ContainsFunc(g.Rows, func(r sample.Row) bool { return r.Owner == p.PID })
	})
}

// apply gives nothing of a look on which the Trim panics, since that may hold what must not be stored.
func (trim Trim) apply(l look) (samples []sample.Sample, err error) {
	err = crash.Contain(func() { samples = trim(l.samples, l.state) })
	return samples, err
}
