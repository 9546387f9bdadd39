package e2e

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// sickJob has eight ranks, of which the last is heavy and all leak. It returns what every pane must show.
func sickJob(t testing.TB) (node *testnode.Node, words []any) {
	t.Helper()
	node, job := healthyJob(t, 8)
	node.Hold(job.Children[7].PID, 7, 35000)
	node.Leak(job.Children)
	for _, rank := range job.Children {
		words = append(words, rank.PID)
	}
	return node, append(words, "stray")
}

func TestEveryRankInEveryPane(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]int{{200, 60}, {120, 40}, {80, 24}, {100, 12}, {45, 30}} {
		t.Run(fmt.Sprint(size[0], "x", size[1]), func(t *testing.T) {
			node, words := sickJob(t)
			node.Terminal(size[0], size[1]).Expect(words...)
		})
	}
}

func TestViewSurvivesResizing(t *testing.T) {
	t.Parallel()
	node, words := sickJob(t)
	term := node.Terminal(120, 40, "--interval", "0.1")
	term.Expect(words...)
	for _, size := range [][2]int{{20, 5}, {200, 1}, {1, 60}, {2, 2}, {1, 1}} {
		term.Resize(size[0], size[1])
		awaitLooks(t, node, 2)
	}
	term.Resize(80, 24)
	term.Expect(words...)
	term.Press("q")
	expect(t, "exit status", term.Wait(), 0)
}

// awaitLooks waits until a running ddptop has taken at least so many more looks.
func awaitLooks(t testing.TB, node *testnode.Node, looks int) {
	t.Helper()
	const listsOnASlowLook = 3
	enough := node.ListCalls() + (looks+listsOnASlowLook)*len(node.GPUs)
	testnode.Eventually(t, func() error {
		if node.ListCalls() < enough {
			return errors.New("ddptop has stopped looking")
		}
		return nil
	})
}

func TestTerminalIsRestored(t *testing.T) {
	t.Parallel()
	for name, quit := range map[string]func(*testnode.Terminal){
		"q":       func(term *testnode.Terminal) { term.Press("q") },
		"Ctrl-C":  func(term *testnode.Terminal) { term.Press("C-c") },
		"SIGTERM": func(term *testnode.Terminal) { term.Signal(syscall.SIGTERM) },
		"SIGINT":  func(term *testnode.Terminal) { term.Signal(syscall.SIGINT) },
		"SIGHUP":  func(term *testnode.Terminal) { term.Signal(syscall.SIGHUP) },
	} {
		t.Run(name, func(t *testing.T) {
			node, _ := healthyJob(t, 2)
			term := node.Terminal(80, 24)
			term.Expect("train.py")
			quit(term)
			expect(t, "exit status", term.Wait(), 0)
			term.ExpectGone("train.py")
		})
	}
}

func TestViewWithNoDriverIsOneLine(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.InitCode = 9
	term := node.Terminal(200, 24)
	expect(t, "exit status", term.Wait(), 3)
	term.Expect("driver is not loaded", "ddptop demo")
}

func TestDemoSaysThatItIsSimulated(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	node.Library = testnode.NoLibrary
	term := node.Terminal(120, 40, "demo")
	term.Expect("simulated", "stray")
	term.Press("x")
	term.Expect("nothing can be stopped")
}

func TestViewExitsWhenItsPaneCloses(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	term := node.Terminal(80, 24)
	term.Expect("train.py")
	term.Close()
	testnode.Eventually(t, func() error {
		if term.Alive() {
			return errors.New("ddptop outlives its pane")
		}
		return nil
	})
}

func TestViewExitsWhenItsTerminalHangsUp(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"plainly": `exec "$0"`, "with SIGHUP ignored": `trap "" HUP; exec "$0"`} {
		t.Run(name, func(t *testing.T) {
			node, _ := healthyJob(t, 2)
			node.Binary = "/bin/sh"
			pty := node.PTY(node.Command("-c", script, testnode.Binary(t)))
			pty.Expect("train.py")
			pty.Close()
			expect(t, "exit status", pty.Wait(), 0)
		})
	}
}

func TestSilentTerminalGetsTextAndNoMore(t *testing.T) {
	t.Parallel()
	node := hostileNode(t)
	pty := node.PTY(node.Command())
	pty.Expect("訓練")
	pty.Type("e") // the variables
	pty.Expect("NCCL_DEBUG")
	pty.Type("q")
	expect(t, "exit status", pty.Wait(), 0)
	expectNoText(t, pty.Output(), append([]string{"\x1b]0;title", "\u009b"}, secrets...)...)
}

func TestHungDriverLeavesTheViewAlive(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	term := node.Terminal(100, 24, "--interval", "0.2")
	term.Expect(job.Children[1].PID)
	set := func(state testnode.State) {
		node.GPUs[1].State = state
		node.Publish()
	}
	set(testnode.Hung)
	term.Expect("stale", job.Children[1].PID)
	set(testnode.Healthy)
	term.ExpectGone("stale")
	set(testnode.Hung)
	term.Expect("stale")
	term.Press("q")
	expect(t, "exit status", term.Wait(), 0)
}

func TestViewQuitsWhileTheFirstLookHangs(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.GPUs[0].State = testnode.Hung
	term := node.Terminal(100, 24)
	term.Expect("driver")
	term.Press("q")
	expect(t, "exit status", term.Wait(), 0)
}

func TestBellRingsOnceForAWarning(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]int{"--no-mouse": 1, "--no-bell": 0} {
		t.Run(flag, func(t *testing.T) {
			node, _ := healthyJob(t, 2)
			pty := node.PTY(node.Command(flag, "--interval", "0.1"))
			pty.Expect("train.py")
			expect(t, "bells for a healthy job", bells(pty.Output()), 0)
			node.GPUs[1].Reasons = 0x40
			node.Publish()
			pty.Expect("heat")
			awaitLooks(t, node, 3)
			pty.Type("q")
			pty.Wait()
			expect(t, "bells", bells(pty.Output()), want)
		})
	}
}

// bells leaves out the BEL that ends an operating system command, such as the query for the background colour.
func bells(output string) (count int) {
	for _, sequence := range strings.Split(output, "\x1b") {
		rung := strings.Count(sequence, "\a")
		if strings.HasPrefix(sequence, "]") && rung > 0 {
			rung--
		}
		count += rung
	}
	return count
}
