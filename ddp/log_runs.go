package ddp

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// logRuns finds the jobs in a log that has no processes: GPUs that get busy together are one job's ranks,
// until their memory is released.
type logRuns struct {
	latest  int
	started time.Time
}

// logRank is a card's part in a run. The zero value is none.
type logRank struct {
	run       int
	holder    holderKey
	peakBytes int64
}

// addHoldings gives each GPU that is in a run one row, of all its used memory.
func (r *logRuns) addHoldings(cards []*card, now time.Time) {
	var busyBytes int64 // of a GPU of the latest run
	for _, c := range cards {
		if c.wasReleased() {
			c.inLog = logRank{}
		}
		if c.inLog.run == r.latest && r.latest != 0 {
			busyBytes = max(busyBytes, c.UsedBytes.Or(0))
		}
	}
	for _, c := range cards {
		if c.inLog.run != 0 || !c.isBusy() {
			continue
		}
		if busyBytes == 0 || !r.isOpen(now) {
			r.latest, r.started = r.latest+1, now
		}
		r.enrol(c)
		busyBytes = max(busyBytes, c.UsedBytes.Or(0))
	}
	waiting := !slices.ContainsFunc(cards, func(c *card) bool { return c.inLog.run == r.latest && !c.spins(0) })
	for _, c := range cards {
		used := c.UsedBytes.Or(0)
		// An idle GPU that holds about as much as those that spin is the rank they wait for. Any other is a neighbour's.
		holdsAsMuch := used >= logHeldBytes && !isJump(min(used, busyBytes), max(used, busyBytes))
		if c.inLog.run == 0 && waiting && holdsAsMuch && busyBytes > 0 && r.isOpen(now) {
			r.enrol(c)
		}
		if in := &c.inLog; in.run != 0 {
			in.peakBytes = max(in.peakBytes, used)
			row := sample.Row{Kinds: sample.Compute, Bytes: opt.If(used, c.UsedBytes.Known())}
			c.holdings = append(c.holdings, holding{Row: row, slot: slot{card: c}, holder: in.holder, run: in.run})
		}
	}
}

func (r *logRuns) isOpen(now time.Time) bool { return now.Sub(r.started) <= logJoinsWithin }

func (r *logRuns) enrol(c *card) {
	c.inLog = logRank{run: r.latest, holder: holderKey(-(r.latest*mostLocalRanks + c.Index))}
}

// wasReleased allows for what stays after a run: the desktop's memory, or a neighbour's.
func (c *card) wasReleased() bool {
	used, known := c.UsedBytes.Get()
	return known && used < max(logHeldBytes, min(c.inLog.peakBytes/20, sample.GiB))
}

// isBusy goes by memory alone where the log has no utilisation.
func (c *card) isBusy() bool {
	if util, known := c.UtilPercent.Get(); known {
		return util >= logBusyPercent && c.UsedBytes.Or(0) >= logHeldBytes
	}
	return c.UsedBytes.Or(0) >= sample.GiB
}
