package ui

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func atEpoch(epoch int) opt.Value[sample.Progress] {
	return opt.Of(sample.Progress{
		Epoch: opt.Of(epoch), Epochs: opt.Of(2000), Step: opt.Of(130), Steps: opt.Of(5004), SecondsPerStep: opt.Of(3.02), Loss: opt.Of(0.676),
	})
}

// printing has a job whose tail is the lines of those numbers.
func printing(from, to int) *state.State {
	n, job := leakingNode(2, "train.py")
	var tail []string
	for i := from; i <= to; i++ {
		tail = append(tail, fmt.Sprintf("line %d.", i))
	}
	n.Print(job.All(), atEpoch(19), tail...)
	return look(n)
}

func TestProgressCostsNoRankItsRow(t *testing.T) {
	n, job := leakingNode(8, "train.py")
	n.Print(job.All(), atEpoch(19))
	s := look(n)
	phrases := []string{"epoch 19/2000", "step 130/5004"}
	for _, pid := range job.Ranks {
		phrases = append(phrases, strconv.Itoa(pid))
	}
	for _, size := range [][2]int{{200, 60}, {120, 40}, {80, 24}, {100, 12}, {45, 30}} {
		wantOnScreen(t, viewOf(Options{First: s}, size[0], size[1]), phrases...)
	}
	wantOnScreen(t, viewOf(Options{First: s}, 80, 24), "step 130/5004 · 3.02 s/it · loss 0.676 · done in ~")
}

func TestALoneProcessHasItsProgressInItsRowAndDetails(t *testing.T) {
	n := sim.NewNode("lab", opening, 1, sim.H100())
	pid := n.Start(n.Shell, sim.Process{Command: "python3 train.py"})
	n.Hold(pid, 0, 9000)
	n.Print([]int{pid}, atEpoch(19))
	s := look(n)
	wantOnScreen(t, viewOf(Options{First: s}, 80, 24), "train.py epoch 19/2000")
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40, "enter"), "epoch 19/2000, step 130/5004, 3.02 s/it")
}

func TestEpochsOnTheAxisAreFewAndRound(t *testing.T) {
	for epochs, want := range map[int]string{6: `e2 ─+ e3 ─+ e4 ─+ e5`, 20: `─┴─.* e5 .*┴.* e10 `, 1500: `─ e500 ─+ e1000 ─`} {
		n, job := leakingNode(2, "train.py")
		tracker := ddp.NewTracker()
		const looks = 1500
		for i := range looks {
			n.Now = opening.Add(time.Duration(i) * 7 * time.Second)
			n.Print(job.All(), atEpoch(1+i*epochs/looks))
			tracker.Observe(n.Sample())
		}
		axis := regexp.MustCompile(`╰.*`).FindString(viewOf(Options{First: tracker.State()}, 88, 24).screen())
		if !regexp.MustCompile(`-3h .*` + want + `.* now`).MatchString(axis) {
			t.Errorf("with %d epochs the axis is %q", epochs, axis)
		}
	}
}

func TestTheLogFollowsItsEndUnlessScrolled(t *testing.T) {
	m := viewOf(Options{First: printing(1, 100)}, 80, 24, "l")
	wantOnScreen(t, m, "/srv/project/train.log", "from a file · following", "line 100.")
	m.Update(Update{State: printing(11, 110)})
	wantOnScreen(t, m, "line 110.")
	m.typeKeys("up")
	before := m.screen()
	m.Update(Update{State: printing(21, 120)})
	if m.screen() != before {
		t.Errorf("the lines moved under the reader:\n%s", m.screen())
	}
	wantOnScreen(t, m, "/srv/project/train.log", "End follow", "line 109.")
	m.typeKeys("end")
	wantOnScreen(t, m, "line 120.")
	m.typeKeys("l")
	wantOnScreen(t, m, "RANK")
}

func TestTheLogIsOnlyText(t *testing.T) {
	s := printing(1, 1)
	s.Jobs[0].Output = opt.Of(sample.Output{
		Source: sample.FromTmux, Path: "pane\x1b]0;x\a", Tail: []string{"a\x1b[2Jb\rc", "    indented " + strings.Repeat("long ", 40) + "end"},
	})
	m := viewOf(Options{First: s}, 80, 24, "l")
	if frame := m.frame(); strings.Contains(frame, "\x1b[2J") || strings.ContainsAny(frame, "\a\r") || !strings.Contains(frame, "    indented") {
		t.Errorf("the frame is %q", frame)
	}
	wantOnScreen(t, m, "from tmux", "end")
}

func TestALogWithNoLinesSaysWhyAndWhatToDo(t *testing.T) {
	n, _ := leakingNode(2, "train.py")
	wantOnScreen(t, viewOf(Options{First: look(n)}, 80, 24, "l"), "cannot be read", "ddptop run -- COMMAND")
	replay := newModel(Options{First: printing(1, 0)}, colorprofile.ANSI256)
	replay.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	replay.typeKeys("l")
	wantOnScreen(t, replay, "never the log itself", "/srv/project/train.log")
	wantOnScreen(t, viewOf(Options{First: printing(1, 0)}, 80, 24, "l"), "Run ddptop on node7")
}

func TestADeathTakesFourLinesAndEnterHasTheRest(t *testing.T) {
	s := played(t, "late-oom")
	for _, size := range [][2]int{{200, 50}, {120, 40}, {100, 30}} {
		m := viewOf(Options{First: s}, size[0], size[1])
		_, below, _ := strings.Cut(m.screen(), "!!")
		death, _, _ := strings.Cut(below, "RANK")
		if lines := strings.Count(strings.TrimSpace(death), "\n") + 1; lines > 4 {
			t.Errorf("the death takes %d lines:\n%s", lines, m.screen())
		}
		m.typeKeys("enter")
		wantOnScreen(t, m, "Tried to allocate 1.32 GiB", "is reserved by PyTorch but unallocated")
	}
}

func TestThePageOnALateOOMQuotesItsScenes(t *testing.T) {
	page, err := os.ReadFile("../docs/questions/late-oom.md")
	if err != nil {
		t.Fatal(err)
	}
	parts := strings.Split(string(page), "```")
	for i, scene := range []string{"late-oom", "leak"} {
		quoted := strings.Join(strings.Fields(parts[1+2*i]), " ")
		wantOnScreen(t, viewOf(Options{First: played(t, scene)}, 80, 24), quoted)
	}
}

func TestAStalledJobHasNoRateAndNoTimeLeft(t *testing.T) {
	screen := viewOf(Options{First: played(t, "hang")}, 120, 40).screen()
	if !strings.Contains(screen, "epoch 2/90") || strings.Contains(screen, "s/it") || strings.Contains(screen, "done in") {
		t.Errorf("its progress is wrong:\n%s", screen)
	}
}
