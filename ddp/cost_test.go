package ddp_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const day = 24 * time.Hour

func liveHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryStaysFlatForThirtyDays(t *testing.T) {
	s, d := newScene(t, 4), newDice(1)
	lasting := s.Torchrun(sim.Launch{Ranks: 2})
	var passing []int
	live := func(span time.Duration) int64 {
		s.play(span, time.Minute, func(elapsed time.Duration) {
			s.place(d.between(20000, 21000), lasting.Ranks...)
			if elapsed%(20*time.Minute) != 0 {
				return
			}
			s.Crash([]sample.Exit{{}, logged(oomLog)}[d.IntN(2)], passing...)
			job := s.Torchrun(sim.Launch{Ranks: 2, Port: 1, Script: "sweep.py --seed " + strconv.Itoa(d.Int())})
			lone := s.run(s.Shell, "python3 evaluate.py")
			s.Hold(job.Ranks[0], 2, 9000)
			s.Hold(job.Ranks[1], 3, d.between(9000, 14000))
			s.Hold(job.Ranks[1], 2, 520)
			s.Hold(lone, 3, 2000)
			passing = append(job.All(), lone)
			if elapsed%time.Hour == 0 {
				s.Crash(logged(oomLog), lasting.Ranks...)
				lasting.Ranks = s.place(20000, s.StartRanks(lasting.Launcher, sim.Launch{Ranks: 2}, 0)...)
			}
		})
		return liveHeapBytes()
	}
	early, late := live(5*day), live(25*day)
	t.Logf("live heap: %d KiB on day 5, %d KiB on day 30", early>>10, late>>10)
	// History gains a fixed number of buckets each time that its age doubles, and nothing else may grow.
	if late-early > 192<<10 {
		t.Errorf("the heap grew by %d KiB", (late-early)>>10)
	}
	if st := s.tracker.State(); len(st.Jobs) > 35 || len(st.Cleared) > 210 || len(st.Events) > 500 {
		t.Errorf("%d jobs, %d cleared findings and %d events are kept", len(st.Jobs), len(st.Cleared), len(st.Events))
	}
}

// benchmarkTicks times one look at a cluster whose memory moves, leaving out the making of its Samples.
func benchmarkTicks(b *testing.B, c *cluster, withState bool) {
	b.Helper()
	var looks [2][]sample.Sample
	for i := range looks {
		for host, n := range c.nodes {
			for gpu, pid := range c.jobs[host].Ranks {
				n.Hold(pid, gpu, 20000+100*i)
			}
		}
		looks[i] = c.samples()
	}
	c.tracker.Observe(looks[0]...)
	now := c.nodes[0].Now
	b.ReportAllocs()
	for tick := 0; b.Loop(); tick++ {
		look := looks[tick%2]
		now = now.Add(time.Second)
		for i := range look {
			look[i].Time = now
		}
		c.tracker.Observe(look...)
		if withState {
			c.tracker.State()
		}
	}
}

func (c *cluster) leakOntoGPU0() *cluster {
	for host, n := range c.nodes {
		for _, pid := range c.jobs[host].Ranks[1:] {
			n.Hold(pid, 0, 520)
		}
	}
	return c
}

func BenchmarkObserve8GPUs(b *testing.B) {
	b.Run("minute 1", func(b *testing.B) { benchmarkTicks(b, oneJobOn(1, 8), false) })
	b.Run("with strays", func(b *testing.B) { benchmarkTicks(b, oneJobOn(1, 8).leakOntoGPU0(), false) })
	b.Run("day 30", func(b *testing.B) {
		c := oneJobOn(1, 8)
		n := c.nodes[0]
		for tick := 0; n.Now.Sub(start) < 30*day; tick++ {
			n.Hold(c.jobs[0].Ranks[tick%8], tick%8, 20000+tick%97)
			c.tracker.Observe(n.Sample())
			n.Now = n.Now.Add(30 * time.Second)
		}
		benchmarkTicks(b, c, false)
	})
}

func BenchmarkObserveAndState(b *testing.B) {
	for _, hosts := range []int{1, 12, 128} {
		name := strconv.Itoa(hosts) + " hosts"
		b.Run(name, func(b *testing.B) { benchmarkTicks(b, oneJobOn(hosts, 8), true) })
		b.Run(name+" with strays", func(b *testing.B) { benchmarkTicks(b, oneJobOn(hosts, 8).leakOntoGPU0(), true) })
	}
}
