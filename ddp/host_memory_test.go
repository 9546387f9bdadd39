package ddp_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const (
	hostMiB      = 512 << 10
	ramLimitMiB  = 128 << 10
	baseRAMMiB   = 16 << 10
	stepsInEpoch = 1000
)

// ramStory is a job of two ranks with two workers each. Its curves are MiB for the whole job, and may be nil.
type ramStory struct {
	// ranks grow in rank 1 alone. mapped is page cache that the workers map. inCgroup is others' in its cgroup.
	ranks, workers, mapped, others, inCgroup, shm curve
	// limitMiB is 0 without a cgroup, and epochSeconds is 0 for a job that prints nothing.
	limitMiB, shmMiB, epochSeconds int
}

type ramScene struct {
	*scene
	ramStory
	job     sim.Job
	loaders []int
}

func newRAMScene(t *testing.T, story ramStory) *ramScene {
	s := &ramScene{scene: newScene(t, 2), ramStory: story}
	s.tracker = ddp.NewHistoryTracker()
	s.job = s.torchrun(2, 9000)
	s.loaders = slices.Concat(s.Loaders(s.job.Ranks[0], 2), s.Loaders(s.job.Ranks[1], 2))
	return s
}

func (s *ramScene) follow(span time.Duration) *state.State {
	s.play(span, 10*time.Second, func(time.Duration) {
		second := int(s.Now.Sub(start).Seconds())
		bytes := func(c curve) int64 {
			if c == nil {
				return 0
			}
			return int64(c(second)) * sample.MiB
		}
		reside := func(pid int, bytes int64) {
			s.Process(pid).Usage = sample.Usage{RSSBytes: bytes, OwnBytes: opt.Of(bytes)}
		}
		const base = baseRAMMiB * sample.MiB
		reside(s.job.Ranks[0], base/4)
		reside(s.job.Ranks[1], base/4+bytes(s.ranks))
		for _, pid := range s.loaders {
			reside(pid, base/8+(bytes(s.workers)+bytes(s.mapped))/4)
		}
		used := base + bytes(s.ranks) + bytes(s.workers) + bytes(s.shm) + bytes(s.inCgroup)
		s.Load = sample.Load{RAMUsedBytes: opt.Of(used + bytes(s.others)), RAMTotalBytes: opt.Of(hostMiB * sample.MiB)}
		if s.limitMiB > 0 {
			s.Cgroups = sample.Pools{{Quota: sample.Quota{UsedBytes: used, LimitBytes: int64(s.limitMiB) * sample.MiB}, PIDs: s.job.Ranks}}
		}
		if s.shmMiB > 0 {
			s.SharedMemory = sample.Pools{{Quota: sample.Quota{UsedBytes: bytes(s.shm), LimitBytes: int64(s.shmMiB) * sample.MiB}, PIDs: s.job.Ranks}}
		}
		if each := s.epochSeconds; each > 0 {
			s.Print(s.job.All(), opt.Of(sample.Progress{
				Epoch: opt.Of(1 + second/each), Step: opt.Of(1 + second%each*stepsInEpoch/each), Steps: opt.Of(stepsInEpoch),
				SecondsPerStep: opt.Of(float64(each) / stepsInEpoch),
			}))
		}
	})
	return s.tracker.State()
}

func steady(mib int) curve { return func(int) int { return mib } }

func rising(mib, seconds int) curve {
	return func(t int) int { return mib * min(t, seconds) / seconds }
}

// batches is what comes and goes with the loader's queue, and the few MiB that any process gains.
func (d dice) batches(under curve) curve {
	return func(t int) int { return under(t) + d.IntN(600) + t/60 }
}

func TestNoWarningOfSoundRAM(t *testing.T) {
	for name, story := range map[string]func(d dice, limitMiB int) ramStory{
		"a dataset cached in the first epoch": func(d dice, limitMiB int) ramStory {
			epoch := d.between(900, 7200)
			return ramStory{workers: d.batches(rising(limitMiB*d.between(20, 70)/100, epoch)), epochSeconds: epoch}
		},
		"workers that are replaced each epoch": func(d dice, limitMiB int) ramStory {
			epoch, mib := d.between(300, 3000), limitMiB*d.between(10, 60)/100
			return ramStory{workers: d.batches(func(t int) int { return mib * (t % epoch) / epoch }), epochSeconds: epoch}
		},
		"page cache that fills the limit": func(d dice, limitMiB int) ramStory {
			return ramStory{workers: d.batches(steady(0)), mapped: rising(limitMiB-baseRAMMiB, d.between(1800, 14000))}
		},
		"a large /dev/shm in ordinary use": func(d dice, _ int) ramStory {
			return ramStory{shm: d.batches(periodic(d.between(8000, 40000), 600, 400)), shmMiB: 64 << 10}
		},
		"others fill the host": func(d dice, _ int) ramStory {
			return ramStory{workers: d.batches(steady(0)), others: rising(hostMiB*97/100-baseRAMMiB, d.between(1800, 14000))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 16 {
				d := newDice(seed)
				limitMiB := []int{ramLimitMiB, hostMiB}[seed%2]
				sound := story(d, limitMiB)
				sound.limitMiB = limitMiB % hostMiB
				st := newRAMScene(t, sound).follow(5 * time.Hour)
				if at := slices.IndexFunc(st.Events, func(e state.Event) bool { return e.Severity > state.Info }); at >= 0 {
					t.Errorf("seed %d, after %v: %s", seed, st.Events[at].At.Sub(start), st.Events[at].Text)
				}
			}
		})
	}
}

func TestRAMLeaksAreFoundForecastAndPlaced(t *testing.T) {
	for seed := range 32 {
		d := newDice(seed)
		limitMiB := []int{ramLimitMiB, hostMiB}[seed%2]
		fullAfter := d.between(2*3600, 12*3600)
		watched := fullAfter * d.between(45, 80) / 100
		leak := d.batches(rising(limitMiB-baseRAMMiB, fullAfter))
		story := ramStory{workers: leak, limitMiB: limitMiB % hostMiB, epochSeconds: seed / 4 % 2 * d.between(200, 900)}
		says := "in the loader workers of ranks 0-1:"
		if seed/2%2 == 1 {
			story.ranks, story.workers = leak, nil
			says = "in rank 1:"
		}
		found := warnings(newRAMScene(t, story).follow(time.Duration(watched) * time.Second).Findings)
		if len(found) != 1 || found[0].Kind != "host_memory" {
			t.Errorf("seed %d: %s", seed, describeFindings(found))
			continue
		}
		contains(t, found[0].Summary, says)
		if story.epochSeconds > 0 {
			contains(t, found[0].Summary, "is reached near epoch")
		}
		if off := math.Abs(found[0].FullAt.Sub(start).Seconds()-float64(fullAfter)) / float64(fullAfter-watched); off > 0.1 {
			t.Errorf("seed %d: the forecast is off by %.0f%% of the time left", seed, 100*off)
		}
	}
}

func TestRAMThatCannotLastTheFirstEpochIsNoCache(t *testing.T) {
	st := newRAMScene(t, ramStory{workers: rising(ramLimitMiB, 4*3600), limitMiB: ramLimitMiB, epochSeconds: 10 * 3600}).follow(2 * time.Hour)
	equal(t, "warnings", len(warnings(st.Findings)), 1)
}

func TestACacheOfASilentJobIsExcusedOnceItIsFull(t *testing.T) {
	s := newRAMScene(t, ramStory{workers: newDice(1).batches(rising(ramLimitMiB/2, 3600)), limitMiB: ramLimitMiB})
	st := s.follow(100 * time.Minute)
	equal(t, "warnings", len(warnings(st.Findings)), 0)
	contains(t, st.Findings[0].Summary, "levelled off")
	equal(t, "findings hours later", describeFindings(s.follow(8*time.Hour).Findings), "")
}

func TestASilentJobsRiseWarnsOnlyIfItIsLargeAndNear(t *testing.T) {
	const roomMiB = ramLimitMiB - baseRAMMiB
	for name, c := range map[string]struct {
		fullAfter, watched time.Duration
		want               string
	}{
		"under a fifth of the room": {4 * time.Hour, 45 * time.Minute, "host_memory"},
		"many hours off":            {15 * time.Hour, 6 * time.Hour, "host_memory"},
		"a few hours off":           {15 * time.Hour, 8 * time.Hour, "host_memory!"},
	} {
		st := newRAMScene(t, ramStory{workers: rising(roomMiB, int(c.fullAfter.Seconds())), limitMiB: ramLimitMiB}).follow(c.watched)
		t.Run(name, func(t *testing.T) { contains(t, describeFindings(st.Findings), c.want+" ranks 0-1 GPUs 0-1") })
	}
}

func TestFilesThatPileUpInShmWarnHoweverSmallTheRanksAre(t *testing.T) {
	story := ramStory{shm: rising(ramLimitMiB-baseRAMMiB, 6*3600), shmMiB: hostMiB / 2, limitMiB: ramLimitMiB}
	st := newRAMScene(t, story).follow(4 * time.Hour)
	contains(t, describeFindings(st.Findings), "host_memory! ranks 0-1 GPUs 0-1")
	contains(t, st.Findings[0].Advice[0], "/dev/shm")
}

func TestANeighboursRiseInACgroupIsNotCalledTheJobs(t *testing.T) {
	story := ramStory{inCgroup: rising(ramLimitMiB-baseRAMMiB, 6*3600), limitMiB: ramLimitMiB}
	st := newRAMScene(t, story).follow(4 * time.Hour)
	contains(t, describeFindings(st.Findings), "host_memory ranks 0-1 GPUs 0-1")
	contains(t, st.Findings[0].Summary, "Job A is in a cgroup whose RAM grows")
}

func TestOneLookSeesWhatIsNearlyFull(t *testing.T) {
	for name, c := range map[string]struct {
		story      ramStory
		want, says string
	}{
		"cgroup":      {ramStory{workers: steady(108 << 10), limitMiB: ramLimitMiB}, "host_memory!", "124.0 of 128.0 GiB (its cgroup's limit)"},
		"host":        {ramStory{workers: steady(480 << 10)}, "host_memory!", "496.0 of 512.0 GiB (the whole host)"},
		"loose limit": {ramStory{workers: steady(480 << 10), limitMiB: 2 * hostMiB}, "host_memory!", "the whole host"},
		"by others":   {ramStory{others: steady(480 << 10)}, "host_memory", "the whole host"},
		"shm":         {ramStory{shm: steady(61), shmMiB: 64}, "host_memory!", "/dev/shm, at 61 of 64 MiB"},
	} {
		st := newRAMScene(t, c.story).follow(time.Second)
		equal(t, name, describeFindings(st.Findings), c.want+" ranks 0-1 GPUs 0-1")
		contains(t, st.Findings[0].Summary, c.says)
	}
}

func TestOneLookUpholdsARAMLeakUntilItIsGivenBack(t *testing.T) {
	for _, freed := range []bool{false, true} {
		s := newRAMScene(t, ramStory{workers: rising(ramLimitMiB, 4*3600), limitMiB: ramLimitMiB})
		s.follow(2 * time.Hour)
		want := s.handOver().Findings[0].Summary
		if freed {
			s.workers = nil
			want = ""
		}
		got := ""
		for _, f := range s.follow(time.Second).Findings {
			got += f.Summary
		}
		equal(t, "one look", got, want)
	}
}

func TestRAMExplainsASIGKILL(t *testing.T) {
	status := func(signal int) opt.Value[sample.ExitStatus] { return opt.Of(sample.ExitStatus{Signal: signal}) }
	leak := ramStory{workers: rising(ramLimitMiB-baseRAMMiB, 7200), limitMiB: ramLimitMiB}
	for name, c := range map[string]struct {
		story ramStory
		exit  sample.Exit
		want  state.Cause
		says  string
	}{
		"at its limit":    {leak, sample.Exit{Status: status(9)}, state.HostOOM, "A likely ran out of host memory at 00:00: its RAM was at 127.8 of 128.0 GiB"},
		"counted":         {leak, sample.Exit{Status: status(9), HostOOMKills: 1}, state.HostOOM, "A ran out of host memory at 00:00: its RAM was at"},
		"far from it":     {ramStory{limitMiB: ramLimitMiB}, sample.Exit{Status: status(9)}, state.Signalled, "SIGKILL"},
		"others' host":    {ramStory{others: steady(480 << 10)}, sample.Exit{Status: status(9)}, state.Signalled, "SIGKILL"},
		"another signal":  {leak, sample.Exit{Status: status(11)}, state.Signalled, "SIGSEGV"},
		"stopped":         {leak, sample.Exit{Status: status(9), Stopped: true}, state.Stopped, ""},
		"asked to finish": {leak, sample.Exit{Status: status(15)}, state.Stopped, ""},
	} {
		s := newRAMScene(t, c.story)
		s.follow(2 * time.Hour)
		s.Kill(s.loaders...)
		s.Crash(c.exit, s.job.All()...)
		st := s.look()
		equal(t, name, st.Jobs[0].End.Cause, c.want)
		if c.says != "" {
			contains(t, st.Findings[0].Summary, c.says)
		}
	}
}

// BenchmarkHostMemory times a look at 8 ranks with 8 workers each, past warm-up, with and without a known limit.
func BenchmarkHostMemory(b *testing.B) {
	for _, limited := range []bool{false, true} {
		b.Run(fmt.Sprint("limited=", limited), func(b *testing.B) {
			s := newScene(b, 8)
			job := s.torchrun(8, 9000)
			for _, pid := range job.Ranks {
				s.Loaders(pid, 8)
			}
			if limited {
				s.Cgroups = sample.Pools{{Quota: sample.Quota{UsedBytes: sample.GiB, LimitBytes: 64 * sample.GiB}, PIDs: job.Ranks}}
				s.SharedMemory = s.Cgroups
			}
			s.Now = s.Now.Add(time.Hour)
			look := s.Sample()
			for b.Loop() {
				look.Time = look.Time.Add(time.Second)
				s.tracker.Observe(look)
			}
		})
	}
}
