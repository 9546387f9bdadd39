package track

import (
	"cmp"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// nearLimit is the last time that a rank was seen near the limit on its RAM.
type nearLimit struct {
	state.RAM
	at time.Time
}

// measureRAMLimit takes its cgroup's limit, unless the host would run out first.
func (r *rank) measureRAMLimit(f family) {
	s := &r.host.last
	ram := state.RAM{Quota: state.HostRAM(s.Load)}
	if quota, limited := s.Cgroups.Of(r.Program.PID); limited {
		cgroup := state.RAM{Quota: quota, OfCgroup: true}
		hostIsTighter := ram.LimitBytes > 0 && (ram.IsNearLimit() || ram.LimitBytes <= cgroup.LimitBytes)
		if cgroup.IsNearLimit() || !hostIsTighter {
			ram = cgroup
		}
	}
	r.RAMUsedBytes = opt.If(ram.UsedBytes, ram.LimitBytes > 0)
	r.RAMLimitBytes = opt.If(ram.LimitBytes, ram.LimitBytes > 0)
	r.RAMIsOfCgroup = ram.OfCgroup
	shm, known := s.SharedMemory.Of(r.Program.PID)
	r.ShmUsedBytes = opt.If(shm.UsedBytes, known)
	r.ShmSizeBytes = opt.If(shm.LimitBytes, known)

	r.RSSBytes = f.own.Usage.RSSBytes
	r.FamilyRSSBytes = r.RSSBytes
	for _, worker := range f.workers {
		r.FamilyRSSBytes += worker.latest.Usage.RSSBytes
	}
}

// noteNearLimit passes over a host that others have filled, since the kernel kills the largest.
func (j *job) noteNearLimit(now time.Time) {
	for _, r := range j.present {
		if ram := r.RAM(); ram.IsNearLimit() && (ram.OfCgroup || j.IsMostlyOwn(&r.Rank)) {
			r.nearLimit = opt.Of(nearLimit{ram, now})
		}
	}
}

// weighRAM takes a SIGKILL just after the job was near its limit for the kernel's.
func (j *job) weighRAM(verdict state.Verdict, suspects []*rank) state.Verdict {
	isKill := verdict.Cause == state.Signalled && verdict.Signal == "SIGKILL"
	if !isKill && verdict.Cause != state.HostOOM {
		return verdict
	}
	if killed := j.rankNumbered(verdict.Rank.Or(-1)); killed != nil {
		suspects = []*rank{killed}
	}
	for _, r := range suspects {
		near, ever := r.nearLimit.Get()
		if !ever || r.lastHeld.Sub(near.at) > threshold.RAMKillWithin || r.longestLateInterval > threshold.RAMKillWithin {
			continue
		}
		verdict.RAM = opt.Of(r.ramAtDeath(near))
		if isKill {
			verdict.Cause = state.HostOOM
			verdict.Likely = true
			verdict.Evidence = cmp.Or(verdict.Evidence, "SIGKILL, with RAM at "+humanize.RAM(near.RAM))
		}
		break
	}
	return verdict
}

func (r *rank) ramAtDeath(near nearLimit) state.RAMAtDeath {
	history := r.History.Of(figure.RankRAMUsed)
	from := near.at.Add(-threshold.RAMLeadUp)
	if first, _ := history.Start(); first.After(from) {
		from = first
	}
	then := history.At(from)
	if !then.Known {
		return state.RAMAtDeath{RAM: near.RAM}
	}
	return state.RAMAtDeath{RAM: near.RAM, GrownBytes: near.UsedBytes - then.High, GrownOver: near.at.Sub(from)}
}
