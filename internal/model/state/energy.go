package state

import "time"

// Energy is the whole draw of the cards that were a job's own, over all its attempts. Time in which a card's power
// was not seen is left out.
type Energy struct {
	Joules float64
	// GPUSeconds is the time that Joules covers, summed over the cards.
	GPUSeconds float64
	// GPUs is the most cards that the job had at once, and MeasuredGPUs the most of them that told their power.
	GPUs, MeasuredGPUs int
	// Shared is true if a process outside the job computed on one of them meanwhile.
	Shared bool
	// Rough is true if some came from thinned history that kept only the least and the most power.
	Rough bool
}

// Known reports whether any power was seen for any time.
func (e Energy) Known() bool { return e.GPUSeconds > 0 }

// Covered is the mean time for which a card's power was seen.
func (e Energy) Covered() time.Duration {
	return time.Duration(e.GPUSeconds / float64(max(e.MeasuredGPUs, 1)) * float64(time.Second))
}
