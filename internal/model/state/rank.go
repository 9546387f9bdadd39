package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Rank is one rank, across restarts. One that is gone keeps its last GPUs and its history.
type Rank struct {
	// Serial tells it from every other rank that the tracker has followed, even if its number changes.
	Serial      int
	Host        string
	Number      int
	Local       opt.Value[int]
	Inferred    bool
	PID         opt.Value[int]
	PIDInferred bool
	Program     *sample.Program // nil if the process cannot be seen
	// Spawned is true where multiprocessing started the process, so that its command line does not show the script.
	Spawned  bool
	Orphaned bool
	Gone     bool
	// Unreachable is true while its host does not answer.
	Unreachable bool

	GPUs      []int // its own, the fullest first
	PeakBytes opt.Value[int64]
	FreeBytes opt.Value[int64] // on its fullest GPU
	// CeilingBytes is what it would hold if that GPU were full.
	CeilingBytes   opt.Value[int64]
	PeakStrayBytes opt.Value[int64]
	// RAMIsOfCgroup is false where the limit on its RAM is its host's size.
	RAMIsOfCgroup bool
	// MeanUtilPercent is over all the time that it was seen.
	MeanUtilPercent opt.Value[int]
	// LastUtilPercent is the latest UtilPercent that was known. It outlasts the process.
	LastUtilPercent opt.Value[int]
	// LastSite is the latest MostlyAt that was known, or nil. It outlasts the process.
	LastSite *Site
	// IdleSince is when it was last seen to compute, if it holds memory and has not since. Otherwise it is zero.
	IdleSince time.Time
	// LastWhereabouts is the latest Whereabouts that was known. It outlasts the process.
	LastWhereabouts *Whereabouts
	// Rises has the latest steps of its memory that stacks were read at, the oldest first.
	Rises   []*Appearance
	History figure.History

	Reading
}

// Reading is what holds of a rank in one look. All of it is unknown while the rank is not Present.
type Reading struct {
	figure.RankFigures
	CPUAllowance
	// Contexts are those of its own process, the largest first.
	Contexts []Context
	// Fullest is its fullest own GPU. It is unknown while the rank holds none.
	Fullest opt.Value[Slot]
	// SizeBytes is what it holds there: the figure that detectors compare and follow.
	SizeBytes  opt.Value[int64]
	CardMemory sample.Memory
	Peers      opt.Value[Comparison]
	SMPercent  opt.Value[int]

	// Whereabouts is nil unless its stack is being read.
	Whereabouts *Whereabouts
	// RecalledSite is where a recorder says it mostly is, while this tracker has too few reads of its own, or nil.
	RecalledSite *Site
	// RSSBytes is resident in its own process. FamilyRSSBytes adds its workers', and so counts shared pages many times.
	RSSBytes, FamilyRSSBytes int64
	// BusyOnHost is true while its CPU time or its I/O advances.
	BusyOnHost bool
	Suspended  bool
}

// Present reports whether the rank lives, on a host that answers.
func (r *Rank) Present() bool { return !r.Gone && !r.Unreachable }

// Defunct reports whether its main thread has ended, while others keep its GPU.
func (r *Rank) Defunct() bool { return r.Program != nil && r.Program.Defunct }

// PresentRanks yields the ranks that are Present, in rank order.
func (j *Job) PresentRanks(yield func(*Rank) bool) {
	for i := range j.Ranks {
		if j.Ranks[i].Present() && !yield(&j.Ranks[i]) {
			return
		}
	}
}

// AnyRank reports whether a rank passes, present or not. Unlike slices.ContainsFunc, it copies none.
func (j *Job) AnyRank(passes func(*Rank) bool) bool {
	for i := range j.Ranks {
		if passes(&j.Ranks[i]) {
			return true
		}
	}
	return false
}

// PlaceOf names one of the job's ranks, on its fullest GPU.
func (j *Job) PlaceOf(r *Rank) Place {
	place := Place{Host: r.Host, PID: r.PID, Rank: opt.If(r.Number, !j.Lone)}
	if len(r.GPUs) > 0 {
		place.GPU = opt.Of(r.GPUs[0])
	}
	return place
}

// SortedGPUs returns the rank's own GPUs in NVML's order. It is never nil.
func (r *Rank) SortedGPUs() []int {
	return append([]int{}, list.Distinct(r.GPUs)...)
}
