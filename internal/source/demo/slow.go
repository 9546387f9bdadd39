package demo

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// straggler has one rank reach the large images of its shard, which it warps on the CPU.
func straggler(s *stage) func(time.Duration) {
	const slowRank, slowFrom = 1, 16 * time.Minute
	n := s.node("node7", 4, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "train.py --config large.yaml --batch-size 48", Ranks: 4})
	code := newScript("train.py")
	usual := code.training()
	waiting := routine{{percent: 7, stack: code.forward}, {percent: 12, stack: code.backward}, {percent: 3, stack: code.step}, {stack: code.item}}
	warping := append(routine{{percent: 48, stack: sim.Call(code.line(90), project+"augment.py", 57, "warp")}}, waiting...)
	plan := course{epochs: 90, steps: 5004, epoch: 100 * time.Minute, log: "train.log"}
	plan.slowFromStep = plan.stepsDone(slowFrom)
	s.epoch = plan.epoch
	return func(age time.Duration) {
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 41000+60*rank))
			switch {
			case age < slowFrom:
				s.read(n, usual, usualReadPeriod, pid)
			case rank == slowRank:
				work(n, rank, 49+s.noise.IntN(5), 330)
				s.read(n, warping, usualReadPeriod, pid)
			default: // a GPU that waits in NCCL reads as busy
				work(n, rank, 100, 385)
				s.read(n, waiting, usualReadPeriod, pid)
			}
		}
		s.print(n, job, plan, age-max(age-slowFrom, 0)/2) // its steps take twice as long
	}
}

// starved has too few workers to decode its clips.
func starved(s *stage) func(time.Duration) {
	n := s.node("node7", 4, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "train.py --num-workers 2", Ranks: 4})
	for _, pid := range job.Ranks {
		n.Loaders(pid, 2)
	}
	code := newScript("train.py")
	waiting := routine{
		{percent: 62, stack: code.loader, worker: code.inWorker(31, "decode")},
		{percent: 6, stack: code.forward}, {percent: 10, stack: code.backward}, {stack: code.item},
	}
	plan := course{epochs: 30, steps: 1800, epoch: 70 * time.Minute, log: "train.log"}
	s.epoch = plan.epoch
	s.workerCPUPercent = 91
	return func(age time.Duration) {
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 33400+50*rank))
			work(n, rank, 27+s.noise.IntN(20), 260)
		}
		s.read(n, waiting, usualReadPeriod, job.Ranks...)
		s.print(n, job, plan, age)
	}
}

// hang has one rank's loader wait for a file that never opens.
func hang(s *stage) func(time.Duration) {
	const stuckRank, stuckFrom = 2, 20 * time.Minute
	n := s.node("node7", 4, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 4})
	for _, pid := range job.Ranks {
		n.Loaders(pid, 2)
	}
	code := newScript("train.py")
	stuck := routine{{stack: code.loader, worker: code.inWorker(22, "read_clip")}}
	waiting := standingAt(code.item)
	return func(age time.Duration) {
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 52100+80*rank))
			if age < stuckFrom {
				continue
			}
			n.Load.CPUPercent = opt.Of(3)
			s.busy[n.Process(pid).Program] = false
			if rank == stuckRank {
				work(n, rank, 0, 70)
				s.read(n, stuck, usualReadPeriod, pid)
			} else {
				work(n, rank, 100, 118+rank)
				s.read(n, waiting, usualReadPeriod, pid)
			}
		}
		s.print(n, job, usualCourse(90, 640), min(age, stuckFrom))
	}
}

// work sets the load of a GPU that one process holds.
func work(n *sim.Node, gpu, utilPercent, watts int) {
	n.Work(gpu, utilPercent, watts)
	n.GPUs[gpu].Rows[0].SMPercent = opt.Of(utilPercent)
}
