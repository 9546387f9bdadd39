package history

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestThinningTellsASlowGPUFromOneThatDipsOrIdles(t *testing.T) {
	for name, c := range map[string]struct {
		usualMHz, rareMHz int
		idles             bool
		want              state.Severity
	}{
		"dips":                {usualMHz: 1800, rareMHz: 800},
		"idles":               {usualMHz: 1800, rareMHz: 345, idles: true},
		"slow but for a peak": {usualMHz: 1250, rareMHz: 1980, want: state.Warning},
	} {
		t.Run(name, func(t *testing.T) {
			noise := rand.New(rand.NewPCG(1, 2))
			n := sim.NewNode("node7", midnight, 2, sim.H100())
			job := n.Torchrun(sim.Launch{Ranks: 2})
			tracker := ddp.NewHistoryTracker()
			thin := thinner{keep: func(s sample.Sample) { tracker.Observe(s) }}
			for range 900 {
				for gpu, pid := range job.Ranks {
					n.Hold(pid, gpu, 9000)
					n.Work(gpu, 99, 640+noise.IntN(20))
					n.GPUs[gpu].PCIe = sample.PCIeLink{Generation: opt.Of(5), MaxGeneration: opt.Of(5)}
				}
				g := &n.GPUs[1]
				g.SMClockMHz = opt.Of(c.usualMHz)
				if noise.IntN(8) == 0 {
					g.SMClockMHz = opt.Of(c.rareMHz)
					if c.idles {
						n.Work(1, 0, 70)
						g.PCIe.Generation = opt.Of(1)
					}
				}
				thin.add(n.Sample())
				n.Now = n.Now.Add(time.Second)
			}
			thin.flush()
			if got := warnings(tracker)["slow_gpu"]; got != c.want {
				t.Errorf("slow_gpu reaches %v, want %v", got, c.want)
			}
		})
	}
}
