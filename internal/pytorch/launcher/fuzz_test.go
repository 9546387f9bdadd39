package launcher

import (
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// FuzzProgram gives every reader a command line and an environment that anyone on the node could have made up.
func FuzzProgram(f *testing.F) {
	f.Add("python -m accelerate.commands.accelerate_cli launch", "")
	f.Add("python -W", "RANK=1 LOCAL_RANK=1 TORCHELASTIC_RUN_ID= TORCHELASTIC_ERROR_FILE=/attempt_0/99999999999999999999/error.json")
	f.Add("torchrun --nproc_per_node 1048576 --nnodes", "CUDA_VISIBLE_DEVICES=1,0 SLURM_STEP_GPUS=,")
	f.Add("t.py --rank -1 --local-rank=3 --world_size 0 --pp", "CUDA_VISIBLE_DEVICES=GPU-,MIG- SLURM_PROCID=1 SLURM_STEP_ID=0")
	f.Add("VLLM::Worker_DP9999999_TP1", "OMPI_COMM_WORLD_RANK=+1 CUDA_VISIBLE_DEVICES=")
	f.Add("", "=")
	gpus := []sample.GPU{{Index: 0, UUID: "GPU-a"}, {Index: 2, UUID: "GPU-b", Instances: []sample.Instance{{UUID: "MIG-c"}}}}
	f.Fuzz(func(t *testing.T, command, environment string) {
		p := &sample.Program{Name: "python", Args: strings.Fields(command), Vars: sample.Vars{}}
		for entry := range strings.FieldsSeq(environment) {
			if name, value, _ := strings.Cut(entry, "="); Keeps(name) {
				p.Vars[name] = value
			}
		}
		before := slices.Clone(p.Args)
		for _, id := range append(Identify(p), AgentLayout(p)) {
			if min(id.Rank.Or(0), id.LocalRank.Or(0), id.WorldSize.Or(0), id.LocalSize.Or(0), id.Order) < 0 {
				t.Errorf("a negative number in %+v", id)
			}
			if gpu := PredictGPU(p.Vars, id.LocalRank.Or(0), gpus).Or(0); gpu != 0 && gpu != 2 {
				t.Errorf("there is no GPU %d", gpu)
			}
		}
		for _, is := range []func(*sample.Program) bool{IsShell, IsReaper, IsNotebook, IdlesByDesign, ShowsPipeline} {
			is(p)
		}
		Starter(p)
		HelperRole(p)
		if Reruns(p, p) != (IsPython(p) && !IsSpawned(p)) || Title(p) == "" || !slices.Equal(p.Args, before) {
			t.Errorf("%q has the title %q, and is now %q", before, Title(p), p.Args)
		}
	})
}
