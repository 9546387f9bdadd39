package detect

import (
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
)

// cpuLimit finds ranks whose GPUs wait while they use all the CPU that their affinity or quota allows.
type cpuLimit struct {
	spacer
	squeezes map[int]*squeeze // by serial
	counter  counter
	latest   []state.Finding
}

// squeeze is a time in which a rank was held back, but for short breaks such as the end of an epoch.
type squeeze struct {
	since, last time.Duration
	// These count the looks since it began, and those in which it held.
	looks, heldLooks int
	stands           bool
	// These are from the last look in which it held.
	pool        cpuPool
	utilPercent int
}

func newCPULimit() Detector[state.Job] { return &cpuLimit{squeezes: map[int]*squeeze{}} }

func (d *cpuLimit) Detect(j *state.Job, look *Look) []state.Finding {
	if j.IdlesByDesign || !j.PastWarmUp(look.Watched) {
		return nil
	}
	if !d.isDue(look.Moment) {
		return d.latest
	}
	d.counter.follow(j, look.Now)
	if !d.hasStopped(j, look.Now) {
		for _, ranks := range measuredRanksByHost(j) {
			d.judgeHost(ranks, look.Watched)
		}
	}
	maps.DeleteFunc(d.squeezes, func(_ int, s *squeeze) bool { return !s.goesOn(look.Moment) })
	var squeezed []squeezedRank
	for r := range j.PresentRanks {
		if s := d.squeezes[r.Serial]; s != nil && s.stands {
			squeezed = append(squeezed, squeezedRank{r, s.pool, s.utilPercent})
		}
	}
	d.latest = nil
	if len(squeezed) > 0 {
		d.latest = []state.Finding{cpuLimitFinding(j, squeezed)}
	}
	return d.latest
}

// hasStopped is true of a job that has stalled or paused. Its ranks spin, and so fill any cores that they are given.
func (d *cpuLimit) hasStopped(j *state.Job, now time.Time) bool {
	hasLongIdled := func(r state.Rank) bool {
		return r.Present() && !r.IdleSince.IsZero() && now.Sub(r.IdleSince) >= threshold.CPULimitIdles
	}
	return now.Sub(d.counter.movedAt) >= threshold.CPULimitIdles && slices.ContainsFunc(j.Ranks, hasLongIdled)
}

func measuredRanksByHost(j *state.Job) map[string][]*state.Rank {
	byHost := map[string][]*state.Rank{}
	for r := range j.PresentRanks {
		if r.OwnCPUPercent.Known() && r.UtilPercent.Known() && r.HostCPUs.Known() {
			byHost[r.Host] = append(byHost[r.Host], r)
		}
	}
	return byHost
}

func (d *cpuLimit) judgeHost(ranks []*state.Rank, watched time.Duration) {
	usedPercent := 0
	for _, r := range ranks {
		usedPercent += r.CPUPercent.Or(0)
	}
	// Ranks that have divided the whole host between them can be given no more.
	if shareOf(usedPercent, 100*ranks[0].HostCPUs.Or(0)) >= threshold.CPUFullClearShare {
		return
	}
	pools := cpuPoolsOf(ranks)
	// The widest goes first, so that no core is told of twice.
	slices.SortStableFunc(pools, func(a, b cpuPool) int { return b.allowedPercent - a.allowedPercent })
	for _, r := range ranks {
		s := d.squeezes[r.Serial]
		fullShare, busyPercent := threshold.CPUFullShare, threshold.CPULimitUtilPercent
		if s != nil && s.stands {
			fullShare, busyPercent = threshold.CPUFullClearShare, threshold.CPULimitClearUtilPercent
		}
		at := slices.IndexFunc(pools, func(p cpuPool) bool {
			return p.binds(fullShare) && p.utilPercentSum < busyPercent*p.ranks && p.holdsSomeOf(r)
		})
		if at < 0 {
			continue
		}
		if s == nil {
			s = &squeeze{since: watched}
			d.squeezes[r.Serial] = s
		}
		s.last = watched
		s.heldLooks++
		s.pool = pools[at]
		s.utilPercent = r.UtilPercent.Or(0)
	}
}

// goesOn ends a look, and is false once the squeeze is over.
func (s *squeeze) goesOn(at state.Moment) bool {
	s.looks++
	if at.Watched-s.last >= threshold.CPULimitLapses || at.Gap && !s.stands {
		return false
	}
	hasLasted := s.last-s.since >= threshold.CPULimitLasts && s.heldLooks >= threshold.SlownessMinLooks
	if s.stands || !hasLasted {
		return true
	}
	s.stands = shareOf(s.heldLooks, s.looks) >= threshold.CPULimitHeldShare
	return s.stands
}

// Upholds it while the ranks are still confined, and their GPUs still wait.
func (*cpuLimit) Upholds(f *prior.Finding, j *state.Job) Support {
	utilPercents := 0
	confined := everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		utilPercents += r.UtilPercent.Or(100)
		return mayBeConfined(r)
	})
	return StandsIn.when(confined && utilPercents < threshold.CPULimitClearUtilPercent*len(f.Where))
}

// mayBeConfined is false only where a rank and its workers are known to have the whole host.
func mayBeConfined(r *state.Rank) bool {
	hostCPUs, known := r.HostCPUs.Get()
	hasFewer := func(use state.CPUUse) bool { return use.Affinity.Count() < hostCPUs }
	return !known || r.AllowedCPUPercent().Or(0) < 100*hostCPUs || r.Affinity.Count() < hostCPUs || slices.ContainsFunc(r.WorkerCPUs, hasFewer)
}
