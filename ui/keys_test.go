package ui

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// signals stands in for the processes that the stop key would signal.
type signals struct {
	sent []syscall.Signal
	pids []int
}

func (s *signals) send(targets []stop.Target, signal syscall.Signal) error {
	s.sent = append(s.sent, signal)
	s.pids = nil
	for _, target := range targets {
		s.pids = append(s.pids, target.PID)
	}
	return nil
}

func (m *model) selectedLine() string {
	for l := range strings.Lines(m.screen()) {
		if strings.HasPrefix(l, "▌") {
			return l
		}
	}
	return ""
}

func TestTheWorstFindingIsPreselected(t *testing.T) {
	if got := viewOf(Options{First: played(t, "overview")}, 120, 40).selectedLine(); !strings.Contains(got, "HEAVY") {
		t.Errorf("selected %q", got)
	}
}

func TestTheSelectionFollowsTheProcess(t *testing.T) {
	n, first := leakingNode(2, "first.py")
	second := n.Torchrun(sim.Launch{Script: "second.py", Ranks: 2, Port: 29501})
	n.Hold(second.Ranks[0], 0, 9000)
	n.Hold(second.Ranks[1], 1, 9000)
	tracker := ddp.NewTracker()
	tracker.Observe(n.Sample())
	m := viewOf(Options{First: tracker.State()}, 120, 40, "home", "tab")
	n.Kill(first.All()...)
	tracker.Observe(n.Sample())
	m.Update(Update{State: tracker.State()})
	if got := m.selectedLine(); !strings.Contains(got, strconv.Itoa(second.Ranks[0])) {
		t.Errorf("selected %q", got)
	}
}

func TestAClickSelectsARow(t *testing.T) {
	m := viewOf(Options{First: played(t, "overview")}, 120, 40)
	y := slices.IndexFunc(strings.Split(m.screen(), "\n"), func(l string) bool { return strings.Contains(l, "21534") })
	m.Update(tea.MouseClickMsg{Y: y})
	if got := m.selectedLine(); !strings.Contains(got, "21534") {
		t.Errorf("selected %q", got)
	}
}

func TestPauseHoldsTheScreenAndReleasesTheMouse(t *testing.T) {
	m := viewOf(Options{First: played(t, "overview")}, 120, 40, "p")
	before := m.screen()
	m.Update(Update{State: played(t, "hang")})
	if m.screen() != before || m.View().MouseMode != tea.MouseModeNone {
		t.Error("the screen moved on, or the mouse is still taken")
	}
	m.typeKeys("p")
	if m.View().MouseMode == tea.MouseModeNone {
		t.Error("the mouse was not taken back")
	}
	wantOnScreen(t, m, "stalled")
}

func TestStaleFiguresSaySo(t *testing.T) {
	for _, size := range [][2]int{{120, 40}, {100, 12}, {45, 30}} {
		m := viewOf(Options{First: played(t, "overview")}, size[0], size[1])
		m.Update(Update{Stale: 7 * time.Second})
		wantOnScreen(t, m, "STALE 7 s")
	}
}

func TestGoingBackShowsTheWarningBeforeTheDeath(t *testing.T) {
	m := viewOf(Options{First: played(t, "late-oom")}, 120, 40, "left")
	wantOnScreen(t, m, "ago", "ranks 0-3 grow", "epoch 151/1500 · step ", "2.3")
	if strings.Contains(m.screen(), "ran out of") {
		t.Errorf("the past shows the future:\n%s", m.screen())
	}
	m.typeKeys("0")
	wantOnScreen(t, m, "ran out of GPU memory")
}

func TestAReplayOpensAtTheLastFailure(t *testing.T) {
	m := newModel(Options{First: played(t, "late-oom")}, colorprofile.ANSI256)
	m.Update(tea.WindowSizeMsg{Width: 120, Height: 40})
	wantOnScreen(t, m, "replay Mar 2 04:53", "ran out of GPU memory")
}

func TestADeadJobStaysUntilDismissed(t *testing.T) {
	m := viewOf(Options{First: played(t, "late-oom")}, 80, 24)
	wantOnScreen(t, m, "DIED")
	m.typeKeys("d")
	wantOnScreen(t, m, "No process is using a GPU")
}

func TestStopping(t *testing.T) {
	n, job := leakingNode(2, "train.py")
	workers := n.Loaders(job.Ranks[1], 2)
	everything := slices.Concat([]int{job.Launcher}, job.Ranks, workers)
	for name, c := range map[string]struct {
		keys []string
		sent []syscall.Signal
		pids []int
	}{
		"Enter cancels":          {[]string{"x", "enter", "y"}, nil, nil},
		"the launcher is first":  {[]string{"x", "y"}, []syscall.Signal{syscall.SIGTERM}, everything},
		"a held y sends no KILL": {[]string{"x", "y", "y", "y"}, []syscall.Signal{syscall.SIGTERM}, everything},
		"only tagged ranks":      {[]string{"end", "space", "x", "y"}, []syscall.Signal{syscall.SIGTERM}, append(job.Ranks[1:], workers...)},
	} {
		var got signals
		viewOf(Options{First: look(n), Stop: got.send}, 80, 24, c.keys...)
		if !slices.Equal(got.sent, c.sent) || !slices.Equal(got.pids, c.pids) {
			t.Errorf("%s: sent %v to %v", name, got.sent, got.pids)
		}
	}
}

func TestKillIsOfferedForWhatOutlivesTerm(t *testing.T) {
	n, job := leakingNode(2, "train.py")
	tracker := ddp.NewTracker()
	tracker.Observe(n.Sample())
	var got signals
	m := viewOf(Options{First: tracker.State(), Stop: got.send}, 80, 24, "x")
	wantOnScreen(t, m, "owner demo", "80.6 GiB", strconv.Itoa(job.Launcher), "Cancel")
	m.typeKeys("y")
	n.Kill(job.Launcher, job.Ranks[0])
	const looksBeforeKill = 2
	for range looksBeforeKill {
		tracker.Observe(n.Sample())
		m.Update(Update{State: tracker.State()})
	}
	wantOnScreen(t, m, "send KILL")
	m.typeKeys("y")
	if got.sent[1] != syscall.SIGKILL || !slices.Equal(got.pids, job.Ranks[1:]) {
		t.Errorf("sent %v to %v", got.sent, got.pids)
	}
}

func TestTheStopKeySaysWhyItIsOff(t *testing.T) {
	wantOnScreen(t, viewOf(Options{First: played(t, "orphans"), NoStop: "Not here."}, 80, 24, "x"), "Not here.")
}

func TestTheAnswerToAKeyGivesWayToTheKeys(t *testing.T) {
	const answer = "Only a job that has ended"
	n, _ := leakingNode(2, "train.py")
	lookAfter := func(m *model, waits ...time.Duration) {
		for _, wait := range waits {
			n.Now = n.Now.Add(wait)
			m.Update(Update{State: look(n)})
		}
	}
	m := viewOf(Options{First: look(n)}, 80, 24, "d")
	lookAfter(m, time.Second, 10*time.Second)
	wantOnScreen(t, m, answer)
	lookAfter(m, time.Minute)
	wantOnScreen(t, m, "q quit")

	m.typeKeys("d")
	lookAfter(m, time.Second, -time.Hour) // a clock that steps back
	wantOnScreen(t, m, "q quit")

	m.typeKeys("p", "d") // a pause is for copying, as of the path of a saved report
	lookAfter(m, time.Second, time.Minute)
	wantOnScreen(t, m, answer)
}

func TestTheDetailsOfADeadRankLeaveOutWhatItNoLongerHas(t *testing.T) {
	m := viewOf(Options{First: played(t, "late-oom")}, 120, 60, "enter")
	wantOnScreen(t, m, "GiB on GPU 2; ", "was free when it was last seen")
	wantOffScreen(t, m, "- on GPU", "utilisation -")
}

func TestTheDetailsOfADeadRankLeaveOutWhatWasNeverKnown(t *testing.T) {
	n := sim.NewNode("node7", opening, 2, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 2})
	n.Hold(job.Ranks[0], 0, 41000)
	tracker := ddp.NewTracker()
	tracker.Observe(n.Sample())
	n.Kill(job.Ranks[1])
	for range 30 {
		n.Now = n.Now.Add(time.Second)
		tracker.Observe(n.Sample())
	}
	m := viewOf(Options{First: tracker.State()}, 120, 60, "enter")
	wantOnScreen(t, m, "local rank 1")
	wantOffScreen(t, m, "peak -", "- was free")
}
