package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
)

var (
	secrets        = []string{"hunter2", "s3cr3t", "hf_abcdefghij", "sk-abcdefghij", "pa55word"}
	hostileCommand = []string{
		"\x1b]0;title\x07\x1b[2J\u009b31m\x9b訓練.py", "--tokenizer", "gpt2", "--max_tokens=512", "--api-key", "hunter2", "--wandb_token=s3cr3t",
		"--model", "hf_abcdefghijklmnopqrstuvwxyz012345", "sk-abcdefghijklmnop0123", "--data", "https://alice:pa55word@example.com/x",
	}
)

// hostileNode has secrets and control characters in a job, in a lone process and in what the driver says.
func hostileNode(t *testing.T) *testnode.Node {
	t.Helper()
	node := testnode.New(t, 3)
	node.GPUs[0].Name = "NVIDIA\x1b]0;title\x07 H100"
	job := testnode.Torchrun(2, hostileCommand...)
	job.Env = testnode.Vars{"HF_TOKEN": "hunter2", "NCCL_AUTH_KEY": "s3cr3t", "NCCL_DEBUG": "\x1b]0;title\x07"}
	ranks := node.Start(job).Children
	node.Place(ranks, 9000)
	node.Leak(ranks)
	lone := testnode.Python(hostileCommand...)
	lone.Name = "a) \x1b]0;title\x07"
	node.Hold(node.Start(lone).PID, 2, 9000)
	return node
}

func TestSecretsAndControlCharactersReachNoOutput(t *testing.T) {
	t.Parallel()
	node := hostileNode(t)
	for _, args := range [][]string{{"--once"}, {"--json"}, {"check", "--for", "0"}, {"check", "--for", "0", "--json"}, {"--job", "\x1b[2J"}, {"--\x1b[2J"}} {
		result := node.Run(args...)
		expectNoText(t, result.Stdout+result.Stderr, append([]string{"\x1b", "\x07", "\u009b", `\u001b`}, secrets...)...)
	}
	expectText(t, node.Run("--once").Stdout, "訓練.py")
	doc := node.Look()
	expectText(t, show(doc.Jobs[0].Command), "--tokenizer gpt2", "--max_tokens=512", "example.com/x")
	expectText(t, show(doc.OtherProcesses[0].Command), "--tokenizer gpt2")
}

func TestNarrowing(t *testing.T) {
	t.Parallel()
	node, first := healthyJob(t, 2)
	node.GPUs = append(node.GPUs, node.GPUs...)
	second := testnode.Torchrun(2, "finetune.py")
	second.Env = testnode.Vars{"CUDA_VISIBLE_DEVICES": "2,3"}
	for i, rank := range node.Start(second).Children {
		node.Hold(rank.PID, 2+i, 9000)
	}
	whole := node.Look()
	both, onlySecond := fmt.Sprint([]int{first.PID, second.PID}), fmt.Sprint([]int{second.PID})
	for args, want := range map[string]string{
		"--job B":                   onlySecond,
		"--job finetune":            onlySecond,
		"--job " + whole.Jobs[1].ID: onlySecond,
		"--job " + strconv.Itoa(second.Children[1].PID): onlySecond,
		"-i 2,3":                                onlySecond,
		"--id " + show(whole.GPUs[3].UUID):      onlySecond,
		"--user all":                            both,
		"--user " + show(whole.Jobs[0].User):    both,
		"--user " + strconv.Itoa(os.Getuid()+1): "[]",
	} {
		launchers := []int{}
		for _, job := range node.Look(strings.Fields(args)...).Jobs {
			launchers = append(launchers, *job.LauncherPID)
		}
		expect(t, args, fmt.Sprint(launchers), want)
	}
	expect(t, "GPUs under -i", len(node.Look("-i", "2,3").GPUs), 2)
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	for _, args := range []string{
		"--nonsense", "nonsense", "demo nonsense", "-i 9", "-l 0", "-l x", "--interval -1",
		"check --for x", "check --fail-on x", "check --ignore x", "check --for 0 -i 9",
	} {
		result := node.Run(strings.Fields(args)...)
		expect(t, args+": exit status", result.Code, 2)
		expect(t, args+": stdout", result.Stdout, "")
		expectText(t, result.Stderr, "ddptop: ")
	}
}

func TestVersionAndHelpNeedNoDriver(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	node.Library = testnode.NoLibrary
	for flag, want := range map[string]string{"--version": "ddptop ", "--help": "ddptop demo"} {
		result := node.Run(flag)
		expect(t, flag+": exit status", result.Code, 0)
		expectText(t, result.Stdout, want)
	}
}

func TestPipedOutputIsOneLookOfText(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Leak(job.Children)
	result := node.Run()
	expect(t, "exit status", result.Code, 0)
	expectText(t, result.Stdout, "train.py", "stray", strconv.Itoa(job.Children[1].PID))
	expectNoText(t, result.Stdout, "\x1b")
}

func TestListsAreNeverNull(t *testing.T) {
	t.Parallel()
	var doc map[string]json.RawMessage
	if err := json.Unmarshal([]byte(testnode.New(t, 0).Look().Text), &doc); err != nil {
		t.Fatal(err)
	}
	for _, list := range []string{"gpus", "jobs", "other_processes", "findings"} {
		expect(t, list, string(doc[list]), "[]")
	}
}

func TestLoopFollowsAJobFromItsStart(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	stream := node.Follow()
	ranks := node.Start(testnode.Torchrun(2, "train.py")).Children
	for _, size := range []int{30000, 20000} {
		node.Place(ranks, size)
		node.Publish()
		doc := stream.Until(fmt.Sprint(size, " MiB"), func(d testnode.Doc) bool { return mib(d.GPUs[1].MemoryUsedBytes) == fmt.Sprint(size) })
		expectJob(t, doc, ranks)
		expect(t, "peak", mib(doc.Jobs[0].Ranks[1].PeakBytes), "30000")
		expect(t, "the id in another invocation", node.Look().Jobs[0].ID, doc.Jobs[0].ID)
	}
}

func TestLoopEndsWithItsReader(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.Binary = "/bin/sh"
	result := node.Run("-c", `"$0" --json -l 0.1 | head -n 2`, testnode.Binary(t))
	expect(t, "exit status", result.Code, 0)
	expect(t, "lines", strings.Count(result.Stdout, "\n"), 2)
}

func TestCheckExitStatus(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.GPUs = append(node.GPUs, node.GPUs[0])
	check := func(want int, args ...string) {
		t.Helper()
		result := node.Run(append([]string{"check", "--for", "0"}, args...)...)
		if result.Code != want {
			t.Errorf("check %v: got %+v, want exit status %d", args, result, want)
		}
	}
	check(0)
	check(0, "--for", "1s", "--interval", "0.2")
	node.Leak(job.Children)
	check(1)
	check(0, "--ignore", "stray")
	check(0, "--fail-on", "critical")
	node.Rows = nil
	node.Place(job.Children, 20000)
	node.GPUs[2].State = testnode.Lost
	check(1, "--user", "all")
	check(4, "--user", "all", "--ignore", "gpu_fault")
}

func TestOnFindingGetsTheFindingOnStdin(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	ranks := node.Start(testnode.Torchrun(2, "$(touch spliced);`touch spliced`.py")).Children
	node.Place(ranks, 9000)
	node.Leak(ranks)
	expect(t, "exit status", node.Run("check", "--for", "1s", "--interval", "0.1", "--on-finding", "cat >>told").Code, 1)
	var finding jsondoc.Finding
	testnode.Eventually(t, func() error {
		told, _ := os.ReadFile(filepath.Join(node.Dir, "told"))
		return json.Unmarshal(told, &finding) // fails on a second finding too
	})
	expect(t, "finding", finding.Kind+" "+mib(finding.Bytes), "stray 520")
	if _, err := os.Stat(filepath.Join(node.Dir, "spliced")); err == nil {
		t.Error("a job's command line was run")
	}
}
