package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// lateStrays has a job that ran soundly for twenty minutes, and has had strays on GPU 0 for ten more.
func lateStrays() *state.State {
	n := sim.NewNode("node7", opening, 4, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 4})
	tracker := ddp.NewTracker()
	for tick := range 360 {
		for rank, pid := range job.Ranks {
			n.Hold(pid, rank, 41000)
			if tick >= 240 && rank > 0 {
				n.Hold(pid, 0, 520)
			}
		}
		n.Now = n.Now.Add(5 * time.Second)
		tracker.Observe(n.Sample())
	}
	return tracker.State()
}

func TestThePastHasNoStraysThatCameLater(t *testing.T) {
	s := lateStrays()
	s.Jobs[0].Previous = &state.Run{Ended: opening, ReachedItsSize: true, PeakBytes: s.Jobs[0].PeakBytes().Or(0), StrayBytes: opt.Of[int64](0)}
	m := viewOf(Options{First: s}, 200, 40)
	wantOnScreen(t, m, "+3 strays here", "strays 1.5 GiB higher")
	for range 15 {
		m.typeKeys("left")
	}
	wantOnScreen(t, m, "15 min ago", "same peak as last run")
	wantOnScreen(t, m, "21502 40.0 40.0 = 39.1") // what was free on GPU 0 then
	if strings.Contains(m.screen(), "stray") {
		t.Errorf("the past shows the future:\n%s", m.screen())
	}
}

func TestARanksPeakOfStraysFollowsTheCursor(t *testing.T) {
	s := lateStrays()
	for ago, want := range map[time.Duration]int64{15 * time.Minute: 0, 5 * time.Minute: 520 << 20} {
		if got := s.At(s.Time.Add(-ago)).Jobs[0].Ranks[1].PeakStrayBytes; got != opt.Of(want) {
			t.Errorf("%v ago the peak is %v, want %d", ago, got, want)
		}
	}
}

func TestThePastHasNoNotesOrFiguresThatCameLater(t *testing.T) {
	n := sim.NewNode("node7", opening, 4, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 4})
	tracker := ddp.NewTracker()
	for tick := range 360 {
		for rank, pid := range job.Ranks {
			n.Hold(pid, rank, 41000)
			n.Work(rank, 99, 600)
		}
		if tick >= 120 {
			n.Hold(job.Ranks[1], 0, 520)
		}
		if tick >= 300 {
			n.Hold(job.Ranks[2], 0, 520)
		}
		n.Now = n.Now.Add(5 * time.Second)
		tracker.Observe(n.Sample())
	}
	s := tracker.State()
	s.Findings[0].Advice = []string{"Later advice."}
	m := viewOf(Options{First: s}, 200, 40)
	wantOnScreen(t, m, "2 stray contexts", "Later advice.")
	for range 10 {
		m.typeKeys("left")
	}
	wantOnScreen(t, m, "10 min ago", "As of 06:19: Job A: rank 1 keeps 1 stray context", "map_location")
	wantOffScreen(t, m, "Later advice.")
	if where := s.At(s.Time.Add(-10 * time.Minute)).Findings[0].Where; len(where) != 1 {
		t.Errorf("the finding is at %d places, want only rank 1", len(where))
	}
}

func TestAForecastInThePastIsDated(t *testing.T) {
	m := viewOf(Options{First: played(t, "leak")}, 200, 40, "left")
	wantOnScreen(t, m, "As of ", "GROWING")
	wantOffScreen(t, m, ", full in ~")
}
