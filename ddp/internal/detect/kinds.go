// Package detect turns what has been measured of a job or a GPU into findings. Each kind of finding has one row in
// Kinds, and the files that begin with its name.
//
// A detector may remember what it has seen, but it only reads what it is given, and it knows nothing of the
// others. So they may run in any order, and one that fails takes no other with it.
package detect

import "github.com/ddptop/ddptop/internal/model/state"

// Detector watches one job or one GPU, and returns on each look the findings that stand. It leaves their Kind,
// Traits and times to the caller, and a Key need only tell its own findings from each other.
type Detector[T any] interface {
	// Detect must keep no pointer into its arguments, which the next look reuses.
	Detect(subject *T, look *Look) []state.Finding
}

// Look is what a detector is told besides its subject.
type Look struct {
	state.Moment
	// Standing is what stood of this subject after the previous look, the most telling kind last.
	Standing []state.Finding
	// ManyHosts is true where a sentence must say which host it means.
	ManyHosts bool
	// Job finds a living job by its id, or returns nil.
	Job func(id string) *state.Job
	// GPU finds a card, or returns nil. Its figures are of this look, but a job's detector must not read its Holdings.
	GPU func(state.Slot) *state.GPU
}

// Kind describes one kind of finding.
type Kind struct {
	Name state.Kind
	// OnJob or OnGPU makes its detector. A job gets new ones for each attempt, but for that which TellsOfEnd.
	OnJob func() Detector[state.Job]
	OnGPU func() Detector[state.GPU]
	// NeedsPeers keeps it from lone processes.
	NeedsPeers bool
	// Explains names the kinds that it can be the cause of. Where its findings name every rank or GPU of such an
	// effect, and are no milder, they stand for it and take its sites. A kind of a GPU can explain one of a job.
	Explains []state.Kind
	// Traits go on each of its findings. Order and OfGPU are filled in by Kinds.
	Traits state.Traits
}

// Kinds lists every kind, in the order that findings of one severity are shown.
func Kinds() []Kind {
	kinds := []Kind{
		{Name: "job_died", OnJob: newJobDied, Traits: state.Traits{TellsOfEnd: true}},
		{Name: "gpu_fault", OnGPU: newGPUFault, Explains: []state.Kind{"slow_gpu"}, Traits: state.Traits{OfFailure: true}},
		{Name: "orphan", OnJob: newOrphan, Traits: state.Traits{OfFailure: true}},
		{Name: "missing_rank", OnJob: newMissingRank, NeedsPeers: true, Traits: state.Traits{OfFailure: true}},
		{Name: "stall", OnJob: newStall, NeedsPeers: true, Traits: state.Traits{Episodic: true, StandsStill: true, OfSpeed: true}},
		{Name: "creep", OnJob: newCreep},
		{Name: "host_memory", OnJob: newHostMemory, Traits: state.Traits{OfHostRAM: true}},
		{Name: "slow_gpu", OnJob: newSlowGPU, NeedsPeers: true, Explains: []state.Kind{"straggler"}, Traits: state.Traits{OfSpeed: true}},
		{Name: "cpu_limit", OnJob: newCPULimit, Explains: []state.Kind{"starved", "straggler"}, Traits: state.Traits{OfSpeed: true}},
		{Name: "straggler", OnJob: newStraggler, NeedsPeers: true, Traits: state.Traits{OfSpeed: true}},
		{Name: "starved", OnJob: newStarved, Traits: state.Traits{OfSpeed: true}},
		{Name: "shared_gpu", OnJob: newSharedGPU, NeedsPeers: true},
		{Name: "headroom", OnGPU: newHeadroom},
		{Name: "jump", OnJob: newJump},
		{Name: "skew", OnJob: newSkew, NeedsPeers: true},
		{Name: "stray", OnJob: newStray, NeedsPeers: true, Traits: state.Traits{Elsewhere: true}},
		{Name: "scaling", OnJob: newScaling, NeedsPeers: true},
	}
	for i := range kinds {
		kinds[i].Traits.Order = i
		kinds[i].Traits.OfGPU = kinds[i].OnGPU != nil
	}
	return kinds
}
