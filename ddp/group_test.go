package ddp_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const spawned = "python3 -c spawn_main() --multiprocessing-fork"

func frontEnd(command string) func(*scene) []int {
	return func(s *scene) []int {
		return s.place(9000, s.Torchrun(sim.Launch{Ranks: 2, Agent: sim.Process{Command: command}}).Ranks...)
	}
}

// wrappers starts torchrun with a shell in the place of each rank.
func (s *scene) wrappers(agent sim.Process) sim.Job {
	job := s.Torchrun(sim.Launch{Ranks: 2, Agent: agent})
	for _, pid := range job.Ranks {
		s.Process(pid).Name, s.Process(pid).Args = "bash", []string{"bash", "run.sh"}
	}
	return job
}

func (s *scene) underEach(parents []int, command string) []int {
	var pids []int
	for _, parent := range parents {
		pids = append(pids, s.run(parent, command))
	}
	return pids
}

// declared starts two ranks whose variables follow a format, in which %[1]d is the rank.
func (s *scene) declared(parent int, format string) []int {
	return s.place(9000, s.pair(parent, func(i int) sim.Process {
		return sim.Process{Command: "python3 train.py", Vars: vars(format, i)}
	})...)
}

// commands starts two holders whose command lines follow a format.
func (s *scene) commands(parent int, format string, access sample.VarsAccess) []int {
	return s.place(9000, s.pair(parent, func(i int) sim.Process {
		return sim.Process{Command: fmt.Sprintf(format, i), VarsAccess: access}
	})...)
}

func (s *scene) stepd() int {
	return s.Start(1, sim.Process{Command: "slurmstepd: [812.0]", Name: "slurmstepd"})
}

func (s *scene) lightning(access sample.VarsAccess) []int {
	parent := s.Start(s.Shell, sim.Process{Command: "python3 train.py --lr 3", VarsAccess: access})
	return s.place(9000, append([]int{parent}, s.pair(parent, func(i int) sim.Process {
		return sim.Process{
			Command: "python3 /src/train.py --lr 3", VarsAccess: access,
			Vars: vars("LOCAL_RANK=%d NODE_RANK=0 WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 MASTER_PORT=4711", i+1),
		}
	})...)...)
}

func TestTorchrun(t *testing.T) {
	runGroupingCases(t, []groupingCase{
		{name: "plain", build: frontEnd(""), jobs: "torchrun 0@0 1@1"},
		{name: "as a module", build: frontEnd("python3 -m torch.distributed.run"), jobs: "torchrun 0@0 1@1"},
		{name: "legacy", build: frontEnd("python3 -m torch.distributed.launch"), jobs: "torch.distributed.launch 0@0 1@1"},
		{name: "accelerate", build: frontEnd("python3 /bin/accelerate launch"), jobs: "accelerate 0@0 1@1"},
		{name: "one rank", jobs: "torchrun 0@0", build: func(s *scene) []int { return s.torchrun(1, 9000).Ranks }},
		{name: "no GPU in use", build: func(s *scene) []int { s.Torchrun(sim.Launch{Ranks: 2}); return nil }},
		{name: "a rank still starting", jobs: "torchrun 0@0 1@-", build: func(s *scene) []int {
			job := s.Torchrun(sim.Launch{Ranks: 2})
			s.place(9000, job.Ranks[0])
			return job.Ranks
		}},
		{name: "one node of two", jobs: "torchrun 2@0 3@1", build: func(s *scene) []int {
			return s.place(9000, s.Torchrun(sim.Launch{Ranks: 2, Node: 1, Nodes: 2}).Ranks...)
		}},
		{name: "two jobs on one port", jobs: "torchrun 0@0 1@1; torchrun 0@2 1@3", build: func(s *scene) []int {
			return s.place(9000, slices.Concat(s.Torchrun(sim.Launch{Ranks: 2}).Ranks, s.Torchrun(sim.Launch{Ranks: 2}).Ranks)...)
		}},
		{name: "two agents of one job", jobs: "torchrun 0@0 1@1 2@2 3@3", build: func(s *scene) []int {
			second := s.Torchrun(sim.Launch{Ranks: 2, Node: 1, Nodes: 2})
			return s.place(9000, slices.Concat(s.Torchrun(sim.Launch{Ranks: 2, Nodes: 2}).Ranks, second.Ranks)...)
		}},
		{name: "loader workers", jobs: "torchrun 0@0 1@1", build: func(s *scene) []int {
			job := s.torchrun(2, 9000)
			s.Loaders(job.Ranks[0], 3)
			s.underEach(job.Ranks, "python3 -u train.py") // those of an old PyTorch have no name
			return job.Ranks
		}},
		{name: "wrapper", jobs: "torchrun 0@0 1@1", build: func(s *scene) []int {
			return s.place(9000, s.underEach(s.wrappers(sim.Process{}).Ranks, "python3 train.py")...)
		}},
		{name: "wrapper that starts tee first", jobs: "torchrun 0@0 1@1", build: func(s *scene) []int {
			shells := s.wrappers(sim.Process{}).Ranks
			s.underEach(shells, "tee rank.log")
			return s.place(9000, s.underEach(shells, "python3 train.py")...)
		}},
		{name: "under srun", jobs: "torchrun 0@0 1@1", build: func(s *scene) []int {
			s.Shell = s.stepd()
			slurm := vars("SLURM_JOB_ID=812 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_LOCALID=0 SLURM_NTASKS=2 RANK=1")
			return s.place(9000, s.underEach(s.wrappers(sim.Process{Vars: slurm}).Ranks, "python3 train.py")...)
		}},
		{name: "run-path", jobs: "torchrun 0?@0 1?@1", build: func(s *scene) []int {
			return s.place(9000, s.Spawn(sim.Process{Command: "python3 torchrun --run-path train.py", Name: "pt_elastic"}, 2).Ranks...)
		}},
		{name: "elastic_launch as pid 1", jobs: "torchrun 0@0 1@1", build: func(s *scene) []int {
			s.Process(1).Name, s.Process(1).Args = "python3", []string{"python3", "launch.py"}
			return s.place(9000, s.StartRanks(1, sim.Launch{Ranks: 2}, 0)...)
		}},
	})
}

func TestOtherLaunchers(t *testing.T) {
	const master = " WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500"
	runGroupingCases(t, []groupingCase{
		{name: "mp.spawn", jobs: "mp.spawn 0?@0 1?@1 2?@2", build: func(s *scene) []int {
			return s.place(9000, s.Spawn(sim.Process{Command: "python3 train.py"}, 3).Ranks...)
		}},
		{name: "mp.spawn after a Manager", jobs: "mp.spawn 0?@0 1?@1", build: func(s *scene) []int {
			return s.place(9000, s.Spawn(sim.Process{Command: "python3 train.py"}, 3).Ranks[1:]...)
		}},
		{name: "mp.spawn from a retitled parent", jobs: "mp.spawn 0?@0 1?@1", build: func(s *scene) []int {
			return s.place(9000, s.Spawn(sim.Process{Command: "alice-tts", Name: "alice-tts"}, 2).Ranks...)
		}},
		{name: "mp.spawn with the node's rank in argv", jobs: "mp.spawn 0?@0 1?@1", build: func(s *scene) []int {
			return s.place(9000, s.Spawn(sim.Process{Command: "python3 main.py --world-size 2 --rank 1"}, 2).Ranks...)
		}},
		{name: "mp.spawn in a pod that sets RANK", jobs: "mp.spawn 0?@0 1?@1 2?@-", build: func(s *scene) []int {
			job := s.Spawn(sim.Process{Command: "python3 train.py", Vars: vars("RANK=1" + master)}, 3)
			s.place(9000, job.Ranks[:2]...)
			return job.Ranks
		}},
		{name: "fork", jobs: "mp.fork 0?@0 1?@1", build: func(s *scene) []int {
			parent := s.run(s.Shell, "python3 train.py")
			return s.place(9000, s.underEach([]int{parent, parent}, "python3 train.py")...)
		}},
		{name: "Lightning ddp", jobs: "lightning 0?@0 1@1 2@2", build: func(s *scene) []int { return s.lightning(sample.VarsRead) }},
		{name: "Lightning ddp_spawn", jobs: "mp.spawn 0?@0 1?@1", build: func(s *scene) []int {
			job := s.Spawn(sim.Process{Command: "python3 train.py", Vars: vars("MASTER_PORT=4711")}, 2)
			for local, pid := range job.Ranks {
				s.Start(pid, sim.Process{Command: spawned, Vars: vars("LOCAL_RANK=%d NODE_RANK=0 WORLD_SIZE=2", local)})
			}
			return s.place(9000, job.Ranks...)
		}},
		{name: "ranks in argv", jobs: "multiproc 0@0 1@1", build: func(s *scene) []int {
			return s.commands(s.run(s.Shell, "python3 -m multiproc train.py"), "python3 train.py --n_gpus=2 --rank=%d", sample.VarsRead)
		}},
		{name: "ranks in argv with no size", jobs: "multiproc 0@0 1@1", build: func(s *scene) []int {
			return s.commands(s.Shell, "python3 train.py --rank %d", sample.VarsRead)
		}},
		{name: "DeepSpeed", jobs: "deepspeed 0@0 1@1", build: func(s *scene) []int {
			parent := s.run(s.Shell, "python3 -u -m deepspeed.launcher.launch train.py")
			return s.declared(parent, "RANK=%[1]d LOCAL_RANK=%[1]d LOCAL_SIZE=2 CROSS_RANK=0"+master)
		}},
		{name: "srun", jobs: "srun 0@0 1@1", build: func(s *scene) []int {
			return s.declared(s.stepd(), "SLURM_JOB_ID=812 SLURM_STEP_ID=0 SLURM_PROCID=%[1]d SLURM_LOCALID=%[1]d SLURM_NTASKS=2")
		}},
		{name: "Open MPI", jobs: "mpirun 0@0 1@1", build: func(s *scene) []int {
			parent := s.Start(s.Shell, sim.Process{Command: "mpirun -np 2 python3 train.py", Name: "mpirun"})
			return s.declared(parent, "OMPI_COMM_WORLD_RANK=%[1]d OMPI_COMM_WORLD_LOCAL_RANK=%[1]d OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=7")
		}},
		{name: "Paddle", jobs: "paddle 0@0 1@1", build: func(s *scene) []int {
			parent := s.run(s.Shell, "python3 -m paddle.distributed.launch train.py")
			return s.declared(parent, "PADDLE_TRAINER_ID=%[1]d PADDLE_LOCAL_RANK=%[1]d PADDLE_TRAINERS_NUM=2")
		}},
		{name: "a parent that trains as rank 0", jobs: "multiproc 0?@0 1@1", build: func(s *scene) []int {
			parent := s.run(s.Shell, "python3 train.py --n_gpus=2")
			return s.place(9000, parent, s.run(parent, "python3 train.py --n_gpus=2 --rank=1"))
		}},
		{name: "a parent fuller than its ranks", jobs: "mp.spawn 0?@0 1?@1", findings: "stray! GPU 0 9500", build: func(s *scene) []int {
			job := s.Spawn(sim.Process{Command: "python3 train.py"}, 2)
			s.Hold(job.Launcher, 0, 9500)
			return s.place(9000, job.Ranks...)
		}},
		{name: "Horovod", jobs: "horovod 0@0 1@1", build: func(s *scene) []int {
			const command = "python3 /bin/horovodrun -np 2"
			parent := s.run(s.Shell, command)
			var pids []int
			for rank := range 2 {
				own := vars("HOROVOD_RANK=%[1]d HOROVOD_LOCAL_RANK=%[1]d HOROVOD_SIZE=2 HOROVOD_GLOO_RENDEZVOUS_PORT=9", rank)
				own["HOROVOD_LOCAL_SIZE"] = "2"
				pids = append(pids, s.Start(s.run(parent, command), sim.Process{Command: "python3 train.py", Vars: own}))
			}
			return s.place(9000, pids...)
		}},
		{name: "shell loop", jobs: "env 0@0 1@1", build: func(s *scene) []int { return s.declared(s.shell(s.Shell), "RANK=%d"+master) }},
		{name: "shell loop that has exited", jobs: "env 0@0 1@1", build: func(s *scene) []int { return s.declared(1, "RANK=%d"+master) }},
		{name: "Ray", jobs: "ray 0?@0 1?@1", build: func(s *scene) []int {
			raylet := s.Start(1, sim.Process{Command: "/ray/raylet", Name: "raylet"})
			s.Hold(s.run(raylet, "ray::Predictor"), 3, 4000)
			return s.place(9000, s.underEach([]int{raylet, raylet}, "ray::RayTrainWorker")...)
		}},
		{name: "vLLM", jobs: "vllm 0@0 1@1", build: func(s *scene) []int {
			return s.commands(s.run(s.run(s.Shell, "python3 /bin/vllm serve"), "VLLM::EngineCore"), "VLLM::Worker_TP%d", sample.VarsWiped)
		}},
		{name: "SGLang", jobs: "sglang 0?@0 1?@1", build: func(s *scene) []int {
			return s.commands(s.run(s.Shell, "python3 -m sglang.launch_server"), "sglang::scheduler_DP%d_TP0", sample.VarsWiped)
		}},
	})
}

func TestWhatIsNoJob(t *testing.T) {
	sweep := func(format string) func(*scene) []int {
		return func(s *scene) []int { s.commands(s.shell(s.Shell), format, sample.VarsRead); return nil }
	}
	runGroupingCases(t, []groupingCase{
		{name: "sweep", build: sweep("python3 train.py --seed %d")},
		{name: "sweep of LoRA ranks", build: sweep("python3 train.py --rank 1%d")},
		{name: "sweep with one local rank", build: sweep("python3 train.py --local_rank 0 --seed %d")},
		{name: "sweep of worlds of one", build: func(s *scene) []int {
			s.declared(s.Shell, "RANK=0 LOCAL_RANK=0 WORLD_SIZE=1 MASTER_PORT=2950%d")
			return nil
		}},
		{name: "sweep in a batch script", build: func(s *scene) []int {
			s.declared(s.shell(s.stepd()), "SLURM_JOB_ID=812 SLURM_PROCID=0 SLURM_NTASKS=4 SEED=%d")
			return nil
		}},
		{name: "sweep from a Python driver", build: func(s *scene) []int {
			s.commands(s.run(s.Shell, "python3 sweep.py"), "python3 train.py --seed %d", sample.VarsRead)
			return nil
		}},
		{name: "notebooks", build: func(s *scene) []int {
			s.commands(s.run(s.Shell, "python3 /bin/jupyter-lab"), "python3 -m ipykernel_launcher -f %d.json", sample.VarsRead)
			return nil
		}},
		{name: "DataParallel", build: func(s *scene) []int {
			pid := s.run(s.Shell, "python3 train.py")
			s.Hold(pid, 0, 11385)
			s.Hold(pid, 1, 2976)
			return nil
		}},
		{name: "one process whose nameless workers hold contexts", build: func(s *scene) []int {
			pid := s.place(9000, s.run(s.Shell, "python3 train.py"))[0]
			for _, worker := range s.underEach([]int{pid, pid}, spawned) {
				s.Hold(worker, 0, 520)
			}
			return nil
		}},
	})
}

func TestHelpersWithContexts(t *testing.T) {
	for name, c := range map[string]struct {
		holders         func(s *scene, job sim.Job) []int
		finding, advice string
	}{
		"loader workers": {
			func(s *scene, job sim.Job) []int {
				return append(s.Loaders(job.Ranks[0], 12), s.Loaders(job.Ranks[1], 12)...)
			},
			"stray! ranks 0-1 GPU 0 12480", "DataLoader workers",
		},
		"compile worker": {
			func(s *scene, job sim.Job) []int {
				return []int{s.run(job.Ranks[1], "python3 /torch/_inductor/compile_worker/__main__.py")}
			},
			"stray! rank 1 GPU 0 520", "torch.compile",
		},
		"nameless workers": {
			func(s *scene, job sim.Job) []int { return s.underEach([]int{job.Ranks[1], job.Ranks[1]}, spawned) },
			"stray! rank 1 GPU 0 1040", "subprocess",
		},
		"launcher": {func(_ *scene, job sim.Job) []int { return []int{job.Launcher} }, "stray! GPU 0 520", "The launcher"},
	} {
		for launcher, launch := range map[string]func(*scene) sim.Job{
			"torchrun": func(s *scene) sim.Job { return s.Torchrun(sim.Launch{Ranks: 2}) },
			"mp.spawn": func(s *scene) sim.Job { return s.Spawn(sim.Process{Command: "python3 train.py"}, 2) },
		} {
			t.Run(name+" under "+launcher, func(t *testing.T) {
				s := newScene(t, 2)
				job := launch(s)
				s.place(9000, job.Ranks...)
				for _, pid := range c.holders(s, job) {
					s.Hold(pid, 0, 520)
				}
				st := s.expect(time.Second, c.finding)
				equal(t, "jobs", len(st.Jobs), 1)
				contains(t, st.Findings[0].Advice[0], c.advice)
			})
		}
	}
}

func TestVirtualLocalRank(t *testing.T) {
	s := newScene(t, 2)
	for _, pid := range s.torchrun(2, 9000).Ranks {
		s.Process(pid).Vars["LOCAL_RANK"] = "0"
	}
	equal(t, "local rank", s.look().Jobs[0].Ranks[1].Local.Or(-1), 1)
}

func TestElasticRestartKeepsJobAndHistory(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 20000)
	s.Loaders(job.Ranks[1], 1)
	before := s.pass(time.Minute).Jobs[0]
	s.Kill(job.Ranks...)
	equal(t, "phase between attempts", s.look().Jobs[0].Phase, state.Starting)
	fresh := s.place(9000, s.StartRanks(job.Launcher, sim.Launch{Ranks: 2}, 1)...)
	st := s.pass(time.Minute)
	equal(t, "jobs", describeJobs(st), "torchrun 0@0 1@1")
	after := st.Jobs[0]
	equal(t, "id", after.ID, before.ID)
	equal(t, "attempt", after.Attempt, 1)
	equal(t, "pid", after.Ranks[1].PID.Or(0), fresh[1])
	equal(t, "first attempt's memory", after.Ranks[1].History.Of(figure.RankMemory).At(start).High, 20000*sample.MiB)
	s.neverRaised()
}

func TestWrappersThatRunOneProgramAfterAnother(t *testing.T) {
	s := newScene(t, 2)
	shells := s.wrappers(sim.Process{}).Ranks
	first := s.place(9000, s.underEach(shells, "python3 prepare.py")...)
	s.look()
	for rank, shell := range shells {
		s.Kill(first[rank])
		s.look()
		s.Hold(s.run(shell, "python3 train.py"), rank, 9000)
		s.pass(10 * time.Second)
	}
	equal(t, "jobs", describeJobs(s.pass(time.Minute)), "torchrun 0@0 1@1")
	s.neverRaised()
}

func TestRanksThatArriveOneByOneLeaveOneJob(t *testing.T) {
	for _, command := range []string{"python3 train.py", "python3 main.py --world-size 2 --rank 1"} {
		s := newScene(t, 3)
		for gpu, pid := range s.Spawn(sim.Process{Command: command}, 3).Ranks {
			s.Hold(pid, gpu, 9000)
			s.pass(3 * time.Second)
		}
		st := s.pass(time.Minute)
		equal(t, "jobs", describeJobs(st), "mp.spawn 0?@0 1?@1 2?@2")
		equal(t, "jobs, lone and ended ones included", len(st.Jobs), 1)
		s.neverRaised()
	}
}

func TestJobIDIsTheSameInEveryInvocation(t *testing.T) {
	ids := func() [2]string {
		s := newScene(t, 2)
		s.torchrun(2, 9000)
		s.torchrun(2, 9000)
		jobs := s.look().Jobs
		return [2]string{jobs[0].ID, jobs[1].ID}
	}
	first := ids()
	equal(t, "ids", ids(), first)
	if first[0] == first[1] {
		t.Errorf("two jobs share the id %s", first[0])
	}
}
