package demo

import (
	"time"

	"github.com/ddptop/ddptop/internal/source/sim"
)

// tenant is a lone process on a shared machine.
type tenant struct {
	user, command string // the viewer's own has no user
	gpu, mib      int
	utilPercent   int
	// It starts at one age of the scene, and may stop computing at another.
	starts, idles time.Duration
	pid           int
	// log is where it prints its progress, if it trains.
	log string
}

func shared(s *stage) func(time.Duration) {
	n := s.node("lab3", 8, sim.Card{Name: "NVIDIA GeForce RTX 4090", TotalMiB: 24564, ReserveMiB: 350, CapWatts: 450})
	const notebook = "python3 -m ipykernel_launcher -f kernel-3f9a.json"
	tenants := []tenant{
		{user: "user2", command: notebook, gpu: 1, mib: 21400, utilPercent: 64, idles: 50 * time.Minute},
		{user: "user3", command: "python3 finetune.py --model llama-8b --lora-rank 16", gpu: 4, mib: 19900, utilPercent: 95, starts: 20 * time.Minute},
		{user: "user1", command: "python3 train.py --config resnet50.yaml", gpu: 0, mib: 9830, utilPercent: 46, starts: 224 * time.Minute, log: "resnet50.log"},
		{user: "user1", command: "python3 train.py --config resnet101.yaml", gpu: 0, mib: 10650, utilPercent: 49, starts: 225 * time.Minute, log: "resnet101.log"},
		{user: "user4", command: "python3 embed.py --shard 3 --batch-size 512", gpu: 5, mib: 5200, utilPercent: 27, starts: 270 * time.Minute},
		{user: "user3", command: "python3 evaluate.py --split test", gpu: 6, mib: 13100, utilPercent: 78, starts: 310 * time.Minute},
		{command: "python3 sample.py --ckpt last.ckpt", gpu: 2, mib: 7170, utilPercent: 52, starts: 336 * time.Minute},
	}
	sampling := standingAt(sim.Call(sim.Call(nil, project+"sample.py", 90, "<module>"), project+"sample.py", 63, "denoise"))
	return func(age time.Duration) {
		utilPercents := make([]int, len(n.GPUs))
		for i := range tenants {
			t := &tenants[i]
			if age < t.starts {
				continue
			}
			if t.pid == 0 {
				t.pid = n.Start(n.Shell, sim.Process{Command: t.command, User: t.user})
			}
			util := t.utilPercent - 2 + s.noise.IntN(5)
			if t.idles > 0 && age >= t.idles {
				util = 0
			}
			s.compute(n, t.pid, t.gpu, warmed(age-t.starts, t.mib), util)
			utilPercents[t.gpu] += util
			if t.user == "" { // other users' stacks cannot be read
				s.readLately(n, sampling, t.pid)
			}
			if t.log != "" {
				s.print(n, sim.Job{Ranks: []int{t.pid}}, course{epochs: 90, steps: 2502, epoch: usualEpoch, log: t.log}, age-t.starts)
			}
		}
		for gpu, util := range utilPercents {
			util = min(util, 100)
			n.Work(gpu, util, 22+util*39/10)
		}
	}
}
