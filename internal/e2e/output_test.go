package e2e

import (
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

// typedJob is a job that a shell command starts somewhere else, whose ranks write their pids to 0.pid and so on.
type typedJob struct {
	*testnode.Node
	t     *testing.T
	ranks []*os.Process
}

// realTorchrun returns a command that trains with two ranks in the node's folder.
func realTorchrun(t *testing.T, node *testnode.Node, options string) string {
	torchrun := testnode.Need(t, "torchrun")
	script, err := os.ReadFile("testnode/testdata/train.py")
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(node.Dir, "train.py"), string(script), 0o644)
	return fmt.Sprintf("env -C %s TMPDIR=%[1]s OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=lo %s --standalone --local-addr=127.0.0.1 --nproc_per_node=2 %s train.py",
		node.Dir, torchrun, options)
}

// quickRank returns a command that stands for the one rank of train.py on this host, and imports no PyTorch.
func quickRank(t *testing.T, node *testnode.Node) string {
	const script = `import os, pathlib, signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit("[rank0]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.50 GiB."))
print("epoch 1/10 step 6/900 loss 2.6\nepoch 1/10 step 7/900 loss 2.5", flush=True)
pathlib.Path(__file__).with_name("0.pid").write_text(str(os.getpid()))
time.sleep(1800)`
	path := write(t, filepath.Join(node.Dir, "rank.py"), script, 0o644)
	return "env RANK=0 LOCAL_RANK=0 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 " + testnode.Need(t, "python3") + " " + path
}

// awaitRanks gives each rank a GPU.
func awaitRanks(t *testing.T, node *testnode.Node, count int) typedJob {
	job := typedJob{Node: node, t: t}
	for rank := range count {
		var pid int
		testnode.Eventually(t, func() (err error) {
			text, _ := os.ReadFile(filepath.Join(node.Dir, fmt.Sprint(rank, ".pid")))
			pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
			return err
		})
		process, _ := os.FindProcess(pid)
		t.Cleanup(func() { _ = process.Kill() })
		job.ranks = append(job.ranks, process)
		node.Hold(pid, rank, 20000)
	}
	return job
}

// expectEnd watches the job, does something to it, and waits for that cause.
func (j typedJob) expectEnd(source, cause string, act func()) testnode.Doc {
	j.t.Helper()
	stream := j.Follow()
	stream.Until("output from "+source, func(d testnode.Doc) bool {
		return len(d.Jobs) > 0 && d.Jobs[0].Output != nil && d.Jobs[0].Output.Source == source
	})
	act()
	stream.Until("the end of a rank", func(testnode.Doc) bool { return j.ranks[len(j.ranks)-1].Signal(syscall.Signal(0)) != nil })
	j.Rows = nil
	j.Publish()
	doc := stream.Until("the job's end", hasEnded)
	expect(j.t, "cause", doc.Jobs[0].End.Cause, cause)
	return doc
}

func (j typedJob) expectOutOfMemory(source string) {
	j.t.Helper()
	last := len(j.ranks) - 1
	end := j.expectEnd(source, "cuda_oom", func() { _ = j.ranks[last].Signal(syscall.SIGUSR1) }).Jobs[0].End
	expect(j.t, "rank", show(end.Rank), strconv.Itoa(last))
	expectText(j.t, show(end.Evidence), "9.50 GiB")
}

// newPane returns a function that types into a shell in a narrow pane, on a tmux server of its own.
func newPane(t *testing.T, node *testnode.Node) (press func(keys ...string)) {
	tmux := func(args ...string) *exec.Cmd {
		return exec.Command(testnode.Need(t, "tmux"), append([]string{"-f", os.DevNull, "-S", filepath.Join(node.Dir, "job.tmux")}, args...)...)
	}
	output(t, tmux("new-session", "-d", "-c", node.Dir, "-x", "80", "-y", "24", "sh"))
	t.Cleanup(func() { _ = tmux("kill-server").Run() })
	return func(keys ...string) { output(t, tmux(append([]string{"send-keys"}, keys...)...)) }
}

func TestLogKeyFollowsAFile(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	path := filepath.Join(node.Dir, "train.log")
	background(t, exec.Command("sh", "-c", "exec "+quickRank(t, node)+" >"+path+" 2>&1"))
	job := awaitRanks(t, node, 1)
	term := node.Terminal(100, 30)
	term.Expect("step 7/900")
	term.Press("l")
	term.Expect(path, "following", "epoch 1/10 step 6/900 loss 2.6")
	_ = job.ranks[0].Signal(syscall.SIGUSR1)
	term.Expect("[rank0]: torch.OutOfMemoryError")
}

// They run one after another, since importing PyTorch keeps a core busy for seconds.
func TestRealTorchrunsEndIsFoundWhereverItPrints(t *testing.T) {
	t.Parallel()
	t.Run("tmux", func(t *testing.T) {
		node := testnode.New(t, 2)
		newPane(t, node)(realTorchrun(t, node, ""), "Enter")
		awaitRanks(t, node, 2).expectOutOfMemory("tmux")
	})
	t.Run("its log folder", func(t *testing.T) {
		node := testnode.New(t, 2)
		background(t, exec.Command("sh", "-c", "exec "+realTorchrun(t, node, "--log-dir=logs --redirects=3")))
		awaitRanks(t, node, 2).expectOutOfMemory("file")
	})
	t.Run("srun", func(t *testing.T) {
		node := testnode.New(t, 2)
		newCluster(t).submit("", "srun "+realTorchrun(t, node, ""))
		awaitRanks(t, node, 2).expectOutOfMemory("file")
	})
}

func TestEarlierRunInThePaneIsNotBlamed(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	press := newPane(t, node)
	press("cat "+write(t, filepath.Join(node.Dir, "earlier"), outOfMemory, 0o644), "Enter")
	press(quickRank(t, node), "Enter")
	job := awaitRanks(t, node, 1)
	stream := node.Follow()
	stream.Until("step 7", func(d testnode.Doc) bool {
		return len(d.Jobs) > 0 && d.Jobs[0].Progress != nil && show(d.Jobs[0].Progress.Step) == "7"
	})
	_ = job.ranks[0].Signal(syscall.SIGTERM)
	node.Rows = nil
	node.Publish()
	expectWarnings(t, stream.Until("the job's end", hasEnded))
}

func TestPaneBehindCatIsRead(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	newPane(t, node)(quickRank(t, node)+" 2>&1 | cat", "Enter")
	awaitRanks(t, node, 1).expectOutOfMemory("tmux")
}

func TestTaskOfSrunIsReadWhereItsSrunPrints(t *testing.T) {
	t.Parallel()
	slurm := newCluster(t)
	for name, script := range map[string]string{
		"the job's file":      "srun %s",
		"labelled":            "srun --label %s",
		"srun's own file":     "srun --output=step.log %s",
		"beside another step": "srun --overlap sleep 600 >other.log 2>&1 & srun --overlap %s 2>&1 | tee own.log >/dev/null",
	} {
		t.Run(name, func(t *testing.T) {
			node := testnode.New(t, 1)
			slurm.submit("", fmt.Sprintf(script, quickRank(t, node)))
			awaitRanks(t, node, 1).expectOutOfMemory("file")
		})
	}
}
