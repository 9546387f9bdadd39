package detect

import (
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// ramTrends follows a job's RAM on one host.
//
// Neither of its two measures will do alone. What counts against the limit moves with other processes, and the job's
// own figure takes in the files that it maps, which the kernel can drop.
type ramTrends struct {
	// used is what counts against a cgroup's limit, and own is the sum over the job's ranks and workers.
	used, own  trend
	limitBytes int64
	// leastUsedBytes is the least that has counted against the limit, and risenBytes is how far it is above that.
	leastUsedBytes, risenBytes int64
	ranks                      map[int]*rankRAM // by serial
	// rankLooks spaces the additions to ranks. Their trends only say who takes part in a growth, which needs few looks.
	rankLooks spacer
}

type rankRAM struct {
	// resident is the rank's own process, which does not grow when a worker copies a page that they shared.
	resident, withWorkers trend
}

func newRAMTrends(at state.Moment, ram state.RAM) *ramTrends {
	return &ramTrends{
		used: trend{minuteBegan: at.Elapsed}, own: trend{minuteBegan: at.Elapsed},
		limitBytes: ram.LimitBytes, leastUsedBytes: ram.UsedBytes, ranks: map[int]*rankRAM{},
	}
}

// add reports whether a minute has closed.
func (t *ramTrends) add(at state.Moment, ranks []*state.Rank, ram state.RAM) bool {
	if ram.LimitBytes != t.limitBytes { // another cgroup's usage is no part of the old rise
		t.used = trend{minuteBegan: at.Elapsed}
		t.limitBytes = ram.LimitBytes
		t.leastUsedBytes = ram.UsedBytes
	}
	t.leastUsedBytes = min(t.leastUsedBytes, ram.UsedBytes)
	t.risenBytes = ram.UsedBytes - t.leastUsedBytes

	var ownBytes int64
	for _, r := range ranks {
		ownBytes += r.HostRAMBytes.Or(r.RSSBytes)
	}
	grain := max(ram.LimitBytes/threshold.RAMGrains, 1)
	addInGrains := func(to *trend, bytes int64) bool {
		rest := bytes % grain
		return to.add(at, bytes-rest, sample.Memory{TotalBytes: opt.Of(ram.LimitBytes), FreeBytes: opt.Of(ram.FreeBytes() + rest)})
	}
	closed := addInGrains(&t.own, ownBytes)
	if ram.OfCgroup && addInGrains(&t.used, ram.UsedBytes) {
		closed = true
	}
	if t.rankLooks.isDue(at) || closed { // growers needs every rank's trend once a minute closes
		t.addRanks(at, ranks)
	}
	return closed
}

func (t *ramTrends) addRanks(at state.Moment, ranks []*state.Rank) {
	for _, r := range ranks {
		own := t.ranks[r.Serial]
		if own == nil {
			own = &rankRAM{trend{minuteBegan: at.Elapsed}, trend{minuteBegan: at.Elapsed}}
			t.ranks[r.Serial] = own
		}
		own.resident.add(at, r.RSSBytes, sample.Memory{})
		own.withWorkers.add(at, r.HostRAMBytes.Or(r.RSSBytes), sample.Memory{})
	}
}

// creeping returns the trend to forecast by, or nil.
func (t *ramTrends) creeping(now time.Duration) *trend {
	tells := func(c *trend) bool {
		isLarge := float64(c.creptBytes()) >= threshold.RAMShownShare*float64(c.roomBytes.Or(0))
		return isLarge && c.isNews(now)
	}
	ownCounts := tells(&t.own) && t.risenBytes >= t.own.grownBytes()/2
	switch {
	case tells(&t.used) && (t.used.course == growing || !ownCounts):
		return &t.used
	case ownCounts:
		return &t.own
	}
	return nil
}

// grower is what takes the RAM.
type grower int

const (
	unknownGrower grower = iota
	ranksGrow
	workersGrow
)

// growers says what explains half or more of some growth, and which ranks take part in that.
func (t *ramTrends) growers(j *state.Job, ranks []*state.Rank, grownBytes int64) (grower, []state.Place) {
	var residentBytes, allBytes, maxBytes int64
	for _, r := range ranks {
		grown := t.ranks[r.Serial].withWorkers.grownBytes()
		residentBytes += t.ranks[r.Serial].resident.grownBytes()
		allBytes += grown
		maxBytes = max(maxBytes, grown)
	}
	if allBytes < grownBytes/2 {
		return unknownGrower, nil
	}
	var where []state.Place
	for _, r := range ranks {
		if grown := t.ranks[r.Serial].withWorkers.grownBytes(); grown >= maxBytes/4 {
			place := j.PlaceOf(r)
			place.Bytes = opt.Of(grown)
			where = append(where, place)
		}
	}
	if residentBytes >= allBytes/2 {
		return ranksGrow, where
	}
	return workersGrow, where
}
