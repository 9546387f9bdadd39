package ddp_test

import (
	"testing"

	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestOwnership(t *testing.T) {
	type mibByGPU map[int]int
	for _, c := range []struct {
		name, visible string
		ranks         []mibByGPU
		own, findings string
	}{
		{"strays on GPU 0", "", []mibByGPU{{0: 9000}, {0: 520, 1: 9000}}, "0@0 1@1", "stray! rank 1 GPU 0 520"},
		{"strays on the last GPU", "", []mibByGPU{{0: 9000, 1: 1405}, {1: 9000}}, "0@0 1@1", "stray! rank 0 GPU 1 1405"},
		{"a single GPU rules it out for peers", "", []mibByGPU{{0: 9000}, {0: 12000, 1: 9000}}, "0@0 1@1", "stray! rank 1 GPU 0 12000"},
		{"the driver beats the variables", "0,1", []mibByGPU{{0: 520, 2: 9000}, {3: 9000}}, "0@2 1@3", "stray! rank 0 GPU 0 520"},
		{"prediction settles near-ties", "1,0", []mibByGPU{{0: 610, 1: 600}, {0: 600, 1: 610}}, "0@1 1@0", "stray! ranks 0-1 GPUs 0-1 1220"},
		{
			"prediction settles two claims", "", []mibByGPU{{0: 9000, 1: 500}, {0: 12000, 1: 9000}},
			"0@0 1@1", "stray! ranks 0-1 GPUs 0-1 12500",
		},
		{"two GPUs for each rank", "", []mibByGPU{{0: 9000, 1: 7000}, {2: 9000, 3: 7000}}, "0@0-1 1@2-3", ""},
		{"a context on a spare GPU", "", []mibByGPU{{0: 9000}, {1: 9000, 3: 2048}}, "0@0 1@1", "stray! rank 1 GPU 3 2048"},
		{"both large on a spare GPU", "", []mibByGPU{{0: 9000, 3: 3000}, {1: 9000, 3: 3000}}, "0@0 1@1", "stray! ranks 0-1 GPU 3 6000"},
		{"rows under 64 MiB", "", []mibByGPU{{0: 9000, 1: 0}, {0: 63, 1: 9000}}, "0@0 1@1", ""},
		{"one GPU for all", "", []mibByGPU{{0: 9000}, {0: 9000}}, "0@0 1@0", "shared_gpu! ranks 0-1 GPU 0 18000"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, 4)
			launch := sim.Launch{Ranks: len(c.ranks)}
			if c.visible != "" {
				launch.Agent.Vars = vars("CUDA_VISIBLE_DEVICES=%s", c.visible)
			}
			for rank, pid := range s.Torchrun(launch).Ranks {
				for gpu, mib := range c.ranks[rank] {
					s.Hold(pid, gpu, mib)
				}
			}
			st := s.look()
			equal(t, "jobs", describeJobs(st), "torchrun "+c.own)
			equal(t, "findings", describeFindings(st.Findings), c.findings)
		})
	}
}
