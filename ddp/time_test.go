package ddp_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// newGPULog is a scene whose Samples are those of a per-GPU log, under a tracker that keeps everything.
func newGPULog(t *testing.T, gpus int, card sim.Card) *scene {
	s := newSceneOf(t, gpus, card)
	s.origin = sample.FromGPULog
	s.tracker = ddp.NewHistoryTracker()
	s.UnlistedMiB = map[int]int{}
	s.fill(9000)
	return s
}

func (s *scene) fill(mib int) {
	for gpu := range s.GPUs {
		s.UnlistedMiB[gpu] = mib
	}
}

func (s *scene) load(utilPercent, watts int) {
	for gpu := range s.GPUs {
		s.Work(gpu, utilPercent, watts)
	}
}

func (s *scene) wait(span, every time.Duration) { s.play(span, every, func(time.Duration) {}) }

func TestSparseSamplesMakeAStallOnlyWithTenInARow(t *testing.T) {
	const every = 30 * time.Minute
	s := newGPULog(t, 1, sim.H100())
	for range 3 {
		s.load(90, 600)
		s.wait(2*every, every)
		s.load(0, 70)
		s.wait(9*every, every)
	}
	s.neverRaised()
	s.wait(every, every)
	equal(t, "findings", describeFindings(s.tracker.State().Findings), "stall! rank 0 GPU 0")
}

func TestLikelyOOMNeedsARiseThatWasSeen(t *testing.T) {
	for every, want := range map[time.Duration]state.Cause{
		time.Minute: state.LikelyOOM, 5 * time.Minute: state.UnknownCause, 6 * time.Hour: state.UnknownCause,
	} {
		s := newGPULog(t, 1, sim.H100())
		for _, mib := range []int{60000, 60000, 60000, 80900, 0} {
			s.fill(mib)
			s.wait(every, every)
		}
		equal(t, "cause with samples every "+every.String(), s.tracker.State().Jobs[0].End.Cause, want)
		if want == state.LikelyOOM {
			equal(t, "severity of a guess", s.tracker.State().Findings[0].Severity, state.Warning)
		}
	}
}

func TestALeakWatchedNowAndThenHasItsTrueRate(t *testing.T) {
	for _, c := range []struct{ watched, period time.Duration }{
		{5 * time.Minute, 2 * time.Hour}, {20 * time.Minute, time.Hour}, {30 * time.Second, 10 * time.Minute}, {time.Hour, 8 * time.Hour},
	} {
		s, job := warmed(t)
		began := s.Now
		for s.Now.Sub(began) < 20*time.Hour {
			s.Now = s.Now.Add(c.period - c.watched)
			s.play(c.watched, 5*time.Second, func(time.Duration) {
				s.Hold(job.Ranks[1], 1, 20000+int(1000*s.Now.Sub(began).Hours()))
			})
		}
		st := s.tracker.State()
		at := slices.IndexFunc(st.Findings, func(f state.Finding) bool { return f.Kind == "creep" })
		if at < 0 {
			t.Fatalf("%v: no creep in %s", c, describeFindings(st.Findings))
		}
		wantHours := float64(st.Jobs[0].Ranks[1].FreeBytes.Or(0)/sample.MiB) / 1000
		if hours := st.Findings[at].FullAt.Sub(st.Time).Hours(); math.Abs(hours-wantHours) > wantHours/20 {
			t.Errorf("%v: full in %.1f h, want %.1f: %s", c, hours, wantHours, st.Findings[at].Summary)
		}
		contains(t, st.Findings[at].Summary, "steadily")
	}
}

func TestRunsOfSeveralDaysAreNotOneLeak(t *testing.T) {
	s := newGPULog(t, 2, sim.H100())
	for run := range 5 {
		s.fill(8000 + 3000*run)
		s.wait(30*time.Minute, 5*time.Second)
		s.Now = s.Now.Add(day)
	}
	s.neverRaised()
	equal(t, "jobs", len(s.tracker.State().Jobs), 5)
}

func TestTheTailOfAnExitIsNoJob(t *testing.T) {
	s := newGPULog(t, 4, sim.H100())
	s.fill(41000)
	s.pass(10 * time.Minute)
	s.UnlistedMiB[0] = 423
	s.pass(3 * time.Second)
	s.fill(17)
	equal(t, "jobs", len(s.pass(time.Minute).Jobs), 1)
	s.fill(900)
	equal(t, "jobs once another has begun", len(s.look().Jobs), 2)
}

func TestEachStallIsKept(t *testing.T) {
	s := newGPULog(t, 1, sim.H100())
	for _, minutes := range []time.Duration{106, 19} {
		s.load(100, 600)
		s.wait(2*time.Minute, 5*time.Second)
		s.load(0, 70)
		s.wait(minutes*time.Minute, 5*time.Second)
	}
	st := s.tracker.State()
	contains(t, st.Cleared[0].Summary, "1.8 h")
	contains(t, st.Findings[0].Summary, "19 min")
	if advice := strings.Join(st.Findings[0].Advice, " "); strings.Contains(advice, "--pid") {
		t.Errorf("a log has no pid to give: %s", advice)
	}
}

func TestAHangIsJudgedByTheCardsOwnPower(t *testing.T) {
	for _, c := range []struct {
		name                        string
		capWatts, working, nowWatts int
		want                        string
	}{
		{"a T4 hangs", 70, 68, 30, "stall! ranks 0-1 GPUs 0-1"},
		{"a T4 works lightly", 70, 68, 45, ""},
		{"an H100 hangs", 700, 600, 120, "stall! ranks 0-1 GPUs 0-1"},
		{"an H100 was never far above that", 700, 280, 220, ""},
	} {
		card := sim.H100()
		card.CapWatts = c.capWatts
		s := newGPULog(t, 2, card)
		s.load(99, c.working)
		s.wait(30*time.Minute, 5*time.Second)
		s.load(100, c.nowWatts)
		s.wait(10*time.Minute, 5*time.Second)
		equal(t, c.name, describeFindings(s.tracker.State().Findings), c.want)
	}
}

func TestFindingsEndWhenTheRankLetsGo(t *testing.T) {
	s, job := warmed(t)
	s.Hold(job.Ranks[2], 2, 40000)
	s.play(time.Hour, 5*time.Second, func(elapsed time.Duration) { s.Hold(job.Ranks[1], 1, 20000+800*int(elapsed.Minutes())) })
	contains(t, describeFindings(s.tracker.State().Findings), "creep!! rank 1")
	contains(t, describeFindings(s.tracker.State().Findings), "jump! rank 2")
	for gpu := range s.GPUs {
		s.GPUs[gpu].Rows = nil
	}
	s.expect(2*time.Minute, "")
	s.wait(6*time.Hour, time.Minute)
	s.Crash(logged(oomLog), job.All()...)
	if summary := s.look().Findings[0].Summary; strings.Contains(summary, "after") {
		t.Errorf("the death is blamed on what ended long before: %s", summary)
	}
}

func TestADeathIsNotBlamedOnAJumpThatWasUndone(t *testing.T) {
	for undone, want := range map[bool]bool{true: false, false: true} {
		s, job := warmed(t)
		s.Hold(job.Ranks[1], 1, 40000)
		s.pass(5 * time.Minute)
		if undone {
			s.Hold(job.Ranks[1], 1, 20000)
		}
		s.wait(6*time.Hour, 10*time.Second)
		s.Crash(logged(oomLog), job.All()...)
		equal(t, "blamed", strings.Contains(s.look().Findings[0].Summary, "after a jump"), want)
	}
}

func TestALeadUpBelongsToItsAttemptAndOutlastsATeardown(t *testing.T) {
	s, job := warmed(t)
	s.Hold(job.Ranks[1], 1, 80000)
	s.pass(2 * time.Minute)
	s.Hold(job.Ranks[1], 1, 3000)
	s.pass(15 * time.Second)
	s.Crash(logged(oomLog), job.Ranks...)
	contains(t, s.look().Findings[0].Summary, "after a jump")
	job.Ranks = s.StartRanks(job.Launcher, sim.Launch{Ranks: 4}, 1)
	s.Hold(job.Ranks[0], 0, 9000)
	s.pass(5 * time.Second)
	s.Crash(logged("[rank1]: FileNotFoundError: last.ckpt\n"), job.All()...)
	if summary := s.look().Findings[0].Summary; strings.Contains(summary, "jump") {
		t.Errorf("the second death has the first one's lead-up: %s", summary)
	}
}

func TestAnExtraGPUDoesNotMakeARankHeavy(t *testing.T) {
	for _, ranks := range []int{2, 3, 7} {
		s := newScene(t, 8)
		job := s.torchrun(ranks, 31000)
		s.Hold(job.Ranks[0], 7, 58000)
		s.expect(time.Minute, "")
		s.Hold(job.Ranks[0], 0, 41000)
		s.expect(time.Minute, "skew! rank 0 GPU 0 10000")
	}
}

func TestAnEventFromWarmUpFollowsItsFinding(t *testing.T) {
	s := newScene(t, 4)
	job := s.torchrun(4, 2000)
	s.look()
	lastEvent := func(st *state.State) string { return st.Events[len(st.Events)-1].Text }
	s.Hold(job.Ranks[2], 2, 4000)
	early := s.pass(time.Minute)
	s.Hold(job.Ranks[2], 2, 30000)
	later := s.pass(time.Minute)
	equal(t, "event", lastEvent(later), later.Findings[0].Summary)
	equal(t, "event in the earlier State", lastEvent(early), early.Findings[0].Summary)
	s.place(30000, job.Ranks...)
	contains(t, lastEvent(s.pass(time.Minute)), "That passed in warm-up.")
}

func TestALightJobIsNoHang(t *testing.T) {
	for name, c := range map[string]struct{ gpus, leastPercent, mostPercent int }{
		"never fully busy": {2, 90, 97}, "fully busy at times": {2, 96, 100}, "with no peer to wait for": {1, 100, 100},
	} {
		t.Run(name, func(t *testing.T) {
			s := newGPULog(t, c.gpus, sim.H100())
			dice := newDice(1)
			s.play(30*time.Minute, 5*time.Second, func(time.Duration) { s.load(dice.between(c.leastPercent, c.mostPercent), 190) })
			s.neverRaised()
		})
	}
}

func TestAnIdleRankShowsWhatItsPeersDrawAtRest(t *testing.T) {
	for _, worksFor := range []time.Duration{0, 20 * time.Minute} {
		l4 := sim.H100()
		l4.CapWatts = 72
		s := newGPULog(t, 2, l4)
		s.load(99, 71)
		s.wait(worksFor, 5*time.Second)
		s.Work(0, 0, 30)
		s.Work(1, 100, 40)
		s.wait(15*time.Minute, 5*time.Second)
		equal(t, "findings", describeFindings(s.tracker.State().Findings), "stall! rank 0 GPU 0")
	}
}

func TestALeakSpansTheGapsOfALog(t *testing.T) {
	s := newGPULog(t, 2, sim.H100())
	began := s.Now
	for range 10 {
		s.Now = s.Now.Add(115 * time.Minute)
		s.play(5*time.Minute, 5*time.Second, func(time.Duration) { s.UnlistedMiB[1] = 9000 + int(1000*s.Now.Sub(began).Hours()) })
	}
	st := s.tracker.State()
	equal(t, "jobs", len(st.Jobs), 1)
	contains(t, describeFindings(st.Findings), "creep! rank 1")
}

func TestALogWithIrregularIntervalsHasOneJob(t *testing.T) {
	s := newGPULog(t, 1, sim.H100())
	for range 10 {
		for _, minutes := range []time.Duration{30, 1, 60, 5, 120, 10} {
			s.wait(minutes*time.Minute, minutes*time.Minute)
		}
	}
	equal(t, "jobs", len(s.tracker.State().Jobs), 1)
}

func TestARankWhosePeersFellHasNotSteppedUp(t *testing.T) {
	s, job := warmed(t)
	for gpu := 1; gpu < len(job.Ranks); gpu++ {
		s.Hold(job.Ranks[gpu], gpu, 10000)
	}
	if summary := s.expect(time.Minute, "skew! rank 0 GPU 0 10000").Findings[0].Summary; strings.Contains(summary, "stepped up") {
		t.Errorf("it holds what it always did: %s", summary)
	}
}
