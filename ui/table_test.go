package ui

import (
	"strconv"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// lineWith returns the first line that has a phrase, with single blanks.
func (m *model) lineWith(phrase string) string {
	for l := range strings.Lines(m.screen()) {
		if strings.Contains(l, phrase) {
			return strings.Join(strings.Fields(l), " ")
		}
	}
	return ""
}

func wantOnLine(t *testing.T, m *model, line string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(m.lineWith(line), phrase) {
			t.Errorf("at %dx%d the line of %q lacks %q:\n%s", m.width, m.height, line, phrase, m.screen())
		}
	}
}

func TestEveryRankHasItsUtilisationAtEveryWidth(t *testing.T) {
	n, job := leakingNode(8, "train.py")
	for gpu := range job.Ranks {
		n.Work(gpu, 90+gpu, 600)
	}
	s := look(n)
	for width := 45; width <= 220; width += 5 {
		m := viewOf(Options{First: s}, width, 12)
		for gpu, pid := range job.Ranks {
			wantOnLine(t, m, " "+strconv.Itoa(pid)+" ", strconv.Itoa(90+gpu)+"%")
		}
	}
	wantOnLine(t, viewOf(Options{First: s}, 200, 50), "RANK", "MEMORY", "BUSY", "CPU", "RAM")
}

func TestAnOwnerIsNeverCut(t *testing.T) {
	const name = "a.rather.long.login"
	command := " --config configs/longer_schedule.yaml --seed 0 --workers 8"
	n := sim.NewNode("lab3", opening, 4, sim.H100())
	lone := n.Start(n.Shell, sim.Process{Command: "python eval.py" + command, User: name})
	n.Hold(lone, 3, 9000)
	alone := look(n)
	job := n.Torchrun(sim.Launch{Script: "train.py" + command, Ranks: 2, Agent: sim.Process{User: name}})
	n.Hold(job.Ranks[0], 0, 9000)
	n.Hold(job.Ranks[1], 1, 9000)
	for _, width := range []int{45, 80, 120} {
		wantOnLine(t, viewOf(Options{First: alone}, width, 24), strconv.Itoa(lone), name)
		m := viewOf(Options{First: look(n)}, width, 24)
		wantOnLine(t, m, strconv.Itoa(lone), name)
		wantOnLine(t, m, "train.py", name)
	}
}

func TestASharedMachineHasNoColumnsForRanks(t *testing.T) {
	m := viewOf(Options{First: played(t, "shared")}, 80, 24)
	wantOffScreen(t, m, "RANK", "PEERS")
	wantOnLine(t, m, "resnet101.yaml", "user1", "2.1 h", "%")
	wantOnLine(t, m, "ipykernel", "user2", "idle for 5 h")
	wantOnLine(t, m, "▌", "demo (you)", "sample.py")
	if strings.Index(m.screen(), "ipykernel") > strings.Index(m.screen(), "sample.py") {
		t.Errorf("the rows are not in GPU order:\n%s", m.screen())
	}
}

func TestACutCommandKeepsWhatTellsRunsApart(t *testing.T) {
	n := sim.NewNode("lab3", opening, 2, sim.H100())
	for gpu := range 2 {
		command := "python train.py --config configs/resnet50_longer_schedule.yaml --workers 8 --seed 4" + strconv.Itoa(gpu)
		n.Hold(n.Start(n.Shell, sim.Process{Command: command}), gpu, 9000)
	}
	wantOnScreen(t, viewOf(Options{First: look(n)}, 80, 24), "--seed 40", "--seed 41")
}

func TestFiltering(t *testing.T) {
	m := viewOf(Options{First: played(t, "shared")}, 100, 12, "/", "U", "ser3", "q", "backspace")
	wantOnScreen(t, m, "/User3_", "finetune.py", "evaluate.py")
	wantOffScreen(t, m, "resnet50")
	m.Update(tea.PasteMsg{Content: " eval\n"})
	m.typeKeys("enter")
	wantOnScreen(t, m, "/User3 eval", "evaluate.py", "Esc clear filter")
	wantOffScreen(t, m, "finetune.py")
	m.typeKeys("m")
	wantOnScreen(t, m, "Nothing matches")
	m.typeKeys("esc", "m")
	wantOnScreen(t, m, "mine", "sample.py")
	wantOffScreen(t, m, "evaluate.py")
	m.typeKeys("m", "/", "x", "esc")
	wantOnScreen(t, m, "resnet50", "sample.py")
}

// workbench is a view of a node on which one script is run again and again.
type workbench struct {
	*model
	node    *sim.Node
	tracker *ddp.Tracker
}

func newWorkbench() *workbench {
	return &workbench{viewOf(Options{}, 120, 40), sim.NewNode("node7", opening, 2, sim.H100()), ddp.NewTracker()}
}

func (w *workbench) watch(span time.Duration) {
	for end := w.node.Now.Add(span); w.node.Now.Before(end); w.node.Now = w.node.Now.Add(5 * time.Second) {
		w.tracker.Observe(w.node.Sample())
	}
	w.Update(Update{State: w.tracker.State()})
}

func (w *workbench) run(script string, mib int, span time.Duration) sim.Job {
	job := w.node.Torchrun(sim.Launch{Script: script, Ranks: 2})
	for gpu, pid := range job.Ranks {
		w.node.Hold(pid, gpu, mib)
		w.node.Work(gpu, 95, 600)
	}
	w.watch(span)
	return job
}

func (w *workbench) crash(job sim.Job) {
	w.node.Crash(sample.Exit{LogRead: true, Log: []string{"[rank1]: ValueError: no"}}, job.All()...)
	w.watch(time.Minute)
}

func TestANewRunTakesTheSelectionAndFoldsTheDeath(t *testing.T) {
	for _, keys := range [][]string{nil, {"home"}} {
		w := newWorkbench()
		dead := w.run("train.py --lr 1", 20480, time.Minute)
		w.crash(dead)
		wantOnLine(t, w.model, "▌", strconv.Itoa(dead.Ranks[1]))
		w.typeKeys(keys...)
		fresh := w.run("train.py --lr 2", 10240, time.Minute)
		wantOnLine(t, w.model, "▌", strconv.Itoa(fresh.Ranks[0]))
		wantOnLine(t, w.model, "--lr 1 ─", "peak 20.0 GiB", "crashed")
		wantOffScreen(t, w.model, strconv.Itoa(dead.Ranks[0]))

		w.typeKeys("end", "enter")
		w.watch(time.Minute)
		wantOnLine(t, w.model, "▌", strconv.Itoa(dead.Ranks[0]))
		w.typeKeys("esc")
		wantOnLine(t, w.model, "▌", "--lr 1")
	}
}

func TestANewRunWaitsForTheDetailsToClose(t *testing.T) {
	w := newWorkbench()
	w.crash(w.run("train.py", 20480, time.Minute))
	w.typeKeys("enter")
	fresh := w.run("train.py", 10240, time.Minute)
	wantOnScreen(t, w.model, "job A rank 1")
	w.typeKeys("esc")
	wantOnLine(t, w.model, "▌", strconv.Itoa(fresh.Ranks[0]))
}

func TestASavingIsClaimedOnlyAfterWarmUp(t *testing.T) {
	w := newWorkbench()
	w.node.Kill(w.run("train.py --lr 1", 20480, 11*time.Minute).All()...)
	w.watch(time.Minute)
	wantOnLine(t, w.model, "▌", "--lr 1", "peak 20.0 GiB", "ended")
	w.run("train.py --lr 2", 10240, time.Minute)
	wantOnLine(t, w.model, "--lr 2 ─", "last run peaked at 20.0 GiB")
	w.watch(10 * time.Minute)
	wantOnLine(t, w.model, "--lr 2 ─", "peak 10.0 GiB lower")
	w.typeKeys("left", "left", "left", "left", "left")
	wantOffScreen(t, w.model, "GiB lower")
}

func TestVariablesAndTheTreeAreShownAlone(t *testing.T) {
	m := viewOf(Options{First: played(t, "overview")}, 200, 70, "e")
	wantOnScreen(t, m, "distributed variables of job A rank 3", "RANK=3")
	wantOffScreen(t, m, "findings")
	m.typeKeys("t")
	wantOnScreen(t, m, "processes of job A rank 3")
	wantOffScreen(t, m, "RANK=3")
	m.typeKeys("t")
	wantOnScreen(t, m, "findings", "RANK=3")
}

func TestTheHelpHasTheKeysOfEveryScreen(t *testing.T) {
	m := viewOf(Options{First: played(t, "overview")}, 120, 80, "?")
	wantOnScreen(t, m, "filter by owner", "keys in the filter", "keys in the stop dialog", "keys in the details")
}
