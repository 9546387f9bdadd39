package ui

import (
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui/internal/screen"
)

// standing has a job whose rank 2 is not where the others are, and then the same job once it has died.
func standing() (live, ended *state.State) {
	n, job := leakingNode(4, "train.py")
	tracker := ddp.NewHistoryTracker()
	for range 21 {
		n.Now = n.Now.Add(time.Second)
		look := n.Sample()
		for rank, pid := range job.Ranks {
			frame := sample.Frame{File: "train.py", Line: 131, Function: "train"}
			if rank == 2 {
				frame.Line = 150
			}
			look.Stacks = append(look.Stacks, sample.StackRead{PID: pid, At: n.Now, Stack: &sample.Stack{Frames: []sample.Frame{frame}}})
		}
		tracker.Observe(look)
	}
	live = tracker.State()
	n.Kill(job.All()...)
	for range 20 {
		n.Now = n.Now.Add(time.Second)
		tracker.Observe(n.Sample())
	}
	return live, tracker.State()
}

func TestStacksGetTheirSourceLinesOnceAndApartFromTheView(t *testing.T) {
	live, _ := standing()
	reads := 0
	options := Options{First: live, ReadSource: func(_ *state.Job, frames []sample.Frame) state.SourceLines {
		reads++
		return state.SourceLines{frames[0]: "total += loss.item()"}
	}}
	for _, width := range []int{120, 45} {
		reads = 0
		m := viewOf(options, width, 24)
		_, work := m.Update(tea.KeyPressMsg{Text: "w"})
		wantOnScreen(t, m, "rank 2, for 20 s", "train.py:150 in train", "ranks 0-1, 3")
		if reads != 0 {
			t.Error("Update or View read a file")
		}
		m.Update(work())
		m.typeKeys("down", "up")
		wantOnScreen(t, m, "total += loss.item()")
		if reads != 1 {
			t.Errorf("the files were read %d times", reads)
		}
		m.typeKeys("w")
		wantOnScreen(t, m, "PID")
	}
}

func TestARestartedJobGetsItsSourceLinesAfresh(t *testing.T) {
	live, _ := standing()
	restarted, _ := standing()
	restarted.Jobs[0].Restarts++
	m := viewOf(Options{First: live, ReadSource: func(j *state.Job, frames []sample.Frame) state.SourceLines {
		return state.SourceLines{frames[0]: []string{"before_the_edit()", "after_the_edit()"}[j.Restarts]}
	}}, 120, 24, "w")
	wantOnScreen(t, m, "before_the_edit()")
	m.Update(m.dispatch(screen.News{State: restarted})())
	wantOnScreen(t, m, "after_the_edit()")
}

func TestThePastHasTheLastStacks(t *testing.T) {
	live, ended := standing()
	replay := newModel(Options{First: ended}, colorprofile.ANSI256)
	replay.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	replay.typeKeys("w")
	wantOnScreen(t, replay, "the last stacks that were read", "train.py:150 in train")
	wantOnScreen(t, viewOf(Options{First: live}, 80, 24, "w", "left"), "do not follow the cursor", "the last stacks that were read", "train.py:150 in train")
}

func TestWithNoStacksThePageSaysWhy(t *testing.T) {
	n, _ := leakingNode(2, "train.py")
	wantOnScreen(t, viewOf(Options{First: look(n)}, 80, 24, "w"), "No stack could be read.")
}
