package ui

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestRowsAndDetailsSayWhereRanksMostlyAre(t *testing.T) {
	s := played(t, "straggler")
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40), "MOSTLY AT", "train.py:131", "augment.py:57 SLOW")
	wantOnScreen(t, viewOf(Options{First: s}, 120, 50, "enter"), "mostly at augment.py:57 in warp (48%) train.py:131 in train (31%)")
	wantOnScreen(t, viewOf(Options{First: played(t, "shared")}, 160, 40), "sample.py:63 sample.py --ckpt")
}

func TestThereIsNoColumnOfSitesWithoutStacks(t *testing.T) {
	n, _ := leakingNode(2, "train.py")
	if screen := viewOf(Options{First: look(n)}, 200, 50).screen(); strings.Contains(screen, "MOSTLY AT") {
		t.Errorf("an empty column is shown:\n%s", screen)
	}
}

func TestALongSiteKeepsItsLineAndCostsNoRow(t *testing.T) {
	n, job := leakingNode(8, "train.py")
	var pids []string
	for _, pid := range job.Ranks {
		n.ReadStack(pid, n.Now, sim.Call(nil, "/srv/modeling_a_very_long_name_訓練_of_a_model.py", 1234, "forward"))
		pids = append(pids, strconv.Itoa(pid))
	}
	s := look(n)
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40), "of_a_model.py:1234 stray on GPU 0")
	wantOnScreen(t, viewOf(Options{First: s}, 100, 12), pids...)
	wantOnScreen(t, viewOf(Options{First: s}, 45, 30), pids...)
}

func TestASiteThatOnlyARecorderKnowsIsShown(t *testing.T) {
	n, _ := leakingNode(2, "train.py")
	s := look(n)
	for i := range s.Jobs[0].Ranks {
		s.Jobs[0].Ranks[i].RecalledSite = new(state.Site{Frame: sample.Frame{File: "net.py", Line: 7, Function: "forward"}})
	}
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40), "MOSTLY AT", "net.py:7")
	wantOnScreen(t, viewOf(Options{First: s}, 120, 50, "enter"), "mostly at net.py:7 in forward")
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40, "w"), "No stack could be read.")
}

func TestBeingSlowOrStuckDoesNotColourMemory(t *testing.T) {
	for _, scene := range []string{"straggler", "starved", "hang"} {
		s := played(t, scene)
		sound := *s
		sound.Findings = nil
		styledSize := regexp.MustCompile(`\d{4} +\x1b\[[\d;]+m *\d+\.\d`) // after the pid
		sizesOf := func(s *state.State) []string {
			return styledSize.FindAllString(viewOf(Options{First: s}, 120, 24).frame(), -1)
		}
		if got, want := sizesOf(s), sizesOf(&sound); len(want) != len(s.Jobs[0].Ranks) || !slices.Equal(got, want) {
			t.Errorf("%s has the sizes %q, want %q", scene, got, want)
		}
	}
}

func TestSitesLeaveRoomForCPUAndRAM(t *testing.T) {
	for _, scene := range []string{"straggler", "starved"} {
		wantOnScreen(t, viewOf(Options{First: played(t, scene)}, 120, 40), "CPU RAM MOSTLY AT")
		wantOnScreen(t, viewOf(Options{First: played(t, scene)}, 100, 40), "MOSTLY AT")
	}
}

func TestAnEndedJobHasNoColumnsOfDashes(t *testing.T) {
	wantOnScreen(t, viewOf(Options{First: played(t, "late-oom")}, 160, 40), "GiB PEAK FREE MEMORY, 12 H BUSY, 12 H A train.py")
}
