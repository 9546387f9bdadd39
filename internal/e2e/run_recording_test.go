package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// runHolder starts a process under ddptop run that holds a GPU until a file of its name appears.
func runHolder(t *testing.T, node *testnode.Node, name string, gpu, mib int) *exec.Cmd {
	t.Helper()
	if err := os.WriteFile(filepath.Join(node.Dir, name+".sh"), []byte("#!/bin/sh\necho $$ >"+name+".pid; "+untilFile(name)), 0o755); err != nil {
		t.Fatal(err)
	}
	args := []string{"run", "--interval=0.1", "--on-end", "sleep 1.5; cat >>" + name + ".json"}
	cmd := startInGroup(t, node, node.Command(append(args, "sh", name+".sh")...), name+".log")
	node.Hold(awaitPID(t, node, name+".pid"), gpu, mib)
	node.Publish()
	return cmd
}

// finishHolder returns the closing lines, and what --on-end had got by the time that ddptop ended.
func finishHolder(t *testing.T, node *testnode.Node, name string, cmd *exec.Cmd) (closing, told string) {
	t.Helper()
	touch(t, node, name)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	bytes, _ := os.ReadFile(filepath.Join(node.Dir, name+".json"))
	return awaitFile(t, node, name+".log", ""), string(bytes)
}

func TestEachRunTellsOfItsOwnJob(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	first := runHolder(t, node, "first", 0, 10240)
	second := runHolder(t, node, "second", 1, 20480)
	awaitRecorded(t, node, "10240", "20480")
	awaitLooks(t, node, 10)
	closing, told := finishHolder(t, node, "first", first)
	expectText(t, closing, "finished", "10.0 GiB")
	expectText(t, told, `"cause":"finished"`, "first.sh")
	closing, told = finishHolder(t, node, "second", second)
	expectText(t, closing, "finished", "20.0 GiB")
	expectNoText(t, closing+told, "at 10.0 GiB", "first.sh")
	expect(t, "lines for --on-end", strings.Count(told, "\n"), 1)
}

func TestRunOutlastsItsDriver(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	cmd := runHolder(t, node, "job", 0, 10240)
	awaitRecorded(t, node, "10240")
	kill(t, driverChild(t, cmd.Process.Pid), syscall.SIGSEGV)
	node.Rows[0].MiB = 20480
	awaitRecorded(t, node, "20480")

	node.GPUs[0].State = testnode.Hung
	node.Publish()
	hung := &testnode.Proc{PID: driverChild(t, cmd.Process.Pid)}
	closing, _ := finishHolder(t, node, "job", cmd)
	expectText(t, closing, "finished", "20.0 GiB")
	testnode.Eventually(t, func() error {
		if hung.Alive() {
			return errors.New("the driver's reader outlives ddptop")
		}
		return nil
	})
}

func driverChild(t *testing.T, runner int) int {
	t.Helper()
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", runner))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + child + "/comm"); string(name) == "ddptop\n" {
				pid, _ := strconv.Atoi(child)
				return pid
			}
		}
	}
	t.Fatal("no child reads the driver")
	return 0
}

func TestRunWithNowhereToRecord(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.Env = append(node.Env, "XDG_STATE_HOME=/dev/full")
	cmd := runHolder(t, node, "job", 0, 10240)
	awaitLooks(t, node, 10)
	closing, _ := finishHolder(t, node, "job", cmd)
	expectText(t, closing, "finished", "History is not being saved")
}

// Under srun, ddptop and its keeper have the variables of the task that they start.
func TestRunnersAreNoRanks(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	var ranks []*testnode.Proc
	for rank := range 2 {
		node.Env = []string{"RANK=" + strconv.Itoa(rank), "LOCAL_RANK=" + strconv.Itoa(rank), "WORLD_SIZE=2", "MASTER_ADDR=localhost", "MASTER_PORT=1"}
		name := fmt.Sprint("rank", rank)
		cmd := runHolder(t, node, name, rank, 10240)
		defer finishHolder(t, node, name, cmd)
		ranks = append(ranks, &testnode.Proc{PID: awaitPID(t, node, name+".pid")})
	}
	defer touch(t, node, "rank0")
	node.Env = nil
	doc := node.Look()
	expectJob(t, doc, ranks)
	expectWarnings(t, doc)
	awaitRecorded(t, node, "2 ranks")
	awaitLooks(t, node, 10)
}

// The launcher and the ranks are real, on the CPU with gloo. The GPUs are the stand-in's.
func TestRealTorchrunUnderRun(t *testing.T) {
	t.Parallel()
	torchrun := testnode.Need(t, "torchrun")
	script, err := filepath.Abs("testnode/testdata/train.py")
	if err != nil {
		t.Fatal(err)
	}
	prepare := func(t *testing.T) (*testnode.Node, *exec.Cmd) {
		node := testnode.New(t, 2)
		node.Env = append(node.Env, "TMPDIR="+node.Dir, "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo")
		cmd := node.Command("run", "--", torchrun, "--standalone", "--local-addr=127.0.0.1", "--nproc_per_node=2", script)
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		return node, cmd
	}
	awaitRanks := func(t *testing.T, node *testnode.Node) (ranks []*testnode.Proc) {
		for _, name := range []string{"0.pid", "1.pid"} {
			ranks = append(ranks, &testnode.Proc{PID: awaitPID(t, node, name)})
		}
		node.Place(ranks, 20480)
		awaitRecorded(t, node, "20480")
		expectJob(t, node.Look(), ranks)
		return ranks
	}
	t.Run("finishes, to a file", func(t *testing.T) {
		node, cmd := prepare(t)
		startInGroup(t, node, cmd, "log")
		awaitRanks(t, node)
		touch(t, node, "finish")
		expect(t, "the error", cmd.Wait(), nil)
		expectText(t, awaitFile(t, node, "log", ""), "train.py (2 ranks) finished", "20.0 GiB")
		expect(t, "the cause", node.Look("report").Jobs[0].End.Cause, "finished")
	})
	t.Run("runs out of memory, in a terminal", func(t *testing.T) {
		node, cmd := prepare(t)
		pty := node.PTY(cmd)
		kill(t, awaitRanks(t, node)[1].PID, syscall.SIGUSR1)
		expect(t, "the exit code", pty.Wait(), 1)
		pty.Expect("ddptop: train.py")
		expectText(t, pty.Output(), "(2 ranks) ran out of GPU memory")
		end := node.Look("report").Jobs[0].End
		expect(t, "cause and rank", end.Cause+" "+show(end.Rank), "cuda_oom 1")
	})
}
