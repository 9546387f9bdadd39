package history

import (
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// An edge is where a figure leaves a level that it has held, or comes to one that it will hold.

// How many Samples make a level. Load swings more than memory, and findings about it take minutes.
const (
	memoryRun = 10
	loadRun   = 20
	maxRun    = loadRun
)

// noiseFactor times a level's own spread is still noise.
const noiseFactor = 4

// level is one figure of one Sample.
type level struct {
	value int64
	// minStep is the least change that can be an edge.
	minStep int64
	run     int
}

// candidate is a Sample that may be kept whole.
type candidate struct {
	sample.Sample
	levels []level
	whole  bool
	// rose is true where a GPU holds much more than in the Sample before.
	rose bool
	// leadsUp is true shortly before an event or a rise, whose line the stacks may tell.
	leadsUp bool
}

// levelsOf lists the figures that findings depend on. Between two events, their order is the same in each Sample.
func levelsOf(s sample.Sample) []level {
	const (
		minStepBytes   = 64 * sample.MiB
		minStepPercent = 10
		minStepMHz     = 300
		minStepMilliW  = 10_000
	)
	var levels []level
	for _, g := range s.GPUs {
		levels = append(levels,
			level{g.UsedBytes.Or(0), minStepBytes, memoryRun},
			level{int64(g.UtilPercent.Or(0)), minStepPercent, loadRun},
			level{int64(g.SMClockMHz.Or(0)), minStepMHz, loadRun},
			level{int64(g.PCIe.Generation.Or(0)), 1, loadRun},
			level{int64(g.PCIe.Width.Or(0)), 1, loadRun},
			level{int64(g.PowerMilliW.Or(0)), minStepMilliW, loadRun})
		for _, r := range g.Rows {
			levels = append(levels, level{r.Bytes.Or(0), minStepBytes, memoryRun})
		}
	}
	return levels
}

// markEdges marks both sides of each edge that the last candidate brings to light.
func markEdges(recent []candidate) {
	last := len(recent) - 1
	recent[last].rose = last > 0 && hasRisen(recent[last-1].GPUs, recent[last].GPUs)
	for i, l := range recent[last].levels {
		first := last - l.run
		if first < 0 {
			continue
		}
		if standsApart(recent[last].levels[i], recent[first:last], i) {
			recent[last-1].whole = true
			recent[last].whole = true
		}
		if standsApart(recent[first].levels[i], recent[first+1:], i) {
			recent[first].whole = true
			recent[first+1].whole = true
		}
	}
}

func hasRisen(before, after []sample.GPU) bool {
	for i := range after {
		if after[i].UsedBytes.Or(0)-before[i].UsedBytes.Or(0) >= state.JumpFloorBytes {
			return true
		}
	}
	return false
}

// standsApart reports whether a figure is well outside the range that it has in a run.
func standsApart(l level, run []candidate, figure int) bool {
	low := run[0].levels[figure].value
	high := low
	for i := range run {
		low = min(low, run[i].levels[figure].value)
		high = max(high, run[i].levels[figure].value)
	}
	return max(l.value-high, low-l.value) >= max(l.minStep, noiseFactor*(high-low))
}
