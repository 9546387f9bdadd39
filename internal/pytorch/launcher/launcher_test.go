package launcher_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

func program(command string) *sample.Program { return &sample.Program{Args: strings.Fields(command)} }

func fourGPUs() []sample.GPU {
	return []sample.GPU{
		{Index: 0, UUID: "GPU-ab12"}, {Index: 1, UUID: "GPU-ab34"}, {Index: 2, UUID: "GPU-cd56"},
		{Index: 3, UUID: "GPU-ef78", Instances: []sample.Instance{{UUID: "MIG-0123"}}},
	}
}

func TestVisibleGPUs(t *testing.T) {
	for list, want := range map[string][]int{
		"2,1": {2, 1}, "0, 1": {0, 1}, "+1,02": {1, 2}, "0,1,": {0, 1},
		"0,2,-1,1": {0, 2}, "0,,1": {0}, "0,99,1": {0}, "1gpu2,2x": {1, 2}, "0-3": {0}, "0 1": {0},
		"": nil, "-1": nil, "all": nil, "NoDevFiles": nil, "[0,1]": nil, `"0"`: nil, "1,1": nil, "0,1,0": nil,
		"99999999999999999999": nil,
		"GPU-cd,GPU-ab1":       {2, 0}, "GPU-cd,GPU-ab,GPU-ef": {2}, "0,GPU-cd": {0}, "GPU-cd,0": {2}, "MIG-0123": {3},
	} {
		if got := launcher.VisibleGPUs(sample.Vars{"CUDA_VISIBLE_DEVICES": list}, fourGPUs()); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", list, got, want)
		}
	}
}

func TestPredictGPU(t *testing.T) {
	for _, c := range []struct {
		vars        sample.Vars
		local, want int
	}{
		{nil, 2, 2},
		{nil, 5, 1},
		{sample.Vars{"CUDA_VISIBLE_DEVICES": "3"}, 2, 3},
		{sample.Vars{"CUDA_VISIBLE_DEVICES": ""}, 0, -1},
		{sample.Vars{"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_STEP_GPUS": "2,3"}, 1, 3},
		{sample.Vars{"CUDA_VISIBLE_DEVICES": "2,3", "SLURM_JOB_GPUS": "2,3"}, 0, 2},
		{sample.Vars{"SLURM_JOB_GPUS": "1,3"}, 1, 3},
	} {
		if got := launcher.PredictGPU(c.vars, c.local, fourGPUs()).Or(-1); got != c.want {
			t.Errorf("local rank %d under %v is expected on %d, want %d", c.local, c.vars, got, c.want)
		}
	}
}

func TestTitle(t *testing.T) {
	for command, want := range map[string]string{
		"/opt/bin/python3.12 -u -W ignore /src/train.py --lr 3": "train.py --lr 3",
		"python -m tts.train --local-rank=1 --world_size 2 -v":  "tts.train -v",
		"/usr/bin/trainer --rank":                               "trainer",
	} {
		if got := launcher.Title(program(command)); got != want {
			t.Errorf("%q has the title %q, want %q", command, got, want)
		}
	}
}

func TestStarter(t *testing.T) {
	for command, want := range map[string]string{
		"python /bin/torchrun train.py": "torchrun", "python /bin/accelerate launch train.py": "accelerate", "slurmstepd: [812.0]": "srun",
		"python /bin/accelerate config": "", "python train.py --launcher torchrun": "", "": "",
	} {
		got := ""
		if starter := launcher.Starter(program(command)); starter != nil {
			got = starter.Name
		}
		if got != want {
			t.Errorf("%q is the starter %q, want %q", command, got, want)
		}
	}
}

func TestShowsPipeline(t *testing.T) {
	for command, want := range map[string]bool{
		"python t.py --pipeline-model-parallel-size 4": true, "python t.py --parallelism.pipeline_parallel_degree=2": true,
		"python t.py --pp 2": true, "VLLM::Worker_PP1_TP0": true,
		"python t.py --pipeline-model-parallel-size 1": false, "python pipeline.py 4": false, "VLLM::Worker_TP1": false,
	} {
		if got := launcher.ShowsPipeline(program(command)); got != want {
			t.Errorf("%q: got %v", command, got)
		}
	}
}

func TestWildValuesDeclareNothing(t *testing.T) {
	for _, rank := range []string{"", "-1", "one", "99999999999"} {
		if found := launcher.Identify(&sample.Program{Vars: sample.Vars{"RANK": rank}}); len(found) > 0 {
			t.Errorf("RANK=%s declares %+v", rank, found)
		}
	}
}

func TestKeepsOnlyDistributedVariables(t *testing.T) {
	for name, want := range map[string]bool{
		"RANK": true, "NCCL_DEBUG": true, "TORCHELASTIC_ERROR_FILE": true, "NODE_RANK": true,
		"HF_TOKEN": false, "RANKING": false, "SLURM_JWT": false,
	} {
		if got := launcher.Keeps(name); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
