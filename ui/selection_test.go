package ui

import (
	"strconv"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestAFindingAboutAGPUSelectsItsRank(t *testing.T) {
	n := sim.NewNode("node7", time.Unix(1_772_488_800, 0), 4, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 4})
	for gpu, pid := range job.Ranks {
		n.Hold(pid, gpu, 9000)
	}
	n.GPUs[2].UncorrectedECC = opt.Of(1)
	tracker := ddp.NewTracker()
	tracker.Observe(n.Sample())
	if got := viewOf(Options{First: tracker.State()}, 120, 40).selectedLine(); !strings.Contains(got, strconv.Itoa(job.Ranks[2])) {
		t.Errorf("selected %q", got)
	}
}

func TestAReplaySelectsTheLastFailure(t *testing.T) {
	n := sim.NewNode("node7", time.Unix(1_772_488_800, 0), 2, sim.H100())
	tracker := ddp.NewHistoryTracker()
	look := func() {
		tracker.Observe(n.Sample())
		n.Now = n.Now.Add(time.Minute)
	}
	var job sim.Job
	for range 2 {
		job = n.Torchrun(sim.Launch{Ranks: 2})
		n.Hold(job.Ranks[0], 0, 9000)
		n.Hold(job.Ranks[1], 1, 9000)
		look()
		n.Crash(sample.Exit{LogRead: true, Log: []string{"[rank1]: ValueError: no"}}, job.All()...)
		look()
	}
	replay := newModel(Options{First: tracker.State()}, colorprofile.ANSI256)
	replay.Update(tea.WindowSizeMsg{Width: 120, Height: 40})
	if got := replay.selectedLine(); !strings.Contains(got, strconv.Itoa(job.Ranks[1])) {
		t.Errorf("selected %q", got)
	}
}
