package local

import (
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	quotaPeriod = 5 * time.Second
	// A process seldom moves to another cgroup, and a limit seldom changes.
	limitsPeriod = time.Minute
	// quotaStaleAfter is the age at which a reading counts as unknown.
	quotaStaleAfter = time.Minute
	// firstQuotaTimeout is how long the first look waits, since it may be the only one.
	firstQuotaTimeout = 500 * time.Millisecond
)

// quotaWatch follows the limit on each GPU holder's RAM, and its /dev/shm.
type quotaWatch struct {
	fs     *proc.FS
	reader *slowReader[quotaKey, quotaReading]
	looked bool
}

// quotaKey is the holder whose /dev/shm is read, each apart since any may block, or allCgroups.
type quotaKey sample.ProcessID

// allCgroups is one task, so that a cgroup is read once however many holders share it.
var allCgroups quotaKey

// quotaReading has what was read of each holder.
type quotaReading map[sample.ProcessID]holderQuota

type holderQuota struct {
	quota    opt.Value[sample.Quota]
	limits   []proc.RAMLimit
	limitsAt time.Time
}

func newQuotaWatch(fs *proc.FS) *quotaWatch {
	budget := cpuBudget{perSecond: 100 * time.Microsecond, allowance: 100 * time.Millisecond}
	return &quotaWatch{fs: fs, reader: newSlowReader[quotaKey, quotaReading]("ram limits", budget)}
}

// attach has the next readings made, and gives a Sample the latest.
func (w *quotaWatch) attach(s *sample.Sample, all map[int]*followed) {
	var holders []sample.ProcessID
	for _, p := range s.Processes {
		if all[p.PID].holds {
			holders = append(holders, p.ProcessID)
		}
	}
	w.reader.schedule(s.Time, w.tasks(holders, s.Time))
	if !w.looked {
		w.looked = true
		w.awaitReads()
	}
	cgroups := w.fresh(allCgroups, s.Time)
	for _, holder := range holders {
		if quota, known := cgroups[holder].quota.Get(); known {
			s.Cgroups = s.Cgroups.With(holder.PID, quota)
		}
		if quota, known := w.fresh(quotaKey(holder), s.Time)[holder].quota.Get(); known {
			s.SharedMemory = s.SharedMemory.With(holder.PID, quota)
		}
	}
}

func (w *quotaWatch) fresh(key quotaKey, now time.Time) quotaReading {
	result := w.reader.latest(key)
	if now.Sub(result.at) > quotaStaleAfter {
		return nil
	}
	return result.value
}

func (w *quotaWatch) awaitReads() {
	const pause = 250 * time.Microsecond
	for began := time.Now(); w.reader.isAtWork() && time.Since(began) < firstQuotaTimeout; {
		time.Sleep(pause)
	}
}

func (w *quotaWatch) tasks(holders []sample.ProcessID, now time.Time) map[quotaKey]slowTask[quotaReading] {
	if len(holders) == 0 {
		return nil
	}
	fs := w.fs
	tasks := make(map[quotaKey]slowTask[quotaReading], len(holders)+1)
	add := func(key quotaKey, read func() quotaReading) {
		tasks[key] = slowTask[quotaReading]{period: quotaPeriod, urgent: true, read: read}
	}
	before := w.reader.latest(allCgroups).value
	add(allCgroups, func() quotaReading { return readCgroups(fs, holders, before, now) })
	for _, holder := range holders {
		add(quotaKey(holder), func() quotaReading { return quotaReading{holder: {quota: fs.SharedMemory(holder.PID)}} })
	}
	return tasks
}

// readCgroups gives each holder the limit with the least room left, since that is the one it will meet.
func readCgroups(fs *proc.FS, holders []sample.ProcessID, before quotaReading, now time.Time) quotaReading {
	reading := make(quotaReading, len(holders))
	quotas := map[proc.RAMLimit]opt.Value[sample.Quota]{}
	for _, holder := range holders {
		own := holderQuota{limits: before[holder].limits, limitsAt: before[holder].limitsAt}
		if now.Sub(own.limitsAt) >= limitsPeriod {
			own.limits = fs.RAMLimits(holder.PID)
			own.limitsAt = now
		}
		for _, limit := range own.limits {
			if _, isRead := quotas[limit]; !isRead {
				quotas[limit] = limit.Read()
			}
			if quota, known := quotas[limit].Get(); known && quota.FreeBytes() <= own.quota.Or(quota).FreeBytes() {
				own.quota = opt.Of(quota)
			}
		}
		reading[holder] = own
	}
	return reading
}
