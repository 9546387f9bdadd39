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
	// quotaStaleAfter is the age at which a reading counts as unknown, unless looks are far apart.
	quotaStaleAfter = time.Minute
)

// quotaWatch follows the limit on each GPU holder's RAM, and its /dev/shm.
type quotaWatch struct {
	fs      *proc.FS
	reader  *slowReader[quotaKey, quotaReading]
	holders []sample.ProcessID // of the latest look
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

// schedule has the next readings made.
func (w *quotaWatch) schedule(s *sample.Sample, all map[int]*followed) {
	w.holders = nil
	for _, p := range s.Processes {
		if all[p.PID].holds {
			w.holders = append(w.holders, p.ProcessID)
		}
	}
	w.reader.schedule(s.Time, w.tasks(w.holders, s.Time))
}

// fillIn gives a Sample the latest readings.
func (w *quotaWatch) fillIn(s *sample.Sample) {
	w.reader.awaitFirst(firstLimitsTimeout)
	cgroups := w.reader.recent(allCgroups, quotaStaleAfter)
	for _, holder := range w.holders {
		if quota, known := cgroups[holder].quota.Get(); known {
			s.Cgroups = s.Cgroups.With(holder.PID, quota)
		}
		if quota, known := w.reader.recent(quotaKey(holder), quotaStaleAfter)[holder].quota.Get(); known {
			s.SharedMemory = s.SharedMemory.With(holder.PID, quota)
		}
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
