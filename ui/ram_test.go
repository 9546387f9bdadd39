package ui

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestAJobKilledAtItsLimitOnRAMShowsItsRise(t *testing.T) {
	const minutes, limitGiB = 120, 128
	n := sim.NewNode("node7", opening, 2, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 2})
	tracker := ddp.NewTracker()
	for tick := range minutes * 6 {
		usedMiB := 8<<10 + (limitGiB-8)<<10*tick/(minutes*6)
		for rank, pid := range job.Ranks {
			n.Hold(pid, rank, 41000)
			n.Work(rank, 99, 600)
			n.Reside(pid, usedMiB/2)
		}
		n.Cgroups = sample.Pools{{Quota: sample.Quota{UsedBytes: int64(usedMiB) * sample.MiB, LimitBytes: limitGiB * sample.GiB}, PIDs: job.Ranks}}
		n.Now = n.Now.Add(10 * time.Second)
		tracker.Observe(n.Sample())
	}
	n.Crash(sample.Exit{Status: opt.Of(sample.ExitStatus{Signal: 9})}, job.All()...)
	n.Cgroups = nil
	for range 6 {
		n.Now = n.Now.Add(10 * time.Second)
		tracker.Observe(n.Sample())
	}
	m := viewOf(Options{First: tracker.State()}, 120, 40)
	wantOnScreen(t, m, "likely ran out of host memory")
	wantOnScreen(t, m, "limit 128.0")
	wantOnScreen(t, m, "its RAM was at 127.8 of 128.0 GiB")
}

func TestGPUMemoryFollowsALeadingRAMChart(t *testing.T) {
	s := played(t, "host-leak")
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40), "limit 128.0", "GPU memory, GiB", "Utilisation, %")
	wantOffScreen(t, viewOf(Options{First: s}, 120, 40), trafficTitles...)
	wantOnScreen(t, viewOf(Options{First: s}, 80, 24, "c"), "GPU memory, GiB")
}
