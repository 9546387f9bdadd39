package ui

import (
	"strconv"
	"strings"
	"testing"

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
