package ddp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const slowRank1 = "slow_gpu! rank 1 GPU 1"

func runAt(g *sample.GPU, mhz, watts int) {
	g.SMClockMHz = opt.Of(mhz)
	g.PowerMilliW = opt.Of(watts * 1000)
}

// linkedJob has a rank on each GPU, whose clocks are 1830 MHz and whose links are whole.
func linkedJob(t *testing.T, gpus int) *scene {
	t.Helper()
	s := newScene(t, gpus)
	for i := range s.GPUs {
		s.GPUs[i].PCIe = sample.PCIeLink{Generation: opt.Of(5), MaxGeneration: opt.Of(5), Width: opt.Of(16), MaxWidth: opt.Of(16)}
		s.GPUs[i].NVLinks = sample.NVLinks{Up: opt.Of(18), Count: opt.Of(18)}
	}
	s.torchrun(gpus, 9000)
	return s
}

func TestOneLookAtASlowGPU(t *testing.T) {
	const info = "slow_gpu rank 1 GPU 1"
	unknown := opt.Value[int]{}
	for name, c := range map[string]struct {
		change     func(g *sample.GPU)
		want, says string
	}{
		"locked clock": {func(g *sample.GPU) { runAt(g, 990, 300); g.ClockReasons = sample.ClockSetting }, slowRank1,
			"Job A rank 1 likely holds up the others: GPU 1 runs at 990 MHz against its peers' 1830 MHz, drawing only 300 of 700 W; " +
				"the driver blames a locked or application clock."},
		"no reason given": {func(g *sample.GPU) { runAt(g, 1464, 559) }, slowRank1, "nvidia-smi -i 1 -rgc"},
		"sync boost":      {func(g *sample.GPU) { runAt(g, 990, 300); g.ClockReasons = sample.SyncBoost }, slowRank1, "blames sync boost"},
		"low limit":       {func(g *sample.GPU) { g.PowerCapMilliW = opt.Of(560_000) }, slowRank1, "limit of 560 W against its peers' 700 W"},
		"lost lanes":      {func(g *sample.GPU) { g.PCIe.Width = opt.Of(8) }, slowRank1, "PCIe x8 against its peers' x16"},
		"old generation":  {func(g *sample.GPU) { g.PCIe.Generation = opt.Of(2) }, slowRank1, "PCIe Gen2 against its peers' Gen5"},
		"narrow slot":     {func(g *sample.GPU) { g.PCIe.Width, g.PCIe.MaxWidth = opt.Of(8), opt.Of(8) }, info, "all that its slot offers"},
		"NVLinks down":    {func(g *sample.GPU) { g.NVLinks.Up = opt.Of(16) }, slowRank1, "16 NVLinks up against its peers' 18"},
		"no bridge":       {func(g *sample.GPU) { g.NVLinks.Up = opt.Of(0) }, info, "lacks a bridge"},
		"heat":            {func(g *sample.GPU) { runAt(g, 990, 300); g.ClockReasons = sample.HardwareThermal }, "gpu_fault! GPU 1", "heat"},

		"a little slower":    {change: func(g *sample.GPU) { runAt(g, 1470, 300); g.PowerCapMilliW = opt.Of(570_000) }},
		"a dip at the cap":   {change: func(g *sample.GPU) { runAt(g, 1320, 560) }},
		"idle":               {change: func(g *sample.GPU) { runAt(g, 345, 70); g.UtilPercent, g.PCIe.Generation = opt.Of(0), opt.Of(1) }},
		"another model":      {change: func(g *sample.GPU) { runAt(g, 990, 30); g.Name, g.PowerCapMilliW = "Tesla T4", opt.Of(70_000) }},
		"MIG":                {change: func(g *sample.GPU) { runAt(g, 990, 300); g.Instances = []sample.Instance{{ID: 1}} }},
		"unknown load":       {change: func(g *sample.GPU) { runAt(g, 990, 300); g.UtilPercent = unknown }},
		"unknown limit":      {change: func(g *sample.GPU) { runAt(g, 990, 300); g.PowerCapMilliW = unknown }},
		"unknown figures":    {change: func(g *sample.GPU) { g.SMClockMHz, g.PCIe, g.NVLinks = unknown, sample.PCIeLink{}, sample.NVLinks{} }},
		"figures that are 0": {change: func(g *sample.GPU) { runAt(g, 0, 0); g.PCIe.Width = opt.Of(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			for _, gpus := range []int{2, 3, 8} {
				s := linkedJob(t, gpus)
				c.change(&s.GPUs[1])
				for _, f := range s.expect(time.Second, c.want).Findings {
					contains(t, f.Summary+strings.Join(f.Advice, " "), c.says)
				}
			}
		})
	}
}

func TestSlowGPUsAreJudgedByMostOfTheirJob(t *testing.T) {
	s := linkedJob(t, 3)
	s.GPUs[0].PowerCapMilliW = opt.Of(1200_000)
	s.expect(time.Second, "")

	s = linkedJob(t, 4)
	runAt(&s.GPUs[1], 990, 300)
	runAt(&s.GPUs[3], 990, 300)
	st := s.expect(time.Second, slowRank1+"; slow_gpu! rank 3 GPU 3")
	equal(t, "with -i 3", describeFindings(state.Filter{GPUs: []string{"3"}}.Apply(st).Findings), "slow_gpu! rank 3 GPU 3")
	equal(t, "with -i 0", describeFindings(state.Filter{GPUs: []string{"0"}}.Apply(st).Findings), "")
	equal(t, "for another job", describeFindings(state.Filter{Jobs: []string{"B"}}.Apply(st).Findings), "")

	s = newScene(t, 3)
	s.torchrun(2, 9000)
	s.Hold(s.run(s.Shell, "python other.py"), 2, 9000)
	runAt(&s.GPUs[2], 990, 300)
	s.expect(time.Minute, "")
}

func TestASlowGPUAmongHostsOfOneGPU(t *testing.T) {
	tracker := ddp.NewTracker()
	var samples []sample.Sample
	for rank, name := range []string{"node1", "node2"} {
		n := sim.NewNode(name, start, 1, sim.H100())
		env := vars("RANK=%d LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 WORLD_SIZE=2 MASTER_ADDR=node1 MASTER_PORT=29500", rank)
		n.Hold(n.Start(n.Shell, sim.Process{Command: "python train.py", Vars: env}), 0, 9000)
		n.Work(0, 97, 300)
		runAt(&n.GPUs[0], 1980-990*rank, 300)
		samples = append(samples, n.Sample())
	}
	tracker.Observe(samples...)
	found := tracker.State().Findings
	if describeFindings(found) != "slow_gpu! rank 1 GPU 0" {
		t.Fatalf("the findings are %q", describeFindings(found))
	}
	contains(t, found[0].Summary, "GPU 0 of node2 runs at 990 MHz")
}

func TestCourseOfALockedClock(t *testing.T) {
	s := linkedJob(t, 2)
	for range 2 { // on the first look, and later
		runAt(&s.GPUs[1], 990, 300)
		s.pass(4 * time.Second)
		s.Work(1, 97, 630)
		s.look()
		s.neverRaised()
	}
	runAt(&s.GPUs[1], 990, 300)
	s.expect(6*time.Second, slowRank1)
	s.expect(10*time.Minute, slowRank1)
	s.Work(1, 0, 70)
	s.expect(20*time.Second, slowRank1)
	s.Work(1, 97, 630)
	s.expect(11*time.Second, "")
	runAt(&s.GPUs[1], 1400, 690)
	s.expect(20*time.Second, "")
}

func TestASlowGPUAtItsCapTakesThreeMinutes(t *testing.T) {
	s := linkedJob(t, 4)
	runAt(&s.GPUs[1], 1300, 695)
	s.GPUs[1].ClockReasons = sample.PowerCap
	s.expect(179*time.Second, "")
	st := s.expect(10*time.Second, slowRank1)
	contains(t, st.Findings[0].Summary, "has averaged 1300 MHz against its peers' 1830 MHz over 3 min; the driver blames its power cap.")

	s.handOver()
	s.expect(time.Second, slowRank1)
	s.Work(1, 97, 630)
	s.expect(time.Second, "")
}

func TestALinkThatGoesDownWhileWatchedWarns(t *testing.T) {
	s := linkedJob(t, 4)
	s.expect(time.Minute, "")
	s.GPUs[1].NVLinks.Up = opt.Of(0)
	contains(t, s.expect(6*time.Second, slowRank1).Findings[0].Summary, "0 NVLinks up against its peers' 18, down from 18.")
	s.handOver()
	s.expect(time.Second, slowRank1)
	s.GPUs[1].NVLinks.Up = opt.Of(18)
	s.expect(time.Second, "")
}

func TestASlowGPUMakesOneFinding(t *testing.T) {
	lagging := func(gpus, lessBusy int) *scene {
		s := linkedJob(t, gpus)
		s.Work(lessBusy, 60, 630)
		s.expect(5*time.Minute, fmt.Sprintf("straggler! rank %d GPU %[1]d", lessBusy))
		runAt(&s.GPUs[1], 990, 300)
		return s
	}
	lagging(4, 1).expect(10*time.Second, slowRank1)
	lagging(2, 0).expect(10*time.Second, slowRank1) // it only waits
	lagging(4, 0).expect(10*time.Second, slowRank1+"; straggler! rank 0 GPU 0")

	s := lagging(4, 1)
	s.GPUs[1].ClockReasons = sample.SoftwareThermal
	st := s.expect(5*time.Minute, "gpu_fault! GPU 1")
	equal(t, "the record", describeFindings(st.EveryFinding()), "gpu_fault! GPU 1")
}

func TestASlowGPUInASparseLogTakesTenSamples(t *testing.T) {
	s := newLog(t, 2, 24576)
	for i := range s.GPUs {
		s.UnlistedMiB[i] = 9000
		s.GPUs[i].PowerCapMilliW = opt.Value[int]{}
	}
	runAt(&s.GPUs[1], 990, 200)
	s.play(10*time.Minute, time.Minute, func(time.Duration) {})
	s.neverRaised()
	s.play(5*time.Minute, time.Minute, func(time.Duration) {})
	st := s.tracker.State()
	if describeFindings(st.Findings) != slowRank1 {
		t.Fatalf("the findings are %q", describeFindings(st.Findings))
	}
	contains(t, st.Findings[0].Summary, "GPU 1 likely holds up the others: it has averaged 990 MHz")
	contains(t, strings.Join(st.Findings[0].Advice, " "), "taken to be of one model")
}

// runAtTheCap plays sound cards for 12 min. They differ by up to 10%, dip by up to 35% for a moment, idle
// together, each waking in its own time, and wait for one that works alone.
func (d dice) runAtTheCap(s *scene, sicken func(second int)) {
	usualMHz := make([]int, len(s.GPUs))
	for i := range usualMHz {
		usualMHz[i] = d.between(1700, 1890)
	}
	idles, worksAlone := periodic(1, d.between(100, 300), d.between(3, 30)), periodic(1, 480, d.between(0, 240))
	s.play(12*time.Minute, time.Second, func(elapsed time.Duration) {
		second := int(elapsed.Seconds())
		for i := range s.GPUs {
			g := &s.GPUs[i]
			s.Work(i, d.between(90, 100), 0)
			g.PCIe.Generation = opt.Of(5)
			switch {
			case idles(second-i%3) > 0:
				s.Work(i, 0, 70)
				g.PCIe.Generation = opt.Of(1)
			case idles(second-i%3-1) > 0:
				runAt(g, 345, 90)
				g.PCIe.Generation = opt.Of(1)
			case worksAlone(second) > 0 && i == 0:
				runAt(g, 1500, 700)
			case worksAlone(second) > 0:
				s.Work(i, 100, 120)
			case d.IntN(30) == 0:
				runAt(g, d.between(1200, 1500), d.between(540, 715))
			default:
				runAt(g, usualMHz[i]+d.between(-90, 90), d.between(640, 710))
			}
		}
		sicken(second)
	})
}

func TestSlowGPUsAreToldFromSoundOnes(t *testing.T) {
	for name, sicken := range map[string]func(d dice, g *sample.GPU){
		"sound":  nil,
		"locked": func(d dice, g *sample.GPU) { runAt(g, 1200, d.between(250, 500)) },
		"capped": func(d dice, g *sample.GPU) { g.PowerCapMilliW = opt.Of(400_000); runAt(g, d.between(1200, 1600), 399) },
		"leaky":  func(d dice, g *sample.GPU) { runAt(g, d.between(1000, 1500), d.between(680, 710)) },
		"riser":  func(_ dice, g *sample.GPU) { g.PCIe.Generation = opt.Of(2) },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 12 {
				d := newDice(seed)
				s := linkedJob(t, []int{2, 4, 8}[seed%3])
				from := d.between(0, 120)
				d.runAtTheCap(s, func(second int) {
					if sicken != nil && second >= from && s.GPUs[1].PowerMilliW.Or(0) > 120_000 {
						sicken(d, &s.GPUs[1])
					}
				})
				want := slowRank1
				if sicken == nil {
					want = ""
				}
				if got := describeFindings(s.tracker.State().EveryFinding()); got != want {
					t.Errorf("seed %d: the findings are %q, want %q", seed, got, want)
				}
			}
		})
	}
}
