package group

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// logRuns finds the jobs in a log that has no processes: GPUs that get busy together are one job's ranks,
// until their memory is released or the log has a long gap that no leak spans.
type logRuns struct {
	latest  int // the number of the latest run, from 1
	started time.Time
	cards   []logCard // by index
	sampled time.Time
	// steps counts the intervals since the last long gap, and stretch is their sum.
	steps   int
	stretch time.Duration
}

// logCard is a GPU as the log last had it, since a sample may have lost its row to a torn line.
type logCard struct {
	*sample.GPU
	run       int // 0 if it is in none
	peakBytes int64
	// restBytes is the least that it has held since a run released it. That much is the run's tail, or a neighbour's.
	restBytes int64
	// When it joined its run, and what it held then and in the Sample before this one.
	joined                 time.Time
	joinedBytes, lastBytes int64
}

// next returns the runs as they are after a Sample.
func (r logRuns) next(s *sample.Sample) logRuns {
	r.cards = updatedCards(r.cards, s.GPUs)
	isLongGap := r.noteStep(s.Time.Sub(cmp.Or(r.sampled, s.Time)).Abs())
	endsRuns := isLongGap && !r.leakSpans(s.Time)
	r.sampled = s.Time
	for i := range r.cards {
		c := &r.cards[i]
		switch {
		case endsRuns:
			*c = logCard{GPU: c.GPU}
		case c.run != 0 && c.wasReleased():
			*c = logCard{GPU: c.GPU, restBytes: c.UsedBytes.Or(0)}
		default:
			c.restBytes = min(c.restBytes, c.UsedBytes.Or(c.restBytes))
		}
	}
	r.enrolBusy(s.Time)
	r.enrolAwaited(s.Time)
	for i := range r.cards {
		c := &r.cards[i]
		if c.run == 0 {
			continue
		}
		c.lastBytes = c.UsedBytes.Or(c.lastBytes)
		c.peakBytes = max(c.peakBytes, c.lastBytes)
		if c.joined.IsZero() {
			c.joined = s.Time
			c.joinedBytes = c.lastBytes
		}
	}
	return r
}

// noteStep reports whether the time since the last Sample is a long gap. It goes by the mean interval, since a log
// that cron or a person wrote has no one interval.
func (r *logRuns) noteStep(step time.Duration) bool {
	if r.steps > 0 && step > max(threshold.LogLongGap, threshold.GapIntervals*r.stretch/time.Duration(r.steps)) {
		r.steps = 0
		r.stretch = 0
		return true
	}
	if step > 0 {
		r.steps++
		r.stretch += step
	}
	return false
}

// leakSpans reports whether the runs went on through a gap: some GPU has grown by what its rate foretold, and the
// others hold what they did. A new run would not begin just there.
func (r *logRuns) leakSpans(now time.Time) bool {
	leaks := false
	for _, c := range r.cards {
		grownBytes := float64(c.UsedBytes.Or(0) - c.lastBytes)
		if c.run == 0 || math.Abs(grownBytes) < float64(threshold.CreepFloorBytes) {
			continue
		}
		bytesPerSecond := float64(c.lastBytes-c.joinedBytes) / max(r.sampled.Sub(c.joined).Seconds(), 1)
		foretoldBytes := bytesPerSecond * now.Sub(r.sampled).Seconds()
		if grownBytes < 0 || math.Abs(grownBytes-foretoldBytes) > threshold.LogLeakErrorShare*foretoldBytes {
			return false
		}
		leaks = true
	}
	return leaks
}

func updatedCards(before []logCard, gpus []sample.GPU) []logCard {
	cards := slices.Clone(before)
	for i := range gpus {
		at, found := slices.BinarySearchFunc(cards, gpus[i].Index, func(c logCard, index int) int { return c.Index - index })
		if !found {
			cards = slices.Insert(cards, at, logCard{})
		}
		cards[at].GPU = &gpus[i]
	}
	return cards
}

func (r *logRuns) enrolBusy(now time.Time) {
	for i := range r.cards {
		c := &r.cards[i]
		if c.run != 0 || !c.isBusy() {
			continue
		}
		if !r.isOpen(now) {
			r.latest++
			r.started = now
		}
		c.run = r.latest
	}
}

// enrolAwaited takes an idle GPU that holds about as much as those that spin for the rank that they wait for.
// Any other idle GPU is a neighbour's.
func (r *logRuns) enrolAwaited(now time.Time) {
	if !r.isOpen(now) {
		return
	}
	peersBytes := r.fullestBytes()
	var awaited []*logCard
	for i := range r.cards {
		c := &r.cards[i]
		used := c.UsedBytes.Or(0)
		works := func(peer logCard) bool { return peer.run == r.latest && !peer.waitsFor(c) }
		if c.run == 0 && used >= threshold.LogHeldBytes && areAlike(used, peersBytes) && !slices.ContainsFunc(r.cards, works) {
			awaited = append(awaited, c)
		}
	}
	for _, c := range awaited {
		c.run = r.latest
	}
}

func areAlike(aBytes, bBytes int64) bool {
	less := min(aBytes, bBytes)
	difference := max(aBytes, bBytes) - less
	return difference < threshold.LogAlikeBytes || float64(difference) < threshold.LogAlikeShare*float64(less)
}

// isOpen reports whether the latest run is going, and young enough to take more GPUs.
func (r *logRuns) isOpen(now time.Time) bool {
	return r.fullestBytes() > 0 && now.Sub(r.started) <= threshold.LogJoinsWithin
}

// fullestBytes is the most that a GPU of the latest run holds.
func (r *logRuns) fullestBytes() int64 {
	var fullest int64
	for _, c := range r.cards {
		if c.run != 0 && c.run == r.latest {
			fullest = max(fullest, c.UsedBytes.Or(0))
		}
	}
	return fullest
}

// rows gives each GPU that is in a run one row, of all its used memory, under a pid that is made up for it.
func (r *logRuns) rows() []Row {
	rows := make([]Row, 0, len(r.cards))
	for _, c := range r.cards {
		if c.run == 0 {
			continue
		}
		holder := Key(-(c.run*threshold.MaxLocalRanks + c.Index))
		row := sample.Row{Kinds: sample.Compute, Bytes: c.UsedBytes}
		rows = append(rows, Row{Row: row, GPU: c.Index, Holder: holder, listedAs: holder, logRun: c.run})
	}
	return rows
}

// wasReleased allows for what stays after a run: the desktop's memory, or a neighbour's.
func (c *logCard) wasReleased() bool {
	used, known := c.UsedBytes.Get()
	return known && used < max(threshold.LogHeldBytes, min(c.peakBytes/20, sample.GiB))
}

// isBusy goes by memory alone where the log has no utilisation.
func (c *logCard) isBusy() bool {
	if util, known := c.UtilPercent.Get(); known {
		return util >= threshold.LogBusyPercent && c.UsedBytes.Or(0) >= c.restBytes+threshold.LogHeldBytes
	}
	return c.UsedBytes.Or(0) >= c.restBytes+sample.GiB
}

// waitsFor is true of a GPU that reads busy but draws little more than an idle one, as if it waited for that.
func (c *logCard) waitsFor(idle *logCard) bool {
	if !c.PowerMilliW.Known() || !c.PowerCapMilliW.Known() || c.UtilPercent.Or(0) < threshold.SpinPercent {
		return false
	}
	return float64(c.PowerMilliW.Or(0)) < threshold.SpinsBelowMilliW(idle.PowerMilliW.Or(0), float64(c.PowerCapMilliW.Or(0)))
}
