package ddp_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

func (d dice) pick(items []int) int { return items[d.IntN(len(items))] }

func (d dice) process() sim.Process {
	commands := []string{
		"python3 train.py", "python3 train.py", "python3 train.py --n_gpus=2 --rank=" + strconv.Itoa(d.IntN(2)), spawned, spawned,
		"bash run.sh", "python3 torchrun train.py", "mpirun", "slurmstepd: [1.0]", "raylet", "ray::RayTrainWorker",
		"VLLM::Worker_TP" + strconv.Itoa(d.IntN(2)), "python3 -m ipykernel", "",
	}
	families := []string{
		"RANK=%d", "RANK=%[1]d LOCAL_RANK=%[1]d WORLD_SIZE=4 MASTER_ADDR=node0 MASTER_PORT=1", "LOCAL_RANK=%d NODE_RANK=0 WORLD_SIZE=3",
		"RANK=%d TORCHELASTIC_RUN_ID=none", "SLURM_PROCID=%d SLURM_STEP_ID=0 SLURM_NTASKS=3", "CUDA_VISIBLE_DEVICES=%d",
	}
	p := sim.Process{Command: commands[d.IntN(len(commands))], OpensGPU: d.IntN(4) == 0}
	if d.IntN(2) == 0 {
		p.Vars = vars(families[d.IntN(len(families))], d.IntN(3))
	}
	switch d.IntN(10) {
	case 0:
		p.VarsAccess = sample.VarsDenied
	case 1:
		p.VarsAccess = sample.VarsWiped
	case 2:
		p.Name = "pt_data_worker"
	}
	return p
}

// disturb makes one random change to a node.
func (d dice) disturb(n *sim.Node) {
	anyPID := func() int { return n.Processes[len(n.Processes)-1-d.IntN(min(len(n.Processes), 12))].PID }
	sizes := []int{0, 30, 520, 520, 9000, 20000, 79000}
	hold := func(pid int) *sample.Row {
		return n.Hold(pid, d.IntN(len(n.GPUs)), d.pick(sizes))
	}
	switch d.IntN(16) {
	case 0:
		launch := sim.Launch{Ranks: d.between(1, 3), Node: d.IntN(2), Nodes: 2, Master: "node0"}
		for _, pid := range n.Torchrun(launch).Ranks {
			hold(pid)
		}
	case 1:
		for _, pid := range n.Spawn(d.process(), d.between(1, 3)).Ranks {
			hold(pid)
		}
	case 2:
		n.StartRanks(anyPID(), sim.Launch{Ranks: 2}, d.IntN(3))
	case 3:
		n.Loaders(anyPID(), 2)
	case 4, 5:
		hold(n.Start(anyPID(), d.process()))
	case 6:
		n.Start(anyPID(), d.process())
	case 7:
		hold(anyPID())
	case 8:
		hold(900000 + d.IntN(4)).Bytes = opt.If(520*sample.MiB, d.IntN(4) > 0)
	case 9:
		n.Process(anyPID()).Parent = anyPID()
	case 10:
		n.GPUs[d.IntN(len(n.GPUs))].Rows = nil
	case 11:
		n.Now = n.Now.Add(time.Duration(d.pick([]int{-7200, -3, -1, 20, 80, 700, 90000})) * time.Second)
	default:
		if pid := anyPID(); pid > n.Shell {
			n.Crash([]sample.Exit{{}, logged(oomLog)}[d.IntN(2)], pid)
			if d.IntN(4) == 0 {
				hold(pid).Dead = d.IntN(2) == 0
			}
		}
	}
}

// miscount says how a State fails to count each of the driver's bytes exactly once, if it does.
func miscount(st *state.State, samples []sample.Sample) error {
	var listed, counted, stray, strayOfRanks int64
	for _, s := range samples {
		for _, g := range s.GPUs {
			for _, row := range g.Rows {
				listed += row.Bytes.Or(0)
			}
		}
	}
	for _, h := range st.Hosts {
		for _, g := range h.GPUs {
			stray += g.Bytes(state.Stray)
			for _, held := range g.Holdings {
				if st.IsOtherProcess(held) {
					counted += held.Bytes.Or(0)
				}
				if held.Use == state.Stray && held.Rank.Known() {
					strayOfRanks += held.Bytes.Or(0)
				}
			}
		}
	}
	seated := map[string]bool{}
	for _, j := range st.Jobs {
		for _, r := range j.Ranks {
			if !j.Lone {
				counted, strayOfRanks = counted+r.Bytes.Or(0), strayOfRanks-r.StrayBytes.Or(0)
			}
			process := r.Host + " " + humanize.RankPID(&r)
			if !r.Gone && seated[process] {
				return fmt.Errorf("%s is a rank twice", process)
			}
			seated[process] = seated[process] || !r.Gone
		}
	}
	if counted+stray != listed || strayOfRanks != 0 {
		return fmt.Errorf("%d bytes are listed and %d counted; the ranks' strays are off by %d", listed, counted+stray, strayOfRanks)
	}
	return nil
}

func TestEveryByteIsCountedOnceWhateverHappens(t *testing.T) {
	for seed := range 200 {
		d, c := newDice(seed), oneJobOn(1+seed%2, 4)
		c.nodes[0].Host.InContainer, c.nodes[0].Host.HidesPIDs = seed%3 == 0, seed%7 == 0
		for step := range 60 {
			for range d.IntN(4) {
				d.disturb(c.nodes[d.IntN(len(c.nodes))])
			}
			c.down[d.IntN(len(c.nodes))] = d.IntN(8) == 0
			samples := c.samples()
			c.tracker.Observe(samples...)
			if err := miscount(c.tracker.State(), samples); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
		clear(c.down)
		for _, n := range c.nodes {
			n.Processes = nil
			for gpu := range n.GPUs {
				n.GPUs[gpu].Rows = nil
			}
		}
		for _, j := range c.pass(2 * time.Second).Jobs {
			if j.End == nil {
				t.Fatalf("seed %d: job %s outlives all its processes", seed, j.ID)
			}
		}
	}
}

func TestStatesNeverChange(t *testing.T) {
	for seed := range 10 {
		d, c := newDice(seed), oneJobOn(1, 4)
		live := func() *state.State {
			for range 30 {
				d.disturb(c.nodes[0])
				c.pass(3 * time.Second)
			}
			return c.tracker.State()
		}
		st := live()
		before := fmt.Sprint(*st)
		live()
		if fmt.Sprint(*st) != before {
			t.Errorf("seed %d: later Samples changed a State", seed)
		}
	}
}
