package demo

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// hostLeak is a Slurm job whose loader workers slowly copy a Python list, on a host with RAM to spare.
func hostLeak(s *stage) func(time.Duration) {
	const (
		limitBytes       = 128 * sample.GiB
		workerMiBPerHour = 2100
	)
	n := s.node("node7", 4, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "train.py --data laion.json", Ranks: 4})
	var workers []int
	for _, pid := range job.Ranks {
		workers = append(workers, n.Loaders(pid, 4)...)
	}
	for _, pid := range job.All() {
		n.Process(pid).SlurmJob = "48213"
	}
	othersBytes := n.Load.RAMUsedBytes.Or(0) / 4
	plan := course{epochs: 90, steps: 600, epoch: 5 * time.Minute, log: "slurm-48213.out"}
	s.epoch = plan.epoch
	return func(age time.Duration) {
		if len(job.Ranks) == 0 {
			return
		}
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 43100+rank*60))
		}
		for _, pid := range workers {
			n.Reside(pid, 880+int(age.Hours()*workerMiBPerHour))
		}
		var usedBytes int64
		for _, p := range n.Processes {
			usedBytes += p.Usage.OwnBytes.Or(0)
		}
		n.Load.RAMUsedBytes = opt.Of(othersBytes + usedBytes)
		n.Cgroups = sample.Pools{{Quota: sample.Quota{UsedBytes: min(usedBytes, limitBytes), LimitBytes: limitBytes}, PIDs: job.Ranks}}
		s.print(n, job, plan, age)
		if usedBytes >= limitBytes {
			n.Kill(workers...)
			n.Crash(sample.Exit{HostOOMKills: 1}, job.All()...)
			n.Load.RAMUsedBytes = opt.Of(othersBytes)
			n.Cgroups = nil
			vacate(n, &job)
		}
	}
}
