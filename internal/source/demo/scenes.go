package demo

import (
	"fmt"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// contextMiB is what a CUDA context takes before any tensor.
const contextMiB = 520

// Scenes lists every scene, the default first.
func Scenes() []Scene {
	return []Scene{
		{"overview", "a stray, a heavy rank and a quiet second job", 29 * time.Minute, overview},
		{"healthy", "one job with nothing wrong", 55 * time.Minute, healthy},
		{"shared", "who is on which card, and which are free?", 350 * time.Minute, shared},
		{"rerun", "did the change help?", 105 * time.Minute, rerun},
		{"strays", "why are there so many processes on GPU 0?", 9 * time.Minute, strays},
		{"imbalance", "why is GPU 1 always fuller?", 170 * time.Minute, imbalance},
		{"full-card", "why does cuDNN fail on my desktop card?", 14 * time.Minute, fullCard},
		{"late-oom", "why did it run out of memory at epoch 156?", 13 * time.Hour, lateOOM},
		{"leak", "will it run out of memory, and when?", 85 * time.Minute, leak},
		{"host-leak", "will it be killed, with the host's RAM half empty?", 95 * time.Minute, hostLeak},
		{"two-gpus", "why do two GPUs take more memory each than one?", 50 * time.Minute, twoGPUs},
		{"straggler", "why is it slow, with one GPU less busy?", 24 * time.Minute, straggler},
		{"starved", "why is it slow, with every GPU half idle?", 12 * time.Minute, starved},
		{"hang", "why is it stuck?", 28 * time.Minute, hang},
		{"orphans", "what is still holding the cards?", 28 * time.Minute, orphans},
		Cluster(16),
	}
}

func overview(s *stage) func(time.Duration) {
	n := s.node("node7", 8, sim.H100())
	sick := n.Torchrun(sim.Launch{Script: "train.py --config conf/large.yaml", Ranks: 6})
	for _, pid := range sick.Ranks {
		n.Loaders(pid, 4)
	}
	code := newScript("train.py")
	training := code.training()
	barrier := standingAt(sim.Call(sim.Call(code.main, code.file, 52, "setup"), torch+"distributed/distributed_c10d.py", 4635, "barrier"))
	var well sim.Job
	return func(age time.Duration) {
		if age < 12*time.Second {
			s.read(n, barrier, startReadPeriod, sick.Ranks...)
			if age >= 4*time.Second {
				openFirstGPU(n, sick.Ranks...)
			}
			return
		}
		s.readLately(n, training, sick.Ranks...)
		for rank, pid := range sick.Ranks {
			mib := warmed(age, 39800+rank*310%900) + stairs(age, map[int]int{7 + 3*rank: 700, 26 - 2*rank: 420})
			if rank == 3 {
				mib += stairs(age, map[int]int{3: 6200, 6: 5100, 9: 2700})
			}
			s.train(n, pid, rank, mib)
		}
		s.print(n, sick, usualCourse(90, 1251), age)
		const later = 6 * time.Minute
		s.once("second job", age >= later, func() {
			agent := sim.Process{User: "guest", Vars: sample.Vars{"CUDA_VISIBLE_DEVICES": "6,7"}}
			well = n.Torchrun(sim.Launch{Script: "finetune.py", Ranks: 2, Port: 29501, Agent: agent})
		})
		for rank, pid := range well.Ranks {
			s.train(n, pid, 6+rank, warmed(age-later, 22040+60*rank))
		}
		s.print(n, well, course{epochs: 5, steps: 410, epoch: usualEpoch, log: "finetune.log"}, age-later)
	}
}

func healthy(s *stage) func(time.Duration) {
	n := s.node("node7", 8, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "pretrain.py --config conf/base.yaml", Ranks: 8})
	training := newScript("pretrain.py").training()
	return func(age time.Duration) {
		s.readLately(n, training, job.Ranks...)
		for rank, pid := range job.Ranks {
			mib := warmed(age, 45724)
			if age%(10*time.Minute) < 6*time.Second && age > time.Minute {
				mib += 528
			}
			s.train(n, pid, rank, mib)
		}
		s.print(n, job, usualCourse(40, 2400), age)
	}
}

// rerun is a script that is stopped, and run again with activation checkpointing.
func rerun(s *stage) func(time.Duration) {
	n := s.node("node7", 4, sim.H100())
	launch := sim.Launch{Script: "train.py --config large.yaml", Ranks: 4}
	job := n.Torchrun(launch)
	sizeMiB := 61200
	plan := usualCourse(90, 640)
	var began time.Duration
	return func(age time.Duration) {
		s.once("stop", age >= 58*time.Minute, func() {
			plan.interrupt(n, job, age)
			vacate(n, &job)
		})
		s.once("relaunch", age >= 63*time.Minute, func() {
			launch.Script += " --checkpoint-activations"
			job = n.Torchrun(launch)
			sizeMiB = 40900
			s.epoch = usualEpoch * 5 / 4 // the forward pass is computed twice
			plan.epoch = s.epoch
			began = age
		})
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age-began, sizeMiB+70*rank)+stairs(age-began, map[int]int{7: sizeMiB / 20}))
		}
		s.print(n, job, plan, age-began)
	}
}

// strays has a helper module that touches CUDA on import, before each rank chooses its device.
func strays(s *stage) func(time.Duration) {
	n := s.node("node3", 8, sim.Card{Name: "NVIDIA GeForce RTX 3090", TotalMiB: 24576, ReserveMiB: 320, CapWatts: 350})
	code := newScript("train_ms.py")
	training := code.training()
	importer := sim.Call(sim.Call(nil, code.file, 24, "<module>"), "<frozen importlib._bootstrap>", 1360, "_find_and_load")
	importing := standingAt(sim.Call(importer, project+"monotonic_align/__init__.py", 4, "<module>"))
	var job sim.Job
	return func(age time.Duration) {
		s.once("start", age >= 10*time.Second, func() {
			job = n.Spawn(sim.Process{Command: "python3 train_ms.py -c configs/vits2.json -m base", Vars: sample.Vars{"MASTER_PORT": "6060"}}, 8)
			openFirstGPU(n, job.Launcher)
		})
		s.once("import", age >= 16*time.Second, func() { openFirstGPU(n, job.Ranks...) })
		if age < 24*time.Second {
			s.read(n, importing, startReadPeriod, job.Ranks...)
			return
		}
		s.once("loaders", age >= 40*time.Second, func() {
			for _, pid := range job.Ranks {
				openFirstGPU(n, n.Loaders(pid, 1)...)
			}
		})
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 13900+40*rank))
		}
		s.readLately(n, training, job.Ranks...)
		s.print(n, job, usualCourse(200, 780), age)
	}
}

// openFirstGPU has processes open GPU 0, and put nothing on it.
func openFirstGPU(n *sim.Node, pids ...int) {
	for _, pid := range pids {
		n.Hold(pid, 0, contextMiB)
	}
}

func imbalance(s *stage) func(time.Duration) {
	n := s.node("workstation", 4, sim.Card{Name: "GeForce RTX 2080", TotalMiB: 7982, CapWatts: 215})
	parent := n.Start(n.Shell, sim.Process{Command: "python3 -m multiproc train.py --hparams=distributed_run=True"})
	var ranks []int
	for rank := range 4 {
		command := fmt.Sprintf("python3 train.py --hparams=distributed_run=True --n_gpus=4 --group_name=group_1 --rank=%d", rank)
		ranks = append(ranks, n.Start(parent, sim.Process{Command: command}))
	}
	const longSampleAt = 4 * time.Minute
	code := newScript("train.py")
	training := code.training()
	attending := standingAt(code.inModel(84, "attend"))
	return func(age time.Duration) {
		away := (age - longSampleAt).Abs()
		switch {
		case away < 6*time.Second:
			s.read(n, attending, usualReadPeriod, ranks[1])
		case away < 20*time.Second:
			s.read(n, training, usualReadPeriod, ranks[1])
		}
		s.readLately(n, training, ranks...)
		for rank, pid := range ranks {
			mib := warmed(age, 4700+90*rank) + stairs(age, map[int]int{14 + 9*rank: 180, 95 - 7*rank: 120})
			if rank == 1 && age >= longSampleAt {
				mib += 2350
			}
			s.train(n, pid, rank, mib)
		}
		s.print(n, sim.Job{Launcher: parent, Ranks: ranks}, usualCourse(500, 260), age)
	}
}

func fullCard(s *stage) func(time.Duration) {
	n := s.node("desktop", 1, sim.Card{Name: "GeForce RTX 2080", TotalMiB: 7981, CapWatts: 215})
	n.UnlistedMiB[0] = 9
	for _, app := range []struct {
		command string
		mib     int
	}{
		{"/usr/lib/xorg/Xorg vt1", 18}, {"/usr/bin/gnome-shell", 49}, {"/usr/lib/xorg/Xorg vt2", 93},
		{"/usr/bin/gnome-shell", 92}, {"/usr/lib/firefox/firefox", 31},
	} {
		n.Hold(n.Start(1, sim.Process{Command: app.command, Name: "desktop"}), 0, app.mib).Kinds = sample.Graphics
	}
	pid := n.Start(n.Shell, sim.Process{Command: "python3 train.py --output_directory=outdir"})
	return func(age time.Duration) {
		s.train(n, pid, 0, warmed(age, 7679))
		s.print(n, sim.Job{Ranks: []int{pid}}, usualCourse(500, 390), age)
	}
}

// lateOOM keeps a little more after each epoch, as batches of ever new lengths cut up the allocator's blocks.
func lateOOM(s *stage) func(time.Duration) {
	n := s.node("trainer", 4, sim.Card{Name: "NVIDIA TITAN RTX", TotalMiB: 24220, CapWatts: 280})
	job := n.Torchrun(sim.Launch{Script: "train.py --cuda -o output --epochs 1500", Ranks: 4})
	plan := course{epochs: 1500, steps: 98, epoch: 272 * time.Second, log: "training.log"}
	s.epoch = plan.epoch
	mibPerEpoch := []int{44, 38, 60, 48}
	death := plan.ageAt(156, 42)
	atLastStep := false
	return func(age time.Duration) {
		// The job waits at its last step for a look, since the history's looks are several steps apart.
		s.once("death", atLastStep, func() {
			plan.runOutOfMemory(n, job, plan.stepsDone(death), shortage{rank: 2, requestedMiB: 1352, unallocatedMiB: 3490})
			vacate(n, &job)
		})
		atLastStep = age >= death
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 14560)+int(age/plan.epoch)*mibPerEpoch[rank])
		}
		s.print(n, job, plan, min(age, death))
	}
}

// leak keeps each step's loss with its graph.
func leak(s *stage) func(time.Duration) {
	const mibPerEpoch, requestedMiB = 400, 196
	n := s.node("node7", 4, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "train.py --epochs 300", Ranks: 4})
	plan := course{epochs: 300, steps: 200, epoch: 45 * time.Second, log: "train.log"}
	s.epoch = plan.epoch
	return func(age time.Duration) {
		done := plan.stepsDone(age)
		mibOf := func(rank int) int { return warmed(age, 17400+500*rank) + done*mibPerEpoch/plan.steps }
		s.once("death", mibOf(3) > n.UsableMiB(), func() {
			n.Hold(job.Ranks[3], 3, n.UsableMiB()-requestedMiB/4)
			plan.runOutOfMemory(n, job, done, shortage{rank: 3, requestedMiB: requestedMiB, unallocatedMiB: 88})
			vacate(n, &job)
		})
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, mibOf(rank))
		}
		s.print(n, job, plan, age)
	}
}

func twoGPUs(s *stage) func(time.Duration) {
	n := s.node("gpu-server", 2, sim.Card{Name: "NVIDIA A800 80GB PCIe", TotalMiB: 81920, ReserveMiB: 870, CapWatts: 300})
	launch := sim.Launch{Script: "cosyvoice/bin/train.py --model llm", Ranks: 1, Agent: sim.Process{Container: "4f2a9c01d7be"}}
	job := n.Torchrun(launch)
	sizes := []int{26483}
	plan := usualCourse(200, 900)
	var began time.Duration
	return func(age time.Duration) {
		s.once("stop", age >= 20*time.Minute, func() {
			plan.interrupt(n, job, age)
			vacate(n, &job)
		})
		s.once("relaunch", age >= 22*time.Minute, func() {
			launch.Ranks = 2
			job = n.Torchrun(launch)
			sizes = []int{38335, 45733}
			began = age
		})
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age-began, sizes[rank]))
		}
		s.print(n, job, plan, age-began)
	}
}

func orphans(s *stage) func(time.Duration) {
	n := s.node("node7", 8, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 6})
	return func(age time.Duration) {
		s.once("kill -9", age >= 22*time.Minute, func() {
			n.Kill(job.Launcher)
		})
		for rank, pid := range job.Ranks {
			s.train(n, pid, rank, warmed(age, 46700+40*rank))
		}
		s.print(n, job, usualCourse(90, 640), age)
	}
}
