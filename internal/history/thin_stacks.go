package history

import (
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/site"
)

// These are a little wider than what findings ask for, so that no window of a straggler or a starved job is missed.
const (
	// followUp is how long the reads that follow new memory help to name its line.
	followUp = 2 * time.Second
	// laggingPoints is how far a straggler's GPU is below the busiest.
	laggingPoints = 8
	// laggingAlonePercent stands in for that where all its peers are on other hosts.
	laggingAlonePercent = 90
	starvedPercent      = 85
	starvedShare        = 0.1
	// slowParts is how many windows are made of one that may be slow, since findings tally reads every 20 s.
	slowParts = 3
)

// mayBeSlow reports whether a straggler or a starved job could be found in a window, by its stacks.
func mayBeSlow(window []sample.Sample) bool {
	reads, inLoader := map[int]int{}, map[int]int{} // by pid
	for _, s := range window {
		for _, read := range s.Stacks {
			reads[read.PID]++
			if site.InLoader(read.Stack.Frames) {
				inLoader[read.PID]++
			}
		}
	}
	if len(reads) == 0 {
		return false
	}
	var percents []int
	for i, g := range window[0].GPUs {
		percent, known := meanUtilPercent(window, i).Get()
		isRead := func(r sample.Row) bool { return reads[r.Owner] > 0 }
		if !known || !slices.ContainsFunc(g.Rows, isRead) {
			continue
		}
		waits := func(r sample.Row) bool { return float64(inLoader[r.Owner]) > starvedShare*float64(reads[r.Owner]) }
		if percent < starvedPercent && slices.ContainsFunc(g.Rows, waits) {
			return true
		}
		percents = append(percents, percent)
	}
	if len(percents) == 1 {
		return percents[0] < laggingAlonePercent
	}
	return len(percents) > 1 && slices.Max(percents)-slices.Min(percents) >= laggingPoints
}

func everyRead(samples []sample.Sample) []sample.StackRead {
	var reads []sample.StackRead
	for _, s := range samples {
		reads = append(reads, s.Stacks...)
	}
	return reads
}

// lastReads gives each process's last read, which says where it is, and the last before that at another stack,
// which says that it has moved.
func lastReads(samples []sample.Sample) []sample.StackRead {
	last, moved := map[int]sample.StackRead{}, map[int]sample.StackRead{}
	for _, read := range everyRead(samples) {
		if before, isRead := last[read.PID]; isRead && before.Stack != read.Stack {
			moved[read.PID] = before
		}
		last[read.PID] = read
	}
	var reads []sample.StackRead
	for _, pid := range slices.Sorted(maps.Keys(last)) {
		if before, hasMoved := moved[pid]; hasMoved {
			reads = append(reads, before)
		}
		reads = append(reads, last[pid])
	}
	slices.SortStableFunc(reads, sample.OldestReadFirst)
	return reads
}
