package state_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

func outline(s *state.State) string {
	var labels []string
	var gpus []int
	var kinds []state.Kind
	for _, j := range s.Jobs {
		labels = append(labels, j.Label)
	}
	for _, g := range s.Hosts[0].GPUs {
		gpus = append(gpus, g.Index)
	}
	for _, f := range s.Findings {
		kinds = append(kinds, f.Kind)
	}
	return fmt.Sprint(labels, gpus, kinds)
}

func TestFilter(t *testing.T) {
	n := sim.NewNode("node7", start, 3, sim.H100())
	n.Host.ViewerUID = 1000
	mine := n.Torchrun(sim.Launch{Script: "mine.py", Ranks: 2})
	n.Hold(mine.Ranks[0], 0, 20000)
	n.Hold(mine.Ranks[1], 1, 20000)
	n.Hold(mine.Ranks[1], 0, 520)
	theirs := n.Torchrun(sim.Launch{Script: "a_sweep.py", Ranks: 1, Port: 29501, Agent: sim.Process{User: "kim"}})
	n.Hold(theirs.Ranks[0], 2, 80900)
	tracker := ddp.NewTracker()
	tracker.Observe(n.Sample())
	s := tracker.State()

	const all, first, second = "[A B] [0 1 2] [stray headroom]", "[A] [0 1 2] [stray]", "[B] [0 1 2] [headroom]"
	for _, c := range []struct {
		filter state.Filter
		want   string
	}{
		{state.Filter{}, all},
		{state.Filter{GPUs: []string{}}, all},
		{state.Filter{Mine: true}, first},
		{state.Filter{User: "kim"}, second},
		{state.Filter{User: "1000"}, first},
		{state.Filter{Jobs: []string{"a"}}, first},
		{state.Filter{Jobs: []string{"sweep"}}, second},
		{state.Filter{Jobs: []string{s.Jobs[1].ID[:5]}}, second},
		{state.Filter{Jobs: []string{strconv.Itoa(mine.Ranks[1])}}, first},
		{state.Filter{Jobs: []string{"a", "sweep"}}, all},
		{state.Filter{Jobs: []string{"nothing", "B"}}, second},
		{state.Filter{Jobs: []string{"nothing"}}, "[] [0 1 2] []"},
		{state.Filter{GPUs: []string{"1"}}, "[A] [1] []"},
		{state.Filter{GPUs: []string{"18:00.0", n.GPUs[2].UUID[:12]}}, "[A B] [0 2] [stray headroom]"},
	} {
		if got := outline(c.filter.Apply(s)); got != c.want {
			t.Errorf("%+v keeps %s, want %s", c.filter, got, c.want)
		}
	}
	if got := outline(s); got != all {
		t.Errorf("the State itself became %s", got)
	}
}

func TestAtShowsThePast(t *testing.T) {
	n, tracker := sim.NewNode("node7", start, 1, sim.H100()), ddp.NewHistoryTracker()
	var job sim.Job
	for second := range 40 {
		n.Now = start.Add(time.Duration(second) * time.Second)
		switch second {
		case 10:
			job = n.Torchrun(sim.Launch{Ranks: 1})
			n.Hold(job.Ranks[0], 0, 9000)
		case 20:
			n.Hold(job.Ranks[0], 0, 12000)
		case 30:
			n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, job.All()...)
		}
		tracker.Observe(n.Sample())
	}
	s := tracker.State()
	for second, want := range map[time.Duration]string{5: "[] [0] []", 15: "[A] [0] []", 35: "[A] [0] [job_died]"} {
		if got := outline(s.At(start.Add(second * time.Second))); got != want {
			t.Errorf("at %d s: %s, want %s", second, got, want)
		}
	}
	past, held := s.At(start.Add(15*time.Second)), opt.Of(9000*sample.MiB)
	j, g := past.Jobs[0], past.GPU("node7", 0)
	if j.End != nil || j.Ranks[0].Bytes != held || j.Ranks[0].PeakBytes != held || g.UsedBytes != held || g.TemperatureC != opt.Of(34) || g.Rows != nil {
		t.Errorf("the job was %+v on %+v", j, g.GPU)
	}
	if s.Jobs[0].End == nil {
		t.Error("the State itself was changed")
	}
}
