package jsondoc

import (
	"math"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

type progress struct {
	Epoch          *int       `json:"epoch"`
	Epochs         *int       `json:"epochs"`
	Step           *int       `json:"step"`
	Steps          *int       `json:"steps"`
	SecondsPerStep *float64   `json:"seconds_per_step"`
	Loss           *float64   `json:"loss"`
	At             *time.Time `json:"at"`
}

type output struct {
	Source string  `json:"source"`
	Path   *string `json:"path"`
}

type epoch struct {
	Epoch     int       `json:"epoch"`
	StartedAt time.Time `json:"started_at"`
	PeakBytes *int64    `json:"peak_bytes"`
}

func progressOf(j *state.Job) *progress {
	p, known := j.Progress.Get()
	if !known {
		return nil
	}
	return &progress{
		Epoch: p.Epoch.Pointer(), Epochs: p.Epochs.Pointer(), Step: p.Step.Pointer(), Steps: p.Steps.Pointer(),
		SecondsPerStep: finite(p.SecondsPerStep), Loss: finite(p.Loss), At: moment(p.At),
	}
}

func outputOf(j *state.Job) *output {
	o, known := j.Output.Get()
	if !known {
		return nil
	}
	return &output{Source: string(o.Source), Path: text(o.Path)}
}

func epochOf(e state.Epoch) epoch {
	return epoch{Epoch: e.Number, StartedAt: stamp(e.Started), PeakBytes: e.PeakBytes.Pointer()}
}

// finite gives null for what JSON has no number for, such as a loss of NaN.
func finite(value opt.Value[float64]) *float64 {
	if math.IsNaN(value.Or(0)) || math.IsInf(value.Or(0), 0) {
		return nil
	}
	return value.Pointer()
}
