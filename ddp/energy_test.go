package ddp_test

import (
	"math"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// busyWatts is what each card of a new scene draws.
const busyWatts = 630

func expectEnergy(t *testing.T, st *state.State, want state.Energy) {
	t.Helper()
	got := st.Jobs[0].Energy
	got.Joules = math.Round(got.Joules)
	if want.Joules == 0 {
		want.Joules = busyWatts * want.GPUSeconds
	}
	if got != want {
		t.Errorf("energy is %+v, want %+v", got, want)
	}
}

func TestEnergyCountsEachOwnCardOnce(t *testing.T) {
	s := newScene(t, 4)
	job := s.Torchrun(sim.Launch{Ranks: 3})
	s.Hold(job.Ranks[0], 0, 20000)
	s.Hold(job.Ranks[1], 0, 20000)
	s.Hold(job.Ranks[2], 1, 20000)
	s.Hold(job.Ranks[2], 3, 520) // a stray
	if s.look().Jobs[0].Energy.Known() {
		t.Error("one look has an energy")
	}
	expectEnergy(t, s.pass(100*time.Second), state.Energy{GPUSeconds: 200, GPUs: 2, MeasuredGPUs: 2})
	s.Hold(s.run(s.Shell, "python other.py"), 1, 9000)
	expectEnergy(t, s.look(), state.Energy{GPUSeconds: 202, GPUs: 2, MeasuredGPUs: 2, Shared: true})
}

func TestEnergyLeavesOutWhatWasNotSeen(t *testing.T) {
	s := newScene(t, 2)
	s.torchrun(2, 20000)
	s.GPUs[1].PowerMilliW = opt.Value[int]{}
	s.pass(51 * time.Second)
	s.Now = s.Now.Add(time.Hour)
	expectEnergy(t, s.pass(51*time.Second), state.Energy{GPUSeconds: 100, GPUs: 2, MeasuredGPUs: 1})
}

func TestEnergyGoesOnThroughARestart(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 20000)
	s.pass(51 * time.Second)
	s.Kill(job.Ranks...)
	s.pass(3 * time.Second)
	s.place(20000, s.StartRanks(job.Launcher, sim.Launch{Ranks: 2}, 1)...)
	expectEnergy(t, s.pass(51*time.Second), state.Energy{GPUSeconds: 200, GPUs: 2, MeasuredGPUs: 2})
}

func TestEnergyOfALogPerGPU(t *testing.T) {
	s := newScene(t, 2)
	s.origin = sample.FromGPULog
	s.UnlistedMiB = map[int]int{0: 20000, 1: 20000}
	s.play(61*time.Minute, time.Minute, func(time.Duration) {})
	expectEnergy(t, s.tracker.State(), state.Energy{GPUSeconds: 7200, GPUs: 2, MeasuredGPUs: 2})
}

func TestEnergyOfHostsThatAreReadAtTheirOwnPace(t *testing.T) {
	s := newScene(t, 2)
	nodes := []*sim.Node{s.Node, sim.NewNode("node8", start, 2, sim.H100())}
	for i, n := range nodes {
		for gpu, pid := range n.Torchrun(sim.Launch{Ranks: 2, Nodes: 2, Node: i, Master: "node7", Port: 29511}).Ranks {
			n.Hold(pid, gpu, 20000)
			n.Work(gpu, 97, busyWatts)
		}
	}
	for second := range 101 {
		var look []sample.Sample
		for i, n := range nodes {
			n.Now = start.Add(time.Duration(second) * time.Second)
			if i == 0 || second%4 == 0 {
				look = append(look, n.Sample())
			}
		}
		s.tracker.Observe(look...)
	}
	expectEnergy(t, s.tracker.State(), state.Energy{GPUSeconds: 400, GPUs: 4, MeasuredGPUs: 4})
}
