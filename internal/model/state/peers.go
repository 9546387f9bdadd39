package state

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
)

// Comparison sets a rank beside the job's other ranks. Skew and the screen both go by it.
type Comparison struct {
	// GPU is the one that the rank is judged by, and Bytes is what it holds there.
	GPU   int
	Bytes int64
	// MedianBytes is that of the other ranks.
	MedianBytes int64
}

// ExcessBytes is negative for a rank that holds less than its peers.
func (c Comparison) ExcessBytes() int64 { return c.Bytes - c.MedianBytes }

// ComparePeers sets Peers for the ranks of one job. Each is judged by its fullest own GPU. But one that has more
// GPUs than its peers, as for generation or a reward model, is judged by the one that is most like theirs.
func ComparePeers(ranks []*Rank) {
	ranks = list.Filter(ranks, func(r *Rank) bool { return r.SizeBytes.Known() })
	if len(ranks) < 2 {
		return
	}
	comparisons := list.Map(ranks, func(r *Rank) Comparison { return Comparison{GPU: r.GPUs[0], Bytes: r.SizeBytes.Or(0)} })
	if slices.ContainsFunc(ranks, func(r *Rank) bool { return len(r.GPUs) != len(ranks[0].GPUs) }) {
		judgeByLikeGPUs(ranks, comparisons)
	}
	sizes := list.Map(comparisons, func(c Comparison) int64 { return c.Bytes })
	slices.Sort(sizes)
	for i, c := range comparisons {
		c.MedianBytes = medianWithout(sizes, c.Bytes)
		ranks[i].Peers = opt.Of(c)
	}
}

func judgeByLikeGPUs(ranks []*Rank, comparisons []Comparison) {
	usualGPUs := list.LowerMedian(list.Map(ranks, func(r *Rank) int { return len(r.GPUs) }))
	ordinary := list.Filter(ranks, func(r *Rank) bool { return len(r.GPUs) <= usualGPUs })
	usualBytes := list.LowerMedian(list.Map(ordinary, func(r *Rank) int64 { return r.SizeBytes.Or(0) }))
	distance := func(bytes int64) int64 { return max(bytes-usualBytes, usualBytes-bytes) }
	for i, r := range ranks {
		if len(r.GPUs) <= usualGPUs {
			continue
		}
		for _, c := range r.Contexts {
			bytes, known := c.Bytes.Get()
			if c.Use == Own && known && distance(bytes) < distance(comparisons[i].Bytes) {
				comparisons[i] = Comparison{GPU: c.GPU, Bytes: bytes}
			}
		}
	}
}

// medianWithout is the median of sorted sizes with one occurrence of size left out.
func medianWithout(sorted []int64, size int64) int64 {
	skipped, _ := slices.BinarySearch(sorted, size)
	nth := func(i int) int64 {
		if i >= skipped {
			i++
		}
		return sorted[i]
	}
	others := len(sorted) - 1
	return (nth((others-1)/2) + nth(others/2)) / 2
}
