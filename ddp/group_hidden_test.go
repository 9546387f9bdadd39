package ddp_test

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// contained starts two ranks in a container. They hold nothing yet.
func (s *scene) contained() sim.Job {
	s.Host.InContainer = true
	job := s.Torchrun(sim.Launch{Ranks: 2})
	for _, pid := range job.Ranks {
		s.Process(pid).OpensGPU = true
	}
	return job
}

// die ends a process whose memory the driver goes on listing.
func (s *scene) die(pid, gpu, mib int) {
	s.Kill(pid)
	s.Hold(pid, gpu, mib)
}

func TestContainers(t *testing.T) {
	const jobs, lift = "torchrun 0@0 1@1", "--pid=host"
	runGroupingCases(t, []groupingCase{
		{name: "all correct", jobs: jobs, build: func(s *scene) []int { return s.place(9000, s.contained().Ranks...) }},
		{name: "host pids", jobs: jobs, findings: "stray! rank 1 GPU 0 520", limit: lift, build: func(s *scene) []int {
			s.place(9000, 3912001, 3912002)
			s.Hold(3912002, 0, 520)
			return s.contained().Ranks
		}},
		{name: "host pids among other tenants", jobs: jobs, limit: "outside this container", build: func(s *scene) []int {
			s.place(30000, 1200001, 2500001, 2500002)
			s.place(9000, 3912001, 3912002)
			return s.contained().Ranks
		}},
		{name: "host pid that equals a local one", jobs: jobs, limit: lift, build: func(s *scene) []int {
			innocent := s.run(s.Shell, "vim")
			s.Hold(innocent, 0, 9000).Owner = 0
			s.Hold(3912002, 1, 9000)
			return s.contained().Ranks
		}},
		{name: "zero for every process", jobs: jobs, findings: "skew! rank 1 GPU 1 7398", limit: "gives 0", build: func(s *scene) []int {
			s.UnlistedMiB = map[int]int{0: 38335, 1: 45733}
			return s.place(0, s.contained().Ranks...)
		}},
		{name: "no mapping at all", jobs: "unknown 0?@0 1?@1", findings: "stray! rank 1 GPU 0 520", limit: lift, build: func(s *scene) []int {
			s.Host.InContainer = true
			s.Hold(3912002, 0, 520)
			return s.place(9000, 3912001, 3912002)
		}},
		{name: "a pid that cannot be paired is no orphan", limit: lift, build: func(s *scene) []int {
			s.Host.InContainer = true
			s.pair(1, func(int) sim.Process { return sim.Process{Command: "python3 train.py", OpensGPU: true} })
			s.place(9000, 3912001)
			return nil
		}},
	})
}

func TestGuessedPIDsAreMarked(t *testing.T) {
	s := newScene(t, 2)
	s.contained()
	s.place(9000, 3912001, 3912002)
	equal(t, "pid inferred", s.look().Jobs[0].Ranks[0].PIDInferred, true)
}

func TestHiddenVariables(t *testing.T) {
	const denied = "Another user's variables"
	hidden := func(access sample.VarsAccess, command string) func(*scene) []int {
		return func(s *scene) []int {
			return s.place(9000, s.Torchrun(sim.Launch{Ranks: 2, Agent: sim.Process{Command: command, VarsAccess: access}}).Ranks...)
		}
	}
	runGroupingCases(t, []groupingCase{
		{name: "denied", jobs: "torchrun 0?@0 1?@1", limit: denied, build: hidden(sample.VarsDenied, "")},
		{
			name: "denied on a second node", jobs: "torchrun 2?@0 3?@1", limit: denied,
			build: hidden(sample.VarsDenied, "python3 torchrun --nnodes 2 --node-rank 1 --nproc-per-node 2"),
		},
		{name: "wiped", jobs: "torchrun 0?@0 1?@1", limit: "SPT_NOENV", build: hidden(sample.VarsWiped, "")},
		{name: "wiped under a wrapper", jobs: "torchrun 0@0 1@1", build: func(s *scene) []int {
			var pids []int
			for _, shell := range s.wrappers(sim.Process{}).Ranks {
				pids = append(pids, s.Start(shell, sim.Process{Command: "trainer", VarsAccess: sample.VarsWiped}))
			}
			return s.place(9000, pids...)
		}},
		{name: "denied Lightning", jobs: "lightning 0?@0 1?@1 2?@2", limit: denied, build: func(s *scene) []int {
			return s.lightning(sample.VarsDenied)
		}},
		{name: "denied srun", jobs: "srun 0?@0 1?@1", limit: denied, build: func(s *scene) []int {
			return s.commands(s.stepd(), "python3 train.py --tag %d", sample.VarsDenied)
		}},
		{name: "hidepid in a container", limit: "hidepid", build: func(s *scene) []int {
			s.Host.HidesPIDs, s.Host.InContainer = true, true
			s.place(9000, 4001, 4002)
			return nil
		}},
		{name: "hidepid", limit: "hidepid", build: func(s *scene) []int {
			s.Host.HidesPIDs = true
			s.place(9000, 4001, 4002)
			return nil
		}},
	})
}

func TestUnusualCards(t *testing.T) {
	runGroupingCases(t, []groupingCase{
		{name: "MIG", jobs: "torchrun 0@0 1@0", limit: "MIG", build: func(s *scene) []int {
			job := s.Torchrun(sim.Launch{Ranks: 2})
			for id, pid := range job.Ranks {
				s.GPUs[0].Instances = append(s.GPUs[0].Instances, sample.Instance{ID: id})
				s.Hold(pid, 0, 9000).Instance = opt.Of(id)
			}
			return job.Ranks
		}},
		{name: "MPS", jobs: "torchrun 0@0 1@0", build: func(s *scene) []int {
			s.Hold(s.run(1, "nvidia-cuda-mps-server"), 0, 30)
			job := s.Torchrun(sim.Launch{Ranks: 2})
			for _, pid := range job.Ranks {
				s.Hold(pid, 0, 9000).Kinds = sample.MPSClient
			}
			return job.Ranks
		}},
		{name: "WSL2", jobs: "torchrun 0@0 1@1", limit: "WSL2", build: func(s *scene) []int {
			job := s.Torchrun(sim.Launch{Ranks: 2})
			for _, pid := range job.Ranks {
				s.Hold(pid, 1, 0).Bytes = opt.Value[int64]{}
				s.Hold(pid, 0, 0).Bytes = opt.Value[int64]{}
			}
			return job.Ranks
		}},
		{name: "unified memory", jobs: "torchrun 0@0", limit: "no total", build: func(s *scene) []int {
			s.GPUs[0].Memory = sample.Memory{}
			return s.torchrun(1, 100000).Ranks
		}},
	})
}

func TestSandboxPIDIsNoRanks(t *testing.T) {
	s := newScene(t, 2)
	s.contained()
	for gpu := range 2 {
		s.Hold(1, gpu, 9000).Owner = 0
	}
	equal(t, "jobs", describeJobs(s.expect(time.Second, "")), "torchrun 0@- 1@-")
}

func TestWorkersOfOtherRanksKeepNothing(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	s.Loaders(job.Ranks[0], 1)
	holder := s.Loaders(job.Ranks[1], 1)[0]
	s.Kill(job.All()...)
	s.Hold(job.Ranks[1], 1, 9000)
	equal(t, "pid", s.expect(time.Second, "orphan! rank 1 GPU 1 9000").Findings[0].Where[0].PID.Or(0), holder)
}

func TestIdleGPUOfALog(t *testing.T) {
	for _, c := range []struct {
		watts, idleMiB int
		want           string
	}{
		{110, 12000, "unknown 0?@0 1?@1 2?@2"},
		{110, 20000, "unknown 0?@0 1?@1"},
		{600, 12000, "unknown 0?@0 1?@1"},
	} {
		s := newScene(t, 3)
		s.origin, s.UnlistedMiB = sample.FromGPULog, map[int]int{0: 12000, 1: 12000, 2: c.idleMiB}
		s.Work(0, 100, c.watts)
		s.Work(1, 100, c.watts)
		s.Work(2, 0, 70)
		equal(t, "jobs", describeJobs(s.expect(time.Minute, "")), c.want)
	}
}

func TestLaunchersThatDiedUnwatched(t *testing.T) {
	const orphans = "orphan! ranks 0-1 GPUs 0-1 18000"
	runGroupingCases(t, []groupingCase{
		{name: "mpirun", jobs: "mpirun 0@0 1@1", findings: orphans, build: func(s *scene) []int {
			return s.declared(1, "OMPI_COMM_WORLD_RANK=%[1]d OMPI_COMM_WORLD_LOCAL_RANK=%[1]d OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=7")
		}},
		{name: "DeepSpeed under a subreaper", jobs: "deepspeed 0@0 1@1", findings: orphans, build: func(s *scene) []int {
			reaper := s.Start(1, sim.Process{Command: "/lib/systemd/systemd --user", Name: "systemd"})
			return s.declared(reaper, "RANK=%[1]d LOCAL_RANK=%[1]d LOCAL_SIZE=2 CROSS_RANK=0 MASTER_PORT=9")
		}},
		{name: "Lightning's parent", jobs: "lightning 1@0", findings: "missing_rank! rank 0", build: func(s *scene) []int {
			own := vars("LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2 MASTER_PORT=9")
			return s.place(9000, s.Start(1, sim.Process{Command: "python3 /src/train.py", Vars: own}))
		}},
	})
}

func TestWhatTheDeadLeave(t *testing.T) {
	const jobs, orphans = "torchrun 0@0 1@1", "orphan! ranks 0-1 GPUs 0-1 18000"
	runGroupingCases(t, []groupingCase{
		{name: "agent killed", jobs: jobs, findings: orphans, build: func(s *scene) []int {
			job := s.torchrun(2, 9000)
			s.Kill(job.Launcher)
			return job.Ranks
		}},
		{name: "agent killed above wrappers", jobs: jobs, findings: orphans, build: func(s *scene) []int {
			job := s.wrappers(sim.Process{})
			s.Kill(job.Launcher)
			return s.place(9000, s.underEach(job.Ranks, "python3 train.py")...)
		}},
		{name: "subreaper", jobs: jobs, findings: orphans, build: func(s *scene) []int {
			reaper := s.Start(1, sim.Process{Command: "/lib/systemd/systemd --user", Name: "systemd"})
			return s.place(9000, s.StartRanks(reaper, sim.Launch{Ranks: 2}, 0)...)
		}},
		{name: "beside a relaunch", jobs: jobs + "; " + jobs, findings: orphans, build: func(s *scene) []int {
			old := s.torchrun(2, 9000)
			s.Kill(old.Launcher)
			return append(old.Ranks, s.torchrun(2, 9000).Ranks...)
		}},
		{name: "nohup", jobs: jobs, build: func(s *scene) []int {
			job := s.torchrun(2, 9000)
			s.Process(job.Launcher).Parent = 1
			return job.Ranks
		}},
		{name: "mp.spawn's parent killed", jobs: "mp.spawn 0?@0 1?@1", findings: orphans, build: func(s *scene) []int {
			job := s.Spawn(sim.Process{Command: "python3 train.py"}, 2)
			for _, pid := range job.Ranks {
				s.Process(pid).Session = s.Shell
			}
			s.Kill(job.Launcher)
			return s.place(9000, job.Ranks...)
		}},
		{name: "a dead rank's workers", jobs: "torchrun", findings: "orphan! rank 0 GPU 0 9000", build: func(s *scene) []int {
			job := s.torchrun(1, 9000)
			s.Loaders(job.Ranks[0], 2)
			s.Kill(job.Launcher)
			s.die(job.Ranks[0], 0, 9000)
			return nil
		}},
		{name: "rank gone under torchrun", jobs: "torchrun 0@0", findings: "missing_rank rank 1", build: func(s *scene) []int {
			job := s.torchrun(2, 9000)
			s.Kill(job.Ranks[1])
			return job.Ranks[:1]
		}},
		{name: "rank gone under multiproc", jobs: "multiproc 0@0 1@1", findings: "missing_rank! rank 2", build: func(s *scene) []int {
			return s.commands(s.run(s.Shell, "python3 -m multiproc"), "python3 train.py --n_gpus=3 --rank=%d", sample.VarsRead)
		}},
	})
}

func TestPastedTables(t *testing.T) {
	type row struct{ gpu, pid, mib int }
	table := func(ranks []int, rows ...row) func(*scene) []int {
		return func(s *scene) []int {
			s.origin = sample.FromTable
			for _, r := range rows {
				held := s.Hold(r.pid, r.gpu, r.mib)
				held.Name, held.Owner = "python", 0
			}
			return ranks
		}
	}
	const limit = "A table has no ranks"
	runGroupingCases(t, []groupingCase{
		{
			name: "strays link pids", jobs: "unknown 0?@1 1?@2 2?@3", findings: "stray! ranks 1-2 GPU 1 2774", limit: limit,
			build: table([]int{900, 901, 902}, row{1, 900, 2885}, row{1, 901, 1387}, row{1, 902, 1387}, row{2, 901, 2889}, row{3, 902, 2889}),
		},
		{
			name: "skew between unlinked pids", jobs: "unknown 0?@0 1?@1", findings: "skew rank 1 GPU 1 6000", limit: limit,
			build: table([]int{900, 901}, row{0, 900, 9000}, row{1, 901, 15000}),
		},
		{name: "pids far apart", limit: limit, build: table(nil, row{0, 900, 9000}, row{1, 70000, 15000})},
		{name: "pid 1 on every GPU", limit: limit, build: table(nil, row{0, 1, 1512}, row{1, 1, 1512}, row{2, 1, 1512})},
	})
}
