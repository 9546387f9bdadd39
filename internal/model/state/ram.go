package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// The free shares below which RAM and /dev/shm are nearly full. Thinned history must respect them too.
const (
	RAMFreeShare = 0.05
	ShmFreeShare = 0.1
)

// RAM is the limit that a rank would be killed at, and what counts against it.
type RAM struct {
	sample.Quota
	// OfCgroup is false where the limit is the host's size.
	OfCgroup bool
}

// IsNearLimit is false where the limit is unknown.
func (m RAM) IsNearLimit() bool { return m.HasLessFree(RAMFreeShare) }

// RAMAtDeath is what was seen of a job's RAM near its limit, just before it was killed.
type RAMAtDeath struct {
	RAM
	// It rose by GrownBytes in the time GrownOver.
	GrownBytes int64
	GrownOver  time.Duration
}

// HostRAM is the zero Quota where a host's RAM is unknown.
func HostRAM(load sample.Load) sample.Quota {
	if !load.RAMUsedBytes.Known() {
		return sample.Quota{}
	}
	return sample.Quota{UsedBytes: load.RAMUsedBytes.Or(0), LimitBytes: load.RAMTotalBytes.Or(0)}
}

// RAM is zero where it is unknown.
func (r *Rank) RAM() RAM {
	return RAM{sample.Quota{UsedBytes: r.RAMUsedBytes.Or(0), LimitBytes: r.RAMLimitBytes.Or(0)}, r.RAMIsOfCgroup}
}

// Shm is the rank's /dev/shm. It is zero where that is unknown.
func (r *Rank) Shm() sample.Quota {
	return sample.Quota{UsedBytes: r.ShmUsedBytes.Or(0), LimitBytes: r.ShmSizeBytes.Or(0)}
}

// NearestRAMLimit returns the present rank with the least RAM left, or nil if none has a known limit.
func (j *Job) NearestRAMLimit() *Rank {
	var nearest *Rank
	for r := range j.PresentRanks {
		if r.RAMLimitBytes.Known() && (nearest == nil || r.RAM().FreeBytes() < nearest.RAM().FreeBytes()) {
			nearest = r
		}
	}
	return nearest
}

// IsMostlyOwn reports whether the job's processes on a rank's host may hold half or more of what counts against
// that rank's limit. In a cgroup its /dev/shm is taken to be the job's, since files there are in no process's figure.
func (j *Job) IsMostlyOwn(r *Rank) bool {
	var held int64
	if r.RAMIsOfCgroup {
		held = r.Shm().UsedBytes
	}
	for peer := range j.PresentRanks {
		if peer.Host == r.Host {
			held += peer.HostRAMBytes.Or(peer.FamilyRSSBytes)
		}
	}
	return held >= r.RAMUsedBytes.Or(0)/2
}
