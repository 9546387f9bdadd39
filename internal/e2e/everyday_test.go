package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// capture sends an output to a file, and returns a function that waits for a phrase in it.
func capture(t *testing.T) (file *os.File, await func(phrase string)) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file, func(phrase string) {
		t.Helper()
		testnode.Eventually(t, func() error {
			if text, _ := os.ReadFile(file.Name()); !strings.Contains(string(text), phrase) {
				return fmt.Errorf("no %q in %q", phrase, text)
			}
			return nil
		})
	}
}

func TestFreeNeverGivesACardThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 5)
	node.Place(node.Start(testnode.Torchrun(1, "train.py")).Children, 20000)
	node.GPUs[1].ECCErrors = 1
	node.GPUs[2].State = testnode.Lost
	node.GPUs[4].State = testnode.Denied
	expect(t, "one", node.Run("free"), testnode.Result{Stdout: "3\n"})
	expect(t, "by memory", node.Run("free", "-n", "2", "--memory", "16G"), testnode.Result{Stdout: "0,3\n"})
	for _, args := range []string{"-n 2", "-n 5 --wait", "--memory 100G --wait", "-i 4 --wait"} {
		got := node.Run(strings.Fields("free " + args)...)
		expect(t, args, fmt.Sprint(got.Code, got.Stdout), "1")
		expectText(t, got.Stderr, "cannot give")
	}
	expect(t, "no such GPU", node.Run("free", "-i", "9").Code, 2)
	node.Env = append(node.Env, "CUDA_VISIBLE_DEVICES=")
	expect(t, "none visible", node.Run("free", "--wait").Code, 1)
}

func TestFreeWaitsAndSaysWhatFor(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	var stdout strings.Builder
	stderr, await := capture(t)
	cmd := node.Command("free", "-n", "2", "--wait")
	cmd.Stdout = &stdout
	cmd.Stderr = stderr
	background(t, cmd)
	await("waiting for 2 GPUs with no compute process: GPUs 0-1 are in use. Nothing is reserved.")
	node.Kill(job.Tree()...)
	expect(t, "the end", cmd.Wait(), nil)
	expect(t, "stdout", stdout.String(), "0,1\n")
}

func TestARepeatedLineSaysWhenTheDriverFallsSilent(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	stdout, await := capture(t)
	cmd := node.Command("--line", "-l", "0.2")
	cmd.Stdout = stdout
	background(t, cmd)
	await("GiB\nno findings | 0/2 GPUs free")
	node.GPUs[0].State = testnode.Hung
	node.Publish()
	await("? the NVIDIA driver does not answer")
}

func TestTheManualsTmuxRecipeShowsTheLine(t *testing.T) {
	t.Parallel()
	tmux := testnode.Need(t, "tmux")
	manual, err := os.ReadFile("../../docs/scripts.md")
	if err != nil {
		t.Fatal(err)
	}
	node := testnode.New(t, 2)
	ranks := node.Start(testnode.Torchrun(2, "#[fg=red]#(true)%H.py")).Children
	node.Place(ranks, 20480)
	node.Leak(ranks)
	config := filepath.Join(node.Dir, "tmux.conf")
	if err := os.WriteFile(config, regexp.MustCompile(`(?m)(^set -g status.*\n)+`).Find(manual), 0o600); err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(node.Dir, "bar")
	t.Cleanup(func() { _ = exec.Command(tmux, "-S", socket, "kill-server").Run() })
	node.Env = append(node.Env, "PATH="+filepath.Dir(testnode.Binary(t))+":"+os.Getenv("PATH"))
	node.Binary = "env" // the bar is that of a tmux inside the pane
	node.Terminal(120, 10, "-u", "TMUX", tmux, "-f", config, "-S", socket, "new-session", "cat").
		Expect("! stray: job A rank 1 | 0/2 GPUs free | util 97% | 41/159 GiB")
}

func TestJobMayBeRepeated(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 3)
	for gpu, script := range []string{"one.py", "two,2.py", "three.py"} {
		node.Hold(node.Start(testnode.Torchrun(1, script)).Children[0].PID, gpu, 9000)
	}
	expect(t, "recording", node.Run("record", "--for=0").Code, 0)
	expect(t, "packing", node.Run("report", "--job", "one.py", "--job", "two,2", "-o", "two.zst").Code, 0)
	for _, args := range []string{"--once --job one.py --job two,2", "report --job one.py --job two,2", "report two.zst"} {
		got := node.Run(strings.Fields(args)...).Stdout
		expectText(t, got, "one.py", "two,2.py")
		expectNoText(t, got, "three.py")
	}
	expect(t, "jobs named by a list", len(node.Look("--job", "one.py,three.py").Jobs), 0)
	expectText(t, node.Run("report", "--job", "one.py", "--job", "four.py").Stderr, `no job matches "four.py"`)
}
