package e2e

import (
	"fmt"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// Only the pids in the stand-in's lists, and their relatives, can be selected: all are the test's own.

func stoppableJob(t *testing.T, root *testnode.Proc, ranks []*testnode.Proc, args ...string) (*testnode.Node, *testnode.Terminal) {
	t.Helper()
	node := testnode.New(t, len(ranks))
	node.Start(root)
	node.Place(ranks, 9000)
	term := node.Terminal(100, 30, append(args, "--interval", "0.1")...)
	term.Expect(ranks[0].PID)
	return node, term
}

func expectUntouched(t *testing.T, node *testnode.Node, procs ...*testnode.Proc) {
	t.Helper()
	awaitLooks(t, node, 2)
	for _, p := range procs {
		if p.GotTERM() || !p.Alive() {
			t.Errorf("pid %d, %v, was signalled", p.PID, p.Args)
		}
	}
}

func awaitTERMAndEnd(t *testing.T, procs ...*testnode.Proc) {
	t.Helper()
	testnode.Eventually(t, func() error {
		for _, p := range procs {
			if !p.GotTERM() || p.Alive() {
				return fmt.Errorf("pid %d, %v: got TERM %v, alive %v", p.PID, p.Args, p.GotTERM(), p.Alive())
			}
		}
		return nil
	})
}

func TestStopKeyEndsTheJobAndSparesItsShell(t *testing.T) {
	t.Parallel()
	job, editor := testnode.Torchrun(2, "train.py"), &testnode.Proc{Args: []string{"vim"}, Name: "vim"}
	job.Children[0].WithLoaders(2)
	shell := &testnode.Proc{Args: []string{"-bash"}, Name: "bash", Children: []*testnode.Proc{job, editor}}
	node, term := stoppableJob(t, shell, job.Children)

	for _, cancel := range []string{"Enter", "Escape", "n"} {
		term.Press("x")
		term.Expect("Cancel", "send TERM", "owner", fmt.Sprint("launcher: ", job.PID), job.Children[0].Children[1].PID)
		term.Press(cancel)
		term.ExpectGone("send TERM")
	}
	expectUntouched(t, node, shell.Tree()...)

	term.Press("x", "y")
	awaitTERMAndEnd(t, job.Tree()...)
	node.Release(job.Children...)
	term.Expect("stopped")
	expectUntouched(t, node, shell, editor)
}

func TestStopKeySparesAShellThatStartedTheRanks(t *testing.T) {
	t.Parallel()
	shell := &testnode.Proc{Args: []string{"bash", "launch.sh"}, Name: "bash", Env: testnode.Vars{"WORLD_SIZE": 2, "MASTER_PORT": 29500}}
	for r := range 2 {
		rank := testnode.Python("train.py")
		rank.Env = testnode.Vars{"RANK": r}
		shell.Children = append(shell.Children, rank)
	}
	node, term := stoppableJob(t, shell, shell.Children)
	term.Press("x", "y")
	awaitTERMAndEnd(t, shell.Children...)
	expectUntouched(t, node, shell)
}

func TestStopKeyOffersKILLForWhatSurvives(t *testing.T) {
	t.Parallel()
	job := testnode.Torchrun(2, "train.py")
	stubborn := job.Children[1]
	stubborn.SurvivesTERM = true
	_, term := stoppableJob(t, job, job.Children)
	term.Press("x", "y")
	term.Expect("send KILL")
	expect(t, "alive before KILL", stubborn.Alive(), true)
	term.Press("y")
	awaitTERMAndEnd(t, job.Tree()...)
}

func TestReadOnlyTurnsTheStopKeyOff(t *testing.T) {
	t.Parallel()
	job := testnode.Torchrun(2, "train.py")
	node, term := stoppableJob(t, job, job.Children, "--read-only")
	term.Press("x")
	term.Expect("--read-only")
	term.Press("y")
	expectUntouched(t, node, job.Tree()...)
}
