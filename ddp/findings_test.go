package ddp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// warmed returns a healthy job of four ranks that is past its warm-up.
func warmed(t *testing.T) (*scene, sim.Job) {
	t.Helper()
	s := newScene(t, 4)
	job := s.torchrun(4, 20000)
	s.expect(15*time.Minute, "")
	return s, job
}

func timesRaised(st *state.State) (count int) {
	for _, e := range st.Events {
		if e.FindingKey != "" {
			count++
		}
	}
	return count
}

func TestFindingsSettle(t *testing.T) {
	for _, c := range []struct {
		want    string
		settles time.Duration
		// set turns the fault on or off.
		set func(s *scene, job sim.Job, on int)
	}{
		{"stray! rank 1 GPU 0 520", 5 * time.Second, func(s *scene, job sim.Job, on int) { s.Hold(job.Ranks[1], 0, 520*on) }},
		{"skew! rank 2 GPU 2 4000", 30 * time.Second, func(s *scene, job sim.Job, on int) { s.Hold(job.Ranks[2], 2, 20000+4000*on) }},
		{"headroom! GPU 3 79", 10 * time.Second, func(s *scene, _ sim.Job, on int) { s.Hold(7, 3, 61000*on).Kinds = sample.Graphics }},
		{"shared_gpu! ranks 0-1 GPU 0 40000", 30 * time.Second, func(s *scene, job sim.Job, on int) {
			s.Hold(job.Ranks[1], 0, 20000*on)
			s.Hold(job.Ranks[1], 1, 20000*(1-on))
		}},
	} {
		t.Run(c.want, func(t *testing.T) {
			s, job := warmed(t)
			for range 3 { // blips
				c.set(s, job, 1)
				s.expect(c.settles, "")
				c.set(s, job, 0)
				s.expect(time.Minute, "")
			}
			c.set(s, job, 1)
			s.expect(c.settles+time.Second, c.want)
			c.set(s, job, 0)
			s.expect(c.settles/2, c.want)
			c.set(s, job, 1)
			s.expect(time.Second, c.want)
			c.set(s, job, 0)
			equal(t, "times raised", timesRaised(s.expect(c.settles, "")), 1)
		})
	}
}

func TestSkewAtItsThresholdDoesNotFlicker(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 20000)
	s.play(8*time.Minute, time.Second, func(elapsed time.Duration) {
		s.Hold(job.Ranks[1], 1, 23100-int(elapsed/time.Minute)%2*300)
		if st := s.tracker.State(); elapsed > 0 && len(st.Findings) != 1 {
			t.Fatalf("at %v the findings are %q", elapsed, describeFindings(st.Findings))
		}
	})
}

func TestSkewThresholds(t *testing.T) {
	for _, c := range []struct {
		script, want string
		mib          []int
	}{
		{"", "", []int{20000, 22990}},
		{"", "skew! rank 1 GPU 1 3000", []int{20000, 23000}},
		{"", "", []int{1000, 1500}},
		{"", "", []int{20000, 20000, 20000, 9000}},
		{"train.py --pipeline-parallel --lr 3", "skew rank 0 GPU 0 9000", []int{29000, 20000}},
		{"train.py --no-pipeline-parallel", "skew! rank 0 GPU 0 9000", []int{29000, 20000}},
		{"train.py --pipeline-model-parallel-size 2", "skew rank 0 GPU 0 9000", []int{29000, 20000}},
	} {
		s := newScene(t, 4)
		for rank, pid := range s.Torchrun(sim.Launch{Ranks: len(c.mib), Script: c.script}).Ranks {
			s.Hold(pid, rank, c.mib[rank])
		}
		s.expect(time.Second, c.want)
	}
}

func TestSkewAdviceFollowsItsCourse(t *testing.T) {
	advice := func(s *scene, after time.Duration) string {
		for _, f := range s.pass(after).Findings {
			if f.Kind == "skew" {
				return f.Advice[0]
			}
		}
		return ""
	}
	s, job := warmed(t)
	s.Hold(job.Ranks[0], 0, 26000)
	contains(t, advice(s, time.Minute), "Likely validation")

	s, job = warmed(t)
	s.Hold(job.Ranks[1], 1, 30000)
	contains(t, advice(s, 15*time.Minute), "set_epoch")
	s.place(25000, job.Ranks...)
	s.Hold(job.Ranks[1], 1, 30000)
	contains(t, advice(s, time.Minute), "Likely ordinary variation")
}

func TestStrayAdviceFollowsItsTiming(t *testing.T) {
	for advice, after := range map[string]time.Duration{
		"imported": -10 * time.Second, "set_device": 0, "map_location": time.Minute,
	} {
		s := newScene(t, 2)
		s.look()
		job := s.Torchrun(sim.Launch{Ranks: 2})
		s.Hold(job.Ranks[0], 0, 9000)
		s.play(2*time.Minute, time.Second, func(elapsed time.Duration) {
			if elapsed == 20*time.Second {
				s.Hold(job.Ranks[1], 1, 9000)
			}
			if elapsed == 20*time.Second+after {
				s.Hold(job.Ranks[1], 0, 520)
			}
		})
		contains(t, s.expect(time.Second, "stray! rank 1 GPU 0 520").Findings[0].Advice[0], advice)
	}
}

func TestHeadroom(t *testing.T) {
	s := newSceneOf(t, 1, sim.Card{TotalMiB: 7981, CapWatts: 180})
	s.place(7900, s.run(s.Shell, "python3 train.py"))
	s.expect(time.Second, "headroom GPU 0 81")
	s.Hold(s.run(1, "gnome-shell"), 0, 71).Kinds = sample.Graphics
	contains(t, s.expect(time.Minute, "headroom! GPU 0 10").Findings[0].Summary, "the desktop 71 MiB")
}

func TestHeadroomDoesNotOutlastTheLastProcess(t *testing.T) {
	s := newSceneOf(t, 1, sim.Card{TotalMiB: 7981, CapWatts: 180})
	pid := s.run(s.Shell, "python3 train.py")
	s.place(7900, pid)
	s.expect(time.Minute, "headroom GPU 0 81")
	s.Kill(pid)
	s.expect(time.Second, "")
}

func TestJump(t *testing.T) {
	t.Run("alone, then falls back", func(t *testing.T) {
		s, job := warmed(t)
		s.Hold(job.Ranks[2], 2, 30000)
		s.expect(55*time.Second, "skew! rank 2 GPU 2 10000")
		s.expect(time.Hour, "jump! rank 2 GPU 2 10000; skew! rank 2 GPU 2 10000")
		s.Hold(job.Ranks[2], 2, 20000)
		s.expect(time.Minute, "jump rank 2 GPU 2 10000")
		s.expect(15*time.Minute, "")
	})
	t.Run("with its peers", func(t *testing.T) {
		s, job := warmed(t)
		for gpu, pid := range job.Ranks {
			s.Hold(pid, gpu, 30000)
			s.pass(6 * time.Second)
		}
		equal(t, "times raised", timesRaised(s.expect(2*time.Minute, "jump ranks 0-3 GPUs 0-3 40000")), 1)
	})
	t.Run("drawing level", func(t *testing.T) {
		s, job := warmed(t)
		s.Hold(job.Ranks[3], 3, 12000)
		s.pass(10 * time.Minute)
		s.Hold(job.Ranks[3], 3, 20000)
		s.expect(2*time.Minute, "jump rank 3 GPU 3 8000")
	})
	t.Run("back to an earlier size", func(t *testing.T) {
		s := newScene(t, 1)
		job := s.torchrun(1, 30000)
		s.pass(4 * time.Minute)
		s.place(20000, job.Ranks...)
		s.pass(20 * time.Minute)
		s.place(30000, job.Ranks...)
		s.expect(4*time.Minute, "jump rank 0 GPU 0 10000")
		s.expect(2*time.Minute, "jump! rank 0 GPU 0 10000")
	})
	t.Run("just after warm-up", func(t *testing.T) {
		s := newScene(t, 1)
		job := s.torchrun(1, 9000)
		s.pass(10*time.Minute + 20*time.Second)
		s.place(30000, job.Ranks...)
		s.expect(2*time.Minute, "jump! rank 0 GPU 0 21000")
	})
	t.Run("in warm-up", func(t *testing.T) {
		s := newScene(t, 1)
		job := s.torchrun(1, 9000)
		s.pass(9*time.Minute + 30*time.Second)
		s.place(30000, job.Ranks...)
		s.pass(10 * time.Minute)
		s.neverRaised()
	})
	for command, want := range map[string]string{"python3 train.py": "jump! GPU 0 9000", "python3 -m ipykernel": "jump GPU 0 9000"} {
		t.Run("an old "+command, func(t *testing.T) {
			s := newScene(t, 1)
			pid := s.place(9000, s.run(s.Shell, command))[0]
			s.Now = s.Now.Add(time.Hour)
			s.pass(2 * time.Minute)
			s.Hold(pid, 0, 18000)
			s.expect(2*time.Minute, want)
		})
	}
}

func (s *scene) hang(idle int) {
	for gpu := range s.GPUs {
		s.Work(gpu, 100, 110)
	}
	s.Work(idle, 0, 70)
}

func TestStall(t *testing.T) {
	t.Run("one idles and the rest spin", func(t *testing.T) {
		s, _ := warmed(t)
		s.hang(1)
		s.expect(2*time.Minute, "")
		s.expect(3*time.Minute, "stall rank 1 GPU 1")
		s.expect(time.Second, "stall! rank 1 GPU 1")
		s.Work(1, 97, 600)
		s.expect(time.Second, "")
	})
	t.Run("all spin", func(t *testing.T) {
		s, _ := warmed(t)
		s.hang(0)
		s.Work(0, 100, 110)
		s.expect(6*time.Minute, "stall! ranks 0-3 GPUs 0-3")
	})
	t.Run("in warm-up", func(t *testing.T) {
		s := newScene(t, 2)
		s.torchrun(2, 9000)
		s.hang(1)
		s.expect(10*time.Minute, "stall rank 1 GPU 1")
		s.expect(time.Second, "stall! rank 1 GPU 1")
	})
	t.Run("the idle rank works on the host", func(t *testing.T) {
		s, job := warmed(t)
		s.hang(0)
		s.play(20*time.Minute, time.Second, func(time.Duration) { s.Process(job.Ranks[0]).Usage.CPUMillis += 900 })
		s.expect(time.Second, "stall rank 0 GPU 0")
	})
	t.Run("memory moves", func(t *testing.T) {
		s, job := warmed(t)
		s.hang(0)
		s.play(20*time.Minute, time.Second, func(elapsed time.Duration) { s.Hold(job.Ranks[0], 0, 20000+int(elapsed/time.Minute)%2*100) })
		s.neverRaised()
	})
	t.Run("an inference server", func(t *testing.T) {
		s := newScene(t, 2)
		s.commands(s.run(s.Shell, "python3 /bin/vllm serve"), "VLLM::Worker_TP%d", sample.VarsWiped)
		s.hang(0)
		s.expect(time.Hour, "stall rank 0 GPU 0")
	})
}

func TestGapsAndClockStepsRaiseNothing(t *testing.T) {
	for _, step := range []time.Duration{time.Minute, 10 * time.Minute, 48 * time.Hour, -time.Minute, -time.Hour} {
		t.Run(step.String(), func(t *testing.T) {
			s, job := warmed(t)
			s.Hold(job.Ranks[2], 2, 30000)
			s.hang(1)
			s.pass(3 * time.Second)
			s.Now = s.Now.Add(step)
			s.pass(3 * time.Second)
			s.Hold(job.Ranks[2], 2, 20000)
			s.Work(1, 97, 600)
			s.pass(20 * time.Minute)
			s.neverRaised()
		})
	}
}

func TestOrphansAndMissingRanksOverTime(t *testing.T) {
	spawn := func(t *testing.T) (*scene, sim.Job) {
		t.Helper()
		s := newScene(t, 3)
		job := s.Spawn(sim.Process{Command: "python3 train.py"}, 3)
		s.place(9000, job.Ranks...)
		s.look()
		return s, job
	}
	t.Run("the launcher dies", func(t *testing.T) {
		s, job := spawn(t)
		s.Kill(job.Launcher)
		s.expect(15*time.Second, "")
		equal(t, "phase", s.expect(time.Second, "orphan! ranks 0-2 GPUs 0-2 27000").Jobs[0].Phase, state.Orphaned)
		s.Kill(job.Ranks...)
		equal(t, "phase", s.expect(time.Second, "").Jobs[0].Phase, state.Ended)
	})
	t.Run("a rank dies", func(t *testing.T) {
		s, job := spawn(t)
		s.Kill(job.Ranks[1])
		s.expect(20*time.Second, "")
		equal(t, "jobs", describeJobs(s.expect(time.Second, "missing_rank! rank 1 GPU 1")), "mp.spawn 0?@0 1?@1(gone) 2?@2")
	})
	t.Run("ranks exit apart", func(t *testing.T) {
		s, job := spawn(t)
		for _, pid := range job.All() {
			s.Kill(pid)
			s.pass(6 * time.Second)
		}
		s.neverRaised()
	})
	t.Run("workers outlive the job", func(t *testing.T) {
		s, job := spawn(t)
		workers := s.Loaders(job.Ranks[1], 2)
		s.look()
		s.Kill(job.All()...)
		s.Hold(job.Ranks[1], 1, 9000).Dead = true
		equal(t, "pid", s.expect(time.Minute, "orphan! rank 1 GPU 1 9000").Findings[0].Where[0].PID.Or(0), workers[0])
		s.Kill(append(workers, job.Ranks[1])...)
		equal(t, "phase", s.expect(time.Second, "").Jobs[0].Phase, state.Ended)
	})
}

func TestGPUFault(t *testing.T) {
	for name, c := range map[string]struct {
		set  func(*sample.GPU)
		want string
	}{
		"lost":            {func(g *sample.GPU) { g.Err = "GPU is lost" }, "gpu_fault!! GPU 1"},
		"ECC":             {func(g *sample.GPU) { g.UncorrectedECC = opt.Of(2) }, "gpu_fault!! GPU 1"},
		"fatal Xid":       {func(g *sample.GPU) { g.Xids = []int{31, 79} }, "gpu_fault!! GPU 1"},
		"a program's Xid": {func(g *sample.GPU) { g.Xids = []int{31} }, ""},
		"no permission":   {func(g *sample.GPU) { *g = sample.GPU{Index: 1, Denied: true, RowsUnavailable: true} }, ""},
		"power cap":       {func(g *sample.GPU) { g.ClockReasons = 0x04 }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 2)
			s.look()
			healthy := s.GPUs[1]
			c.set(&s.GPUs[1])
			s.expect(time.Second, c.want)
			s.GPUs[1] = healthy
			s.expect(59*time.Second, c.want)
			s.expect(time.Second, "")
		})
	}
}

func TestCardThatIsNoLongerListed(t *testing.T) {
	s := newScene(t, 2)
	s.GPUs[1].Err = "GPU is lost"
	s.look()
	s.GPUs = s.GPUs[:1]
	equal(t, "GPUs", len(s.expect(time.Second, "").Hosts[0].GPUs), 1)
}

func TestScalingAgainstAnEarlierRun(t *testing.T) {
	s := newScene(t, 2)
	first := s.torchrun(1, 26483)
	s.pass(time.Minute)
	s.Kill(first.All()...)
	s.look()
	s.torchrun(2, 38335)
	contains(t, s.expect(time.Minute, "scaling ranks 0-1 GPUs 0-1 23704").Findings[0].Summary, "earlier run on 1 GPU")
}

func TestAHeavyRankThatGrowsFastIsNotCalledOrdinary(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 20000)
	s.play(2*time.Minute, time.Second, func(elapsed time.Duration) { s.Hold(job.Ranks[1], 1, 20000+200*int(elapsed.Seconds())) })
	growing := s.look().Findings[0]
	contains(t, growing.Summary, "more than its peers, and is still growing.")
	contains(t, growing.Advice[0], "kept with its graph")
	equal(t, "it grows when level", strings.Contains(s.pass(time.Minute).Findings[0].Summary, "growing"), false)
}
