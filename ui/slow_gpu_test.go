package ui

import (
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestASlowGPUIsMarkedInItsRowAndItsRanks(t *testing.T) {
	n := sim.NewNode("node7", opening, 2, sim.H100())
	for rank, pid := range n.Torchrun(sim.Launch{Ranks: 2}).Ranks {
		n.Hold(pid, rank, 41000)
		n.Work(rank, 99, 300)
	}
	n.GPUs[1].SMClockMHz = opt.Of(990)
	m := viewOf(Options{First: look(n)}, 120, 40)
	wantOnScreen(t, m, "990 MHz SLOW clock")
	if !strings.Contains(m.screen(), "SLOW clock  demo") {
		t.Errorf("the owner is not set apart:\n%s", m.screen())
	}
	if count := strings.Count(m.screen(), "SLOW"); count != 2 {
		t.Errorf("%d rows are marked:\n%s", count, m.screen())
	}
}
