package history

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// fault is laid over a sound job, for little longer than it takes to be warned of.
type fault struct {
	kind    state.Kind
	seconds int
	apply   func(n *sim.Node, job sim.Job, second int)
}

func faults() []fault {
	const soundMiB = 20000
	once := func(do func(*sim.Node, sim.Job)) func(*sim.Node, sim.Job, int) {
		return func(n *sim.Node, job sim.Job, second int) {
			if second == 0 {
				do(n, job)
			}
		}
	}
	return []fault{
		{"stray", 6, func(n *sim.Node, job sim.Job, _ int) { n.Hold(job.Ranks[1], 0, 520) }},
		{"skew", 31, func(n *sim.Node, job sim.Job, _ int) { n.Hold(job.Ranks[2], 2, soundMiB+4000) }},
		{"headroom", 11, func(n *sim.Node, _ sim.Job, _ int) { n.Hold(7, 3, 60500).Kinds = sample.Graphics }},
		// The detector looks every 5 s, so up to 70 s its verdict depends on when it happens to look.
		{"jump", 71, func(n *sim.Node, job sim.Job, _ int) { n.Hold(job.Ranks[2], 2, soundMiB+9000) }},
		{"creep", 840, func(n *sim.Node, job sim.Job, second int) { n.Hold(job.Ranks[0], 0, soundMiB+24*second) }},
		{"gpu_fault", 15, func(n *sim.Node, _ sim.Job, _ int) { n.GPUs[1].ClockReasons = sample.HardwareThermal }},
		// Beside the noise of a sound clock, a locked one is an edge only once it has held for a run.
		{"slow_gpu", loadRun, func(n *sim.Node, _ sim.Job, _ int) {
			n.GPUs[1].PowerMilliW = opt.Of(540_000)
			n.GPUs[1].SMClockMHz = opt.Of(990)
		}},
		{"shared_gpu", 31, func(n *sim.Node, job sim.Job, _ int) {
			n.Hold(job.Ranks[1], 1, 0)
			n.Hold(job.Ranks[1], 0, soundMiB)
		}},
		{"stall", 302, func(n *sim.Node, _ sim.Job, _ int) {
			for gpu := range n.GPUs {
				n.Work(gpu, min(gpu, 1)*100, 110)
			}
		}},
		{"cpu_limit", 260, func(n *sim.Node, job sim.Job, _ int) {
			for gpu, pid := range job.Ranks {
				n.Work(gpu, 35, 300)
				n.Process(pid).CPULimit.Affinity = sample.ParseCPUSet("0-1")
				n.Process(pid).Usage.CPUMillis += 500
			}
		}},
		{"orphan", 16, once(func(n *sim.Node, job sim.Job) { n.Kill(job.Launcher) })},
		{"missing_rank", 21, once(func(n *sim.Node, job sim.Job) { n.Kill(job.Launcher, job.Ranks[3]) })},
		{"job_died", 1, once(func(n *sim.Node, job sim.Job) {
			n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, job.All()...)
		})},
	}
}

// scene plays a fault at a time that the seed picks. Odd seeds have noise in memory too.
func (f fault) scene(seed uint64, observe func(sample.Sample)) {
	noise := rand.New(rand.NewPCG(seed, 12))
	n := sim.NewNode("node7", midnight, 4, sim.H100())
	n.Host.CPUs = opt.Of(64)
	job := n.Torchrun(sim.Launch{Ranks: 4})
	start := 900 + noise.IntN(30)
	end := start + f.seconds + noise.IntN(4)
	for second := range end + 70 {
		n.Now = midnight.Add(time.Duration(second) * time.Second)
		n.Hold(7, 3, 100).Kinds = sample.Graphics
		for gpu, pid := range job.Ranks {
			if slices.ContainsFunc(n.Processes, func(p sample.Process) bool { return p.PID == pid }) {
				n.Hold(pid, 0, 2) // as healthy ranks may
				n.Hold(pid, gpu, 20000+int(seed%2)*noise.IntN(40))
			}
			n.Work(gpu, 88+noise.IntN(13), 560+noise.IntN(100))
			n.GPUs[gpu].ClockReasons = 0
		}
		if second >= start && second < end {
			f.apply(n, job, second-start)
		}
		observe(n.Sample())
	}
}

// warnings returns the worst severity that each kind reached, of those that were warned of.
func warnings(tracker *ddp.Tracker) map[state.Kind]state.Severity {
	s := tracker.State()
	worst := map[state.Kind]state.Severity{}
	for _, f := range s.EveryFinding() {
		severity := f.Severity
		for _, e := range s.Events {
			if e.FindingKey == f.Key {
				severity = max(severity, e.Severity)
			}
		}
		if severity >= state.Warning {
			worst[f.Kind] = max(worst[f.Kind], severity)
		}
	}
	return worst
}

func TestThinningKeepsEveryWarningAndAddsNone(t *testing.T) {
	for _, f := range faults() {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(f.kind, seed), func(t *testing.T) {
				raw, thinned := ddp.NewHistoryTracker(), ddp.NewHistoryTracker()
				all, kept := 0, 0
				thin := thinner{keep: func(s sample.Sample) {
					kept++
					thinned.Observe(s)
				}}
				f.scene(seed, func(s sample.Sample) {
					all++
					raw.Observe(s)
					thin.add(s)
				})
				thin.flush()
				want, got := warnings(raw), warnings(thinned)
				if want[f.kind] < state.Warning || !maps.Equal(got, want) || kept > all/8 {
					t.Errorf("%d samples warn of %v, and the %d kept of %v", all, want, kept, got)
				}
			})
		}
	}
}

func TestThinningHoldsFewSamples(t *testing.T) {
	n := newBusyNode("node7")
	thin := thinner{keep: func(sample.Sample) {}}
	for range 2000 {
		thin.add(n.at(0).Sample()) // a clock that stands still
		if held := len(thin.window) + len(thin.recent); held > maxWindowSamples+maxRun {
			t.Fatalf("it holds %d", held)
		}
	}
}

func TestTheCapThinsBeforeItRemoves(t *testing.T) {
	f, n := Folder(t.TempDir()), newBusyNode("node7")
	w := newWriter(t, f, "0000000a")
	for hour := range 3 {
		for second := range 200 {
			w.add(n.at(3600*hour + second).Sample())
		}
	}
	w.closeAll()
	limit := f.bytes() * 5 / 6
	f.tidy(midnight.Add(5*time.Hour), limit, "0000000b")
	files, _ := f.Recordings(Selection{})
	var suffixes []string
	for _, file := range files {
		suffixes = append(suffixes, file.suffix)
	}
	if !slices.Equal(suffixes, []string{thinnedSuffix, rawSuffix, rawSuffix}) || f.bytes() > limit {
		t.Errorf("%d bytes of %d in %q", f.bytes(), limit, suffixes)
	}
}

func TestThinningKeepsMeanUtilizationAndPeakRAM(t *testing.T) {
	n := sim.NewNode("node7", time.UnixMilli(1_772_488_800_000), 2, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 2})
	tracker := ddp.NewHistoryTracker()
	var peakBytes int64
	thin := thinner{keep: func(s sample.Sample) {
		tracker.Observe(s)
		peakBytes = max(peakBytes, tracker.State().Jobs[0].Ranks[0].HostRAMBytes.Or(0))
	}}
	for second := range 1200 {
		for gpu, pid := range job.Ranks {
			n.Hold(pid, gpu, 9000)
			n.Work(gpu, min(second%10, 1)*100, 600) // one look in ten finds it idle
		}
		n.Process(job.Ranks[0]).Usage.RSSBytes = sample.GiB
		if second == 613 {
			n.Process(job.Ranks[0]).Usage.RSSBytes = 5 * sample.GiB
		}
		thin.add(n.Sample())
		n.Now = n.Now.Add(time.Second)
	}
	thin.flush()
	mean := tracker.State().Jobs[0].Ranks[0].MeanUtilPercent.Or(0)
	if mean < 89 || mean > 91 || peakBytes != 5*sample.GiB {
		t.Errorf("a mean of %d%% and a peak of %d bytes, want 90%% and 5 GiB", mean, peakBytes)
	}
}

func TestThinningKeepsEachEpochsStartAndPeak(t *testing.T) {
	n := sim.NewNode("node7", time.Unix(1_772_488_800, 0), 1, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 1})
	whole, thinned := ddp.NewHistoryTracker(), ddp.NewHistoryTracker()
	kept := 0
	thin := thinner{keep: func(s sample.Sample) {
		kept++
		thinned.Observe(s)
	}}
	for second := range 1000 {
		n.Hold(job.Ranks[0], 0, 20000+second%37+second/10)
		s := n.Sample()
		printed := sample.Progress{Epoch: opt.Of(second / 143), Step: opt.Of(second % 143), At: n.Now}
		s.Outputs = []sample.Output{{PIDs: job.Ranks, Source: sample.FromFile, Progress: opt.Of(printed)}}
		whole.Observe(s)
		thin.add(s)
		n.Now = n.Now.Add(time.Second)
	}
	thin.flush()
	got, want := thinned.State().Jobs[0].Epochs, whole.State().Jobs[0].Epochs
	if len(want) != 7 || !slices.Equal(got, want) || kept > 200 {
		t.Errorf("%d Samples give %v, want %v", kept, got, want)
	}
}

func TestThinningKeepsEnergyAndTheLinkUnderLoad(t *testing.T) {
	n := sim.NewNode("node7", time.UnixMilli(1_772_488_800_000), 1, sim.H100())
	n.Link()
	n.Hold(n.Torchrun(sim.Launch{Ranks: 1}).Ranks[0], 0, 9000)
	whole, thinned, withoutMeans := ddp.NewHistoryTracker(), ddp.NewHistoryTracker(), ddp.NewHistoryTracker()
	thin := thinner{keep: func(s sample.Sample) {
		thinned.Observe(s)
		g := s.GPUs[0]
		if isBusy := g.UtilPercent.Or(0) > 0; isBusy != (g.PCIe.Generation == opt.Of(5)) || g.NVLinks.Up != opt.Of(18) {
			t.Errorf("%v and %v at %v%%", g.PCIe, g.NVLinks, g.UtilPercent)
		}
		g.MeanPowerMilliW = opt.Value[int]{}
		s.GPUs = []sample.GPU{g}
		withoutMeans.Observe(s)
	}}
	for second := range 3600 {
		busy := min(second%10, 1)
		n.Work(0, 100*busy, 100+500*busy)
		n.GPUs[0].PCIe.Generation = opt.Of(1 + 4*busy)
		s := n.Sample()
		whole.Observe(s)
		thin.add(s)
		n.Now = n.Now.Add(time.Second)
	}
	thin.flush()
	got, want := thinned.State().Jobs[0].Energy, whole.State().Jobs[0].Energy
	if got.Joules < 0.995*want.Joules || got.Joules > 1.005*want.Joules || got.GPUSeconds != want.GPUSeconds || got.Rough {
		t.Errorf("energy is %+v, want %+v", got, want)
	}
	if !withoutMeans.State().Jobs[0].Energy.Rough {
		t.Error("a sum of extremes passes for exact")
	}
}
