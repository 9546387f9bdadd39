package jsondoc

import (
	"math"

	"github.com/ddptop/ddptop/internal/model/state"
)

// energy is the whole draw of a job's cards, for as long as that was seen.
type energy struct {
	Joules         float64 `json:"joules"`
	Seconds        float64 `json:"seconds"`
	GPUs           int     `json:"gpus"`
	UnmeasuredGPUs int     `json:"unmeasured_gpus"`
	Shared         bool    `json:"shared"`
	Rough          bool    `json:"rough"`
}

func energyOf(j *state.Job) *energy {
	e := j.Energy
	if !e.Known() {
		return nil
	}
	return &energy{
		Joules: math.Round(e.Joules), Seconds: math.Round(e.Covered().Seconds()*1000) / 1000,
		GPUs: e.MeasuredGPUs, UnmeasuredGPUs: e.GPUs - e.MeasuredGPUs, Shared: e.Shared, Rough: e.Rough,
	}
}
