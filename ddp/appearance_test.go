package ddp_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// moment is where a rank is from some time on.
type moment struct {
	from  time.Duration
	stack *sample.Stack
}

// watchRank1 looks at the node and at rank 1's stack, at periods of their own. change is called once, at its time.
func watchRank1(s *scene, job sim.Job, looks, reads time.Duration, moments []moment, changeAt time.Duration, change func()) {
	const tick = 10 * time.Millisecond
	var taken []sample.StackRead
	for elapsed := time.Duration(0); elapsed < 30*time.Second; elapsed += tick {
		if elapsed == changeAt {
			change()
		}
		for len(moments) > 1 && moments[1].from <= elapsed {
			moments = moments[1:]
		}
		if elapsed%looks == 0 {
			look := s.Sample()
			look.Stacks, taken = taken, nil
			s.tracker.Observe(look)
		}
		if elapsed%reads == 0 {
			taken = append(taken, sample.StackRead{PID: job.Ranks[1], At: s.Now, Stack: moments[0].stack})
		}
		s.Now = s.Now.Add(tick)
	}
}

func strayOpenedAmid(t *testing.T, looks, reads time.Duration, moments []moment, at time.Duration) state.Finding {
	t.Helper()
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	watchRank1(s, job, looks, reads, moments, at, func() { s.Hold(job.Ranks[1], 0, 520) })
	return s.expect(0, "stray! rank 1 GPU 0 520").Findings[0]
}

func callIn(function, file string, outer *sample.Stack) *sample.Stack {
	return &sample.Stack{Frames: append([]sample.Frame{{File: torchFolder + file, Line: 1, Function: function}}, outer.Frames...)}
}

func TestTheSiteOfAStrayDecidesTheAdvice(t *testing.T) {
	const fast = 200 * time.Millisecond
	importing := stackAt("/w/monotonic_align/__init__.py:4", "<frozen importlib._bootstrap>:935", "train.py:9")
	for _, c := range []struct {
		stack        *sample.Stack
		says, advice string
	}{
		{importing, "Rank 1 opened GPU 0 at or near monotonic_align/__init__.py:4, while importing it.", "as it is imported"},
		{callIn("load", "serialization.py", stackAt("train.py:30")), "train.py:30, in torch.load", "map_location"},
		{callIn("barrier", "distributed/distributed_c10d.py", stackAt("train.py:31")), "train.py:31, in a barrier", "device_id"},
		{callIn("empty_cache", "cuda/memory.py", stackAt("train.py:32")), "train.py:32, in empty_cache", "empty_cache()"},
		{atLoader, "train.py:88, in the loader", "pinning thread"},
		{stackAt("train.py:33"), "at or near train.py:33.", "That line"},
	} {
		moments := []moment{{0, atAugment}, {10 * time.Second, c.stack}, {10700 * time.Millisecond, atSave}}
		f := strayOpenedAmid(t, fast, fast, moments, 10350*time.Millisecond)
		contains(t, f.Summary, c.says)
		contains(t, f.Advice[0], c.advice)
		equal(t, "it has a site", f.Where[0].Site.Known(), true)
		equal(t, "set_device is advised twice", strings.Count(strings.Join(f.Advice, " "), "set_device") > 1, false)
	}
}

func TestAStrayNeverGetsAWrongLine(t *testing.T) {
	opens, named := stackAt("train.py:33"), 0
	for seed := range 120 {
		d := newDice(seed)
		ticks := func(least, most int) time.Duration {
			return time.Duration(d.between(least, most)) * 10 * time.Millisecond
		}
		began, holds := ticks(1000, 1100), ticks(32, 150)
		moments := []moment{{0, atAugment}, {began, opens}, {began + holds, []*sample.Stack{atAugment, atSave}[seed%2]}}
		looks, reads := 200*time.Millisecond, 200*time.Millisecond
		if seed%3 == 0 {
			looks, reads = time.Second, 510*time.Millisecond
		}
		f := strayOpenedAmid(t, looks, reads, moments, began+ticks(1, int(holds/(10*time.Millisecond))-1))
		if site, known := f.Where[0].Site.Get(); known {
			equal(t, "site", site.Frame, opens.Frames[0])
			named++
		}
		if strings.Contains(f.Summary, "at or near") {
			contains(t, f.Summary, "train.py:33")
		}
	}
	if named < 40 {
		t.Errorf("only %d got their line", named)
	}
}

func TestAJumpHasTheLineOfWhatBeganThen(t *testing.T) {
	s, job := warmed(t)
	validating := func(line string) *sample.Stack {
		stack := stackAt(line, "train.py:140")
		stack.Frames[0].Function = "validate"
		return stack
	}
	moments := []moment{{0, atItem}, {10 * time.Second, validating("evaluate.py:20")}, {11200 * time.Millisecond, validating("evaluate.py:22")}}
	watchRank1(s, job, time.Second, 500*time.Millisecond, moments, 10100*time.Millisecond, func() { s.Hold(job.Ranks[1], 1, 40000) })
	f := s.pass(time.Minute).Findings[0]
	contains(t, f.Summary, "at or near train.py:140, during validation")
	contains(t, f.Advice[0], "no_grad")
}

func TestAStrayKeepsItsLineUntilItsRankTakesItsOwnGPU(t *testing.T) {
	const fast = 200 * time.Millisecond
	s := newScene(t, 2)
	job := s.Torchrun(sim.Launch{Ranks: 2})
	s.Hold(job.Ranks[0], 0, 9000)
	moments := []moment{{0, atAugment}, {5 * time.Second, stackAt("train.py:33")}, {5700 * time.Millisecond, atSave}}
	watchRank1(s, job, fast, fast, moments, 5350*time.Millisecond, func() { s.Hold(job.Ranks[1], 0, 520) })
	s.Hold(job.Ranks[1], 1, 9000)
	contains(t, s.expect(10*time.Second, "stray! rank 1 GPU 0 520").Findings[0].Summary, "at or near train.py:33.")
}

func TestRunIsAdvisedOnlyForAJobThatIsNotUnderIt(t *testing.T) {
	for parent, want := range map[string]bool{"bash": true, launcher.Keeper: false} {
		s := newScene(t, 2)
		s.Shell = s.Start(s.Shell, sim.Process{Name: parent, Command: parent})
		job := s.torchrun(2, 9000)
		s.Hold(job.Ranks[1], 0, 520)
		lookAsDriver(s, 10, time.Second)
		advice := strings.Join(s.tracker.State().Findings[0].Advice, " ")
		equal(t, "under "+parent+", it advises ddptop run", strings.Contains(advice, "ddptop run"), want)
	}
}

func TestAJumpBetweenDistantLooksIsNotLaidOnWhatCameAfterIt(t *testing.T) {
	s, job := warmed(t)
	moments := []moment{{0, atItem}, {11 * time.Second, atValidation[0]}, {13 * time.Second, atSave}}
	watchRank1(s, job, 5*time.Second, 500*time.Millisecond, moments, 11100*time.Millisecond, func() { s.Hold(job.Ranks[1], 1, 40000) })
	f := s.pass(time.Minute).Findings[0]
	contains(t, f.Summary, "jumped")
	if strings.Contains(f.Summary, "train.py:148") {
		t.Errorf("it names the checkpoint: %s", f.Summary)
	}
}

func TestRanksThatOpenEachOthersGPUsAreNotSaidToOpenOne(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	for look := range 50 {
		if look == 10 {
			s.Hold(job.Ranks[0], 1, 520)
			s.Hold(job.Ranks[1], 0, 520)
		}
		for _, pid := range job.Ranks {
			s.ReadStack(pid, s.Now, stackAt("train.py:33"))
		}
		s.observe()
		s.Now = s.Now.Add(200 * time.Millisecond)
	}
	contains(t, s.tracker.State().Findings[0].Summary, "Ranks 0-1 opened GPUs 0-1 at or near train.py:33")
}

func lookAsDriver(s *scene, looks int, every time.Duration) {
	for range looks {
		look := s.Sample()
		look.Origin = sample.FromDriver
		s.tracker.Observe(look)
		s.Now = s.Now.Add(every)
	}
}

// openStrays gives each process a stray on GPU 0, while it is at its stack, and returns the finding.
func openStrays(s *scene, stacks map[int]*sample.Stack) state.Finding {
	for look := range 50 {
		for _, pid := range slices.Sorted(maps.Keys(stacks)) {
			if look == 10 {
				s.Hold(pid, 0, 520)
			}
			if stacks[pid] != nil {
				s.ReadStack(pid, s.Now, stacks[pid])
			}
		}
		lookAsDriver(s, 1, 200*time.Millisecond)
	}
	return s.tracker.State().Findings[0]
}

func TestEachStrayKeepsItsOwnAdvice(t *testing.T) {
	s := newScene(t, 3)
	job := s.torchrun(3, 9000)
	f := openStrays(s, map[int]*sample.Stack{
		job.Ranks[1]: callIn("load", "serialization.py", stackAt("train.py:30")),
		job.Ranks[2]: callIn("barrier", "distributed/distributed_c10d.py", stackAt("train.py:31")),
		s.Start(job.Ranks[0], sim.Process{Name: "pt_data_worker", Command: "python train.py"}): nil,
	})
	contains(t, f.Summary, "Rank 1 opened GPU 0 at or near train.py:30, in torch.load. Rank 2 opened GPU 0 at or near train.py:31")
	equal(t, "lines of advice", len(f.Advice), 3)
	for i, want := range []string{"train.py:30: The checkpoint", "train.py:31: The barrier", "DataLoader workers"} {
		contains(t, f.Advice[i], want)
	}
}

func TestRunIsNotAdvisedForAStrayThatCameInTraining(t *testing.T) {
	for _, ofWorker := range []bool{false, true} {
		for trained, want := range map[time.Duration]bool{0: true, 5 * time.Minute: false} {
			s := newScene(t, 2)
			job := s.Torchrun(sim.Launch{Ranks: 2})
			s.Hold(job.Ranks[0], 0, 9000)
			lookAsDriver(s, 1, time.Second)
			s.Hold(job.Ranks[1], 1, 9000)
			holder := job.Ranks[1]
			if ofWorker {
				holder = s.Start(holder, sim.Process{Name: "pt_data_worker", Command: "python train.py"})
			}
			lookAsDriver(s, int(trained.Seconds()), time.Second)
			advice := strings.Join(openStrays(s, map[int]*sample.Stack{holder: nil}).Advice, " ")
			equal(t, "after "+trained.String()+", it advises ddptop run", strings.Contains(advice, "ddptop run"), want)
		}
	}
}
