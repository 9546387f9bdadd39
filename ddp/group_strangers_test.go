package ddp_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func (s *scene) opener(parent int, command string) int {
	return s.Start(parent, sim.Process{Command: command, OpensGPU: true})
}

func TestOpenersTakeNoRanksRow(t *testing.T) {
	trainers := map[string]func(*scene) []int{
		"torchrun": func(s *scene) []int { return s.contained().Ranks },
		"mp.spawn": func(s *scene) []int {
			parent := s.opener(s.Shell, "python3 train.py")
			return []int{s.opener(parent, spawned), s.opener(parent, spawned)}
		},
		"Lightning": func(s *scene) []int {
			parent := s.opener(s.Shell, "python3 train.py")
			own := vars("LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2 MASTER_PORT=9")
			return []int{parent, s.Start(parent, sim.Process{Command: "python3 /src/train.py", Vars: own, OpensGPU: true})}
		},
		"a pod": func(s *scene) []int {
			s.Process(s.Shell).Vars = vars("RANK=0 WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=9")
			return []int{s.opener(s.Shell, "python3 train.py")}
		},
		"alone": func(s *scene) []int { return []int{s.opener(s.Shell, "python3 train.py")} },
	}
	for name, train := range trainers {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 4)
			s.Host.InContainer = true
			s.opener(s.Shell, "python3 /usr/bin/nvitop")
			want := train(s)
			s.opener(s.run(want[0], "wandb-core --port-filename p"), "/wandb/bin/gpu_stats")
			s.opener(want[0], "python3 log_power.py")
			s.opener(s.Shell, "./exporter")
			if name != "alone" {
				s.opener(s.Shell, "python3 watch.py")
			}
			s.place(9000, []int{3912001, 3912002}[:len(want)]...)
			for range 2 {
				var got []int
				for _, j := range s.look().Jobs {
					for gpu, r := range j.Ranks {
						got = append(got, r.PID.Or(0))
						equal(t, "GPUs", fmt.Sprint(r.GPUs), fmt.Sprint([]int{gpu}))
					}
				}
				equal(t, "pids", fmt.Sprint(got), fmt.Sprint(want))
				s.opener(s.Shell, "nvidia-smi")
			}
		})
	}
}

func TestHydra(t *testing.T) {
	const hydra = "PMI_RANK=%[1]d PMI_SIZE=2 MPI_LOCALRANKID=%[1]d MPI_LOCALNRANKS=2"
	proxy := func(s *scene, parent int) int {
		return s.run(parent, "/usr/bin/hydra_pmi_proxy --control-port node7:41")
	}
	runGroupingCases(t, []groupingCase{
		{name: "MPICH", jobs: "mpiexec 0@0 1@1", build: func(s *scene) []int {
			return s.declared(proxy(s, s.run(s.Shell, "mpiexec -n 2 python3 train.py")), hydra)
		}},
		{name: "Intel MPI under Slurm", jobs: "mpiexec 0@0 1@1", build: func(s *scene) []int {
			step := vars("SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_NTASKS=2")
			return s.declared(proxy(s, s.Start(s.stepd(), sim.Process{Command: "hydra_bstrap_proxy", Vars: step})), hydra)
		}},
		{name: "two proxies of one job", jobs: "mpiexec 0@0 1@1", build: func(s *scene) []int {
			var pids []int
			for rank := range 2 {
				own := vars("PMI_RANK=%d PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1", rank)
				pids = append(pids, s.Start(proxy(s, 1), sim.Process{Command: "python3 train.py", Vars: own}))
			}
			return s.place(9000, pids...)
		}},
		{name: "another user's", jobs: "mpiexec 0?@0 1?@1", limit: "Another user's", build: func(s *scene) []int {
			return s.commands(proxy(s, s.run(s.Shell, "mpiexec.hydra -n 2")), "python3 train.py --tag %d", sample.VarsDenied)
		}},
		{name: "Slurm's PMI", jobs: "srun 0@0 1@1", build: func(s *scene) []int {
			return s.declared(s.stepd(), "PMI_RANK=%[1]d PMI_SIZE=2 SLURM_PROCID=%[1]d SLURM_STEP_ID=0 SLURM_NTASKS=2")
		}},
	})
}

// pod starts one rank of a PyTorchJob of two, in a container of its own.
func (s *scene) pod(job string, rank int, master string) int {
	name := fmt.Sprintf("%s-%s-0", job, []string{"master", "worker"}[rank])
	own := vars("RANK=%d WORLD_SIZE=2 MASTER_PORT=23456 MASTER_ADDR=%s HOSTNAME=%s", rank, master, name)
	shim := s.Start(1, sim.Process{Command: "containerd-shim-runc-v2", Name: "containerd-shim"})
	return s.run(s.Start(shim, sim.Process{Command: "sh -c train", Name: "sh", Vars: own, Container: name}), "python3 train.py")
}

func TestPods(t *testing.T) {
	runGroupingCases(t, []groupingCase{
		{name: "two jobs", jobs: "env 0@0 1@1; env 0@2 1@3", build: func(s *scene) []int {
			a, b := s.pod("a", 0, "localhost"), s.pod("b", 0, "localhost")
			workerOfB := s.pod("b", 1, "b-master-0.team.svc")
			return s.place(9000, a, s.pod("a", 1, "a-master-0"), b, workerOfB)
		}},
		{name: "halves of two jobs", jobs: "env 0@0; env 1@1", build: func(s *scene) []int {
			return s.place(9000, s.pod("a", 0, "localhost"), s.pod("b", 1, "b-master-0"))
		}},
	})
}

func TestPodsOnTwoHosts(t *testing.T) {
	first, second := newScene(t, 1), newScene(t, 1)
	second.Host.Name, second.Host.BootID = "node8", "boot-node8"
	second.tracker = first.tracker
	first.place(9000, first.pod("a", 0, "localhost"))
	second.place(9000, second.pod("a", 1, "a-master-0"))
	first.observe()
	equal(t, "jobs", describeJobs(second.look()), "env 0@0 1@0")
}

func TestEnginesWithoutTheirServer(t *testing.T) {
	const one, two = "orphan! GPU 0 9000", "orphan! ranks 0-1 GPUs 0-1 18000"
	for name, c := range map[string]struct {
		server, core, worker, want string
	}{
		"vLLM":          {"python3 /bin/vllm serve", "VLLM::EngineCore", "VLLM::Worker_TP%d", two},
		"one GPU":       {"python3 /bin/vllm serve", "VLLM::EngineCore", "", one},
		"in a notebook": {"python3 -m ipykernel_launcher", "VLLM::EngineCore_DP0", "VLLM::Worker_TP%d", two},
		"SGLang":        {"sglang::http_server", "sglang::data_parallel_controller", "sglang::scheduler_DP%d", two},
		"SGLang on one": {"python3 -m sglang.launch_server", "sglang::scheduler", "", one},
	} {
		for _, watched := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " watched ", watched), func(t *testing.T) {
				s := newScene(t, 2)
				server := s.run(1, c.server)
				core := s.run(server, c.core)
				if c.worker == "" {
					s.place(9000, core)
				} else {
					s.commands(core, c.worker, sample.VarsWiped)
				}
				wait := time.Second
				if watched {
					wait = time.Minute
					s.expect(wait, "")
				}
				s.Kill(server)
				s.expect(wait, c.want)
			})
		}
	}
}

func TestLaunchesOfATable(t *testing.T) {
	const ours = "/opt/conda/envs/train/bin/python"
	hold := func(s *scene, name string, pid, gpu, mib int) {
		s.origin = sample.FromTable
		row := s.Hold(pid, gpu, mib)
		row.Name, row.Owner = name, 0
	}
	launch := func(s *scene, mib int, pids ...int) []int {
		for i, pid := range pids {
			gpu := i + 3 - len(pids)
			hold(s, ours, pid, gpu, mib)
			if gpu > 0 {
				hold(s, ours, pid, 0, 260)
			}
		}
		return pids
	}
	const three, two = "unknown 0?@0 1?@1 2?@2", "unknown 0?@1 1?@2"
	first := func(name string, pid int) func(*scene) {
		return func(s *scene) {
			hold(s, name, pid, 0, 9000)
			launch(s, 9000, 5101, 5102)
		}
	}
	twice := func(pid int) func(*scene) {
		return func(s *scene) {
			launch(s, 9000, 100, 101, 102)
			launch(s, 430, pid, pid+1, pid+2)
		}
	}
	for name, c := range map[string]struct {
		build func(*scene)
		want  string
	}{
		"another python":      {first("python", 5100), two},
		"another, cut short":  {first("...nvs/serve/bin/python", 5100), two},
		"the same, cut short": {first("...nvs/train/bin/python", 5100), three},
		"the same, far away":  {first(ours, 900), two},
		"two far apart":       {twice(36000), three + "; " + three},
		"two close together":  {twice(200), three + "; " + three},
		"two ranks on each GPU": {func(s *scene) {
			for i := range 4 {
				hold(s, ours, 100+i, 0, 636)
				hold(s, ours, 100+i, 1+i/2, 4122)
			}
		}, "unknown 0?@1 1?@1 2?@2 3?@2"},
		"one, slow to start": {func(s *scene) { launch(s, 9000, 100, 3000, 6100) }, three},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 3)
			c.build(s)
			equal(t, "jobs", describeJobs(s.look()), c.want)
		})
	}
}
