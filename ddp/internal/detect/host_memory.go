package detect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// hostMemory finds a job whose RAM creeps towards its limit or is near it, and a /dev/shm that is nearly full.
type hostMemory struct {
	hosts map[string]*hostRAM
	// near and shm hold, by rank's serial, what was last seen nearly full.
	near, shm latch[int, fullRank]
	// pastFirstEpoch is true once the job has been seen to begin a second one.
	pastFirstEpoch bool
}

type hostRAM struct {
	// ranks is this look's, and is emptied after it.
	ranks  []*state.Rank
	trends *ramTrends
	// creep changes only when a minute closes. It is nil while there is none.
	creep *state.Finding
	// levelled is a creep that has ended, which stands until levelledUntil.
	levelled      *state.Finding
	levelledUntil time.Duration
}

// fullRank is a rank whose RAM or /dev/shm is nearly full.
type fullRank struct {
	place state.Place
	ram   state.RAM
	shm   sample.Quota
	// byOthers is true where the job holds only a small part of a full host.
	byOthers bool
}

func newHostMemory() Detector[state.Job] { return &hostMemory{hosts: map[string]*hostRAM{}} }

func (d *hostMemory) Detect(j *state.Job, look *Look) []state.Finding {
	for r := range j.PresentRanks {
		if ram := r.RAM(); ram.IsNearLimit() {
			d.near.see(look.Moment, r.Serial, fullRank{place: j.PlaceOf(r), ram: ram, byOthers: !ram.OfCgroup && !j.IsMostlyOwn(r)})
		}
		if shm := r.Shm(); shm.HasLessFree(state.ShmFreeShare) {
			d.shm.see(look.Moment, r.Serial, fullRank{place: j.PlaceOf(r), shm: shm})
		}
	}
	var found []state.Finding
	ofRAM := d.followCreep(j, look)
	if near := d.near.settle(look.Moment, threshold.RAMSettles); len(near) > 0 {
		ofRAM = withNearLimit(ofRAM, j, near, look)
	}
	if ofRAM != nil {
		found = append(found, *ofRAM)
	}
	if full := d.shm.settle(look.Moment, threshold.RAMSettles); len(full) > 0 {
		found = append(found, fullShm(j, full, look))
	}
	return found
}

// followCreep returns the most pressing host's creep, with the ranks of all that are as bad, or nil.
func (d *hostMemory) followCreep(j *state.Job, look *Look) *state.Finding {
	if !j.PastWarmUp(look.Watched) {
		return nil
	}
	if !d.pastFirstEpoch && len(j.Epochs) > 1 {
		d.pastFirstEpoch = true
		d.forgetFirstEpoch(j)
	}
	for r := range j.PresentRanks {
		if !r.RAMLimitBytes.Known() {
			continue
		}
		if d.hosts[r.Host] == nil {
			d.hosts[r.Host] = &hostRAM{}
		}
		d.hosts[r.Host].ranks = append(d.hosts[r.Host].ranks, r)
	}
	var creeps []*state.Finding
	for _, h := range d.hosts {
		if f := h.follow(j, look); f != nil {
			creeps = append(creeps, f)
		}
		clear(h.ranks)
		h.ranks = h.ranks[:0]
	}
	if len(creeps) == 0 {
		return nil
	}
	slices.SortFunc(creeps, mostPressingFirst)
	worst := *creeps[0]
	for _, other := range creeps[1:] {
		if other.Severity >= min(worst.Severity, state.Warning) {
			worst.Where = slices.SortedFunc(slices.Values(slices.Concat(worst.Where, other.Where)), byRank)
		}
	}
	return &worst
}

func mostPressingFirst(a, b *state.Finding) int {
	soonerFirst := a.FullAt.Compare(b.FullAt)
	if a.FullAt.IsZero() != b.FullAt.IsZero() {
		soonerFirst = -soonerFirst
	}
	return cmp.Or(cmp.Compare(b.Severity, a.Severity), soonerFirst, byRank(a.Where[0], b.Where[0]))
}

func (h *hostRAM) follow(j *state.Job, look *Look) *state.Finding {
	if len(h.ranks) == 0 {
		return nil
	}
	tightest := slices.MinFunc(h.ranks, func(a, b *state.Rank) int { return cmp.Compare(a.RAM().FreeBytes(), b.RAM().FreeBytes()) })
	if h.trends == nil {
		h.trends = newRAMTrends(look.Moment, tightest.RAM())
	}
	if h.trends.add(look.Moment, h.ranks, tightest.RAM()) {
		h.judge(j, tightest, look)
	}
	if h.creep == nil && look.Elapsed < h.levelledUntil {
		return h.levelled
	}
	return h.creep
}

func (h *hostRAM) judge(j *state.Job, tightest *state.Rank, look *Look) {
	h.creep = nil
	t := h.trends.creeping(look.Elapsed)
	if t == nil {
		return
	}
	c := ramCreep{trend: t, ram: tightest.RAM(), own: calendarOf(j, look.Now), left: t.timeLeft(look.Moment)}
	c.grower, c.where = h.trends.growers(j, h.ranks, t.grownBytes())
	if c.grower == unknownGrower {
		c.seesWorkers = !slices.ContainsFunc(h.ranks, func(r *state.Rank) bool { return !r.HostRAMBytes.Known() })
		c.byOthers = !j.IsMostlyOwn(tightest)
		for _, r := range h.ranks {
			place := j.PlaceOf(r)
			place.Bytes = opt.Of(t.grownBytes() / int64(len(h.ranks)))
			c.where = append(c.where, place)
		}
	}
	c.excused = c.mayBeCache(j, look.Moment)
	h.creep = c.finding(j, look)
	if t.course == levelled { // or one more grain, hours later, would bring back the old rate
		h.levelled = h.creep
		h.levelledUntil = look.Elapsed + threshold.CreepForgottenAfter
		h.creep = nil
		h.trends = nil
	}
}

// forgetFirstEpoch starts afresh where nothing warns, since what the first epoch cached is no part of a leak.
func (d *hostMemory) forgetFirstEpoch(j *state.Job) {
	first := j.Epochs[0]
	isFirstOfRun := first.Number <= 1 || first.Started.Sub(j.Started) < threshold.WarmUp // a resumed run counts on
	maps.DeleteFunc(d.hosts, func(_ string, h *hostRAM) bool {
		return isFirstOfRun && (h.creep == nil || h.creep.Severity == state.Info)
	})
}

// mayBeCache is true of a rise within one epoch, if the RAM lasts until that ends. Datasets are often kept as they
// are first read, and what workers gather is freed when they are replaced.
func (c ramCreep) mayBeCache(j *state.Job, at state.Moment) bool {
	own, left := c.own, c.left
	epochAt := func(elapsed time.Duration) int { return j.EpochIndexAt(at.Now.Add(elapsed - at.Elapsed)) }
	began := epochAt(c.firstHigh)
	if !own.Epoch.Known() || !left.Known() || began < 0 || epochAt(c.lastHigh-floorLag) > began {
		return false
	}
	if began < len(j.Epochs)-1 {
		return true
	}
	if !own.countsSteps() || !own.Steps.Known() || own.StepsAreOfRun {
		return left.Or(0) >= threshold.CreepCriticalWithin
	}
	return left.Or(0).Seconds() > float64(own.Steps.Or(0)-own.Step.Or(0))*own.UsualSecondsPerStep.Or(0)
}

// withNearLimit adds to a creep that still grows, which says more, and takes the place of any other.
func withNearLimit(creep *state.Finding, j *state.Job, near []fullRank, look *Look) *state.Finding {
	if own := list.Filter(near, func(r fullRank) bool { return !r.byOthers }); len(own) > 0 {
		near = own
	}
	worst := slices.MinFunc(near, func(a, b fullRank) int { return cmp.Compare(a.ram.FreeBytes(), b.ram.FreeBytes()) })
	severity := state.Warning
	if worst.byOthers {
		severity = state.Info
	}
	if creep != nil && !creep.FullAt.IsZero() && creep.Severity >= severity {
		return creep
	}
	left := humanize.Size(worst.ram.FreeBytes())
	f := &state.Finding{
		Key: ramKey, Severity: severity, Where: placesOf(near, "RAM nearly full, "+left+" left"),
		Summary: fmt.Sprintf("%s has only %s of RAM left%s: it is at %s.", jobName(j), left, look.onHost(worst.place), humanize.RAM(worst.ram)),
		Advice:  []string{adviceFewerWorkers, moreRAMAdvice(j, worst.ram)},
	}
	if worst.byOthers {
		f.Advice = []string{"Most of that is not this job's. When it runs out, the kernel most often kills the largest process."}
	}
	return f
}

func fullShm(j *state.Job, full []fullRank, look *Look) state.Finding {
	const (
		container = "In a container, give it more: docker run --shm-size=16g or --ipc=host. " +
			"In Kubernetes, mount an emptyDir with medium: Memory on /dev/shm."
		leftovers = "Look there for files that dead jobs have left (torch_*, nccl-*), and for data that was copied there."
		// A host's own is half its RAM, so one this small is a container's.
		smallBytes = 4 * sample.GiB
	)
	worst := slices.MinFunc(full, func(a, b fullRank) int { return cmp.Compare(a.shm.FreeBytes(), b.shm.FreeBytes()) })
	advice := []string{leftovers, adviceFewerWorkers, container}
	if j.Container != "" || worst.shm.LimitBytes < smallBytes {
		advice = []string{container, adviceFewerWorkers, leftovers}
	}
	return state.Finding{
		Key: "shm", Severity: state.Warning, Where: placesOf(full, "SHM nearly full"), Advice: advice,
		Summary: fmt.Sprintf("%s has a nearly full /dev/shm%s, at %s: loader workers and NCCL hang or die when it runs out.",
			jobName(j), look.onHost(worst.place), humanize.Quota(worst.shm)),
	}
}

func placesOf(ranks []fullRank, note string) []state.Place {
	where := list.Map(ranks, func(r fullRank) state.Place {
		r.place.Note = note
		return r.place
	})
	slices.SortStableFunc(where, byRank)
	return where
}

// Upholds a creep whose RAM has not been given back. One look sees for itself what is nearly full.
func (*hostMemory) Upholds(f *prior.Finding, j *state.Job) Support {
	grown, isCreep := f.Bytes().Get()
	return Prevails.when(isCreep && everyRank(f, j, func(r *state.Rank, _ state.Place, beforeBytes int64) bool {
		return r.RAMUsedBytes.Or(0) >= beforeBytes-grown/2
	}))
}
