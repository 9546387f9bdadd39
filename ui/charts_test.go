package ui

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/source/sim"
)

var chartTitles = []string{"GPU memory, GiB", "Utilisation, %", "Seconds per step", "Power, W", "Temperature, °C", "Host RAM, GiB"}

var trafficTitles = []string{"NVLink traffic, GB/s", "PCIe traffic, GB/s"}

func wantOffScreen(t *testing.T, m *model, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(m.screen(), phrase) {
			t.Errorf("at %dx%d the screen has %q:\n%s", m.width, m.height, phrase, m.screen())
		}
	}
}

func TestTheChartTurnsThroughEveryFigure(t *testing.T) {
	m := viewOf(Options{First: played(t, "healthy")}, 80, 24)
	titles := slices.Concat(chartTitles, trafficTitles)
	for i := range 2 * len(titles) {
		wantOnScreen(t, m, titles[i%len(titles)])
		wantOffScreen(t, m, titles[(i+1)%len(titles)])
		m.typeKeys("c")
	}
}

func TestTheChartPassesOverAFigureWithNoValues(t *testing.T) {
	n, _ := leakingNode(2, "train.py")
	for i := range n.GPUs {
		n.GPUs[i].PowerMilliW = opt.Value[int]{}
	}
	wantOnScreen(t, viewOf(Options{First: look(n)}, 80, 18, "c", "c"), "Temperature, °C")
	wantOffScreen(t, viewOf(Options{First: look(n)}, 200, 50), "Power, W")
}

func TestTrafficIsShownOnlyWhereACardHasIt(t *testing.T) {
	wantOnScreen(t, viewOf(Options{First: played(t, "healthy")}, 200, 70), append([]string{"MHz NVLink 4"}, trafficTitles...)...)
	n, _ := leakingNode(2, "train.py")
	wantOffScreen(t, viewOf(Options{First: look(n)}, 200, 70), "NVLink", "PCIe")
	n.GPUs[0].PCIeBytesPerSecond = opt.Of[int64](300e6)
	m := viewOf(Options{First: look(n)}, 200, 70)
	wantOnScreen(t, m, "PCIe 0.3 GB/s", "PCIe - GB/s")
	wantOffScreen(t, m, "NVLink")
}

func TestALargePaneShowsEveryFigureOnOneTimeAxis(t *testing.T) {
	m := viewOf(Options{First: played(t, "healthy")}, 200, 50)
	wantOnScreen(t, m, chartTitles...)
	wantOnScreen(t, m, "all ranks", "MHz")
	m.typeKeys("left", "left", "left")
	wantOnScreen(t, m, chartTitles...)
	axes := regexp.MustCompile(`╰[ ─┴e0-9:]*`).FindAllString(m.screen(), -1)
	if len(axes) < 2 || strings.TrimSpace(axes[0]) != strings.TrimSpace(axes[1]) || !strings.Contains(axes[0], "06:03") {
		t.Errorf("the time axes are %q", axes)
	}
}

func TestTheAxisEndsAtAFullCard(t *testing.T) {
	for scene, top := range map[string]string{"overview": "80", "late-oom": "24"} {
		s := played(t, scene)
		for height := 24; height < 70; height++ {
			_, chart, _ := strings.Cut(viewOf(Options{First: s}, 80, height).screen(), "GPU memory, GiB")
			if _, rows, _ := strings.Cut(chart, "\n"); !strings.HasPrefix(rows, "  "+top+" ┤") {
				t.Fatalf("%s at a height of %d does not start at %s:\n%s", scene, height, top, chart)
			}
		}
	}
}

func TestThePreviousRunIsOnTheMemoryChart(t *testing.T) {
	m := viewOf(Options{First: played(t, "rerun")}, 120, 40)
	if !regexp.MustCompile(`\n +(6\d ┤|│).* last run `).MatchString(m.screen()) {
		t.Errorf("no curve of the last run:\n%s", m.screen())
	}
}

func TestASharedMachineNamesOwnersAndFreeGPUs(t *testing.T) {
	s := played(t, "shared")
	for _, size := range [][2]int{{200, 50}, {120, 40}, {80, 24}, {100, 12}} {
		wantOnScreen(t, viewOf(Options{First: s}, size[0], size[1]), "free: GPUs 3, 7")
	}
	for _, width := range []int{80, 120, 200} {
		m := viewOf(Options{First: s}, width, 40)
		wantOnScreen(t, m, "■ yours □ other users")
		for _, line := range []string{` 0 □+·+ .*? user1`, ` 1 □+·* .*? user2`, ` 2 ■+·+ .*? demo`, ` 3 ·+ .*? free`} {
			if !regexp.MustCompile(line).MatchString(m.screen()) {
				t.Errorf("no GPU like %q:\n%s", line, m.screen())
			}
		}
	}
}

func TestTheCeilingOfASharedCardSaysWhyItIsLow(t *testing.T) {
	n := sim.NewNode("lab", opening, 1, sim.Card{TotalMiB: 24576, CapWatts: 450})
	n.Hold(n.Start(n.Shell, sim.Process{Command: "python3 a.py"}), 0, 6144)
	n.Hold(n.Start(n.Shell, sim.Process{Command: "python3 b.py", User: "guest"}), 0, 10240)
	m := viewOf(Options{First: look(n)}, 80, 24, "home")
	wantOnScreen(t, m, "room for 14.0: other processes hold the rest")
	wantOffScreen(t, m, "card full")
}

func TestAnIdleMachineChartsItsGPUs(t *testing.T) {
	m := viewOf(Options{First: look(sim.NewNode("idle", opening, 4, sim.H100()))}, 120, 40)
	wantOnScreen(t, m, "free: GPUs 0-3", "Used memory, GiB", "Power, W", "all GPUs")
	m.Update(Update{Stale: time.Minute})
	wantOffScreen(t, m, "free:")
}
