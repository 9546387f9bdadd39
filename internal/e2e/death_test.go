package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

const (
	toFile = `exec "$@" >>train.log 2>&1`

	outOfMemory = `[rank1]: Traceback (most recent call last):
[rank1]:   File "train.py", line 88, in step
[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.50 GiB.
`
)

// dyingJob is a job that a running ddptop has seen.
type dyingJob struct {
	*testnode.Node
	root   *testnode.Proc
	stream *testnode.Stream
}

func watchJob(t *testing.T, node *testnode.Node, script string) dyingJob {
	t.Helper()
	root := node.StartInShell(script, testnode.Torchrun(2, "train.py"))
	node.Place(root.Children, 20000)
	return dyingJob{node, root, node.Follow()}
}

// end prints the job's last words, has it fail and returns the look that sees it ended.
func (j dyingJob) end(lastWords string) testnode.Doc { return j.exit(1, lastWords) }

func (j dyingJob) exit(code int, lastWords string) testnode.Doc {
	j.Print(j.root.Children[1], lastWords)
	j.Exit(code, j.root.Tree()...)
	return j.stream.Until("the job's end", hasEnded)
}

// cleanEnd is the cause of an exit with 0, which Linux tells a process other than the parent from 6.15.
func cleanEnd() string {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	var major, minor int
	_, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor)
	if major > 6 || major == 6 && minor >= 15 {
		return "finished"
	}
	return "unknown"
}

func hasEnded(doc testnode.Doc) bool { return len(doc.Jobs) > 0 && doc.Jobs[0].End != nil }

func TestDeathIsReadFromTheLog(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a file":                 toFile,
		"tee":                    `"$@" 2>&1 | tee train.log`,
		"cat, then tee":          `"$@" 2>&1 | cat | tee train.log`,
		"tee into a file":        `"$@" 2>&1 | tee >train.log`,
		"tee beside a lock file": `exec 4>lock 5>other; "$@" 2>&1 | tee -a ./train.log`,
	} {
		t.Run(name, func(t *testing.T) {
			node := testnode.New(t, 2)
			job := watchJob(t, node, script)
			job.Print(job.root.Children[1], strings.Repeat("step 1 loss 0.5\n", 20000)+outOfMemory)
			testnode.Eventually(t, func() error { return fileEndsWith(filepath.Join(node.Dir, "train.log"), outOfMemory) })
			doc := job.end("")
			expectWarnings(t, doc, "job_died")
			end := doc.Jobs[0].End
			expect(t, "cause and rank", end.Cause+" "+show(end.Rank), "cuda_oom 1")
			expectText(t, show(end.Evidence), "9.50 GiB")
		})
	}
}

func fileEndsWith(path, text string) error {
	if content, _ := os.ReadFile(path); !strings.HasSuffix(string(content), text) {
		return fmt.Errorf("%s does not end with %q", path, text)
	}
	return nil
}

func TestDeletedLogIsStillRead(t *testing.T) {
	t.Parallel()
	job := watchJob(t, testnode.New(t, 2), `exec >train.log 2>&1; rm train.log; exec "$@"`)
	expect(t, "cause", job.end(outOfMemory).Jobs[0].End.Cause, "cuda_oom")
}

func TestEarlierRunInTheSameLogIsNotBlamed(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	if err := os.WriteFile(filepath.Join(node.Dir, "train.log"), []byte(outOfMemory), 0o644); err != nil {
		t.Fatal(err)
	}
	doc := watchJob(t, node, toFile).exit(0, "")
	expectWarnings(t, doc)
	expect(t, "cause", doc.Jobs[0].End.Cause, cleanEnd())
}

func TestEvidenceIsMaskedText(t *testing.T) {
	t.Parallel()
	doc := watchJob(t, testnode.New(t, 2), toFile).
		end("[rank1]: ValueError: \x1b]0;title\x07cannot fetch https://alice:pa55word@example.com with token=hunter2\n")
	expect(t, "cause", doc.Jobs[0].End.Cause, "exception")
	expectText(t, show(doc.Jobs[0].End.Evidence), "cannot fetch")
	expectNoText(t, doc.Text, append([]string{`\u001b`, `\u0007`}, secrets...)...)
}

func TestCleanFinishAndCtrlCRaiseNothing(t *testing.T) {
	t.Parallel()
	for cause, lastWords := range map[string]string{
		cleanEnd(): "epoch 10 loss 0.1\nsaved model.pt\n",
		"stopped":  "Traceback (most recent call last):\n  File \"train.py\", line 88, in step\nKeyboardInterrupt\n",
	} {
		t.Run(cause, func(t *testing.T) {
			doc := watchJob(t, testnode.New(t, 2), toFile).exit(0, lastWords)
			expectWarnings(t, doc)
			expect(t, "cause", doc.Jobs[0].End.Cause, cause)
		})
	}
}

func TestWithNoLogARiseToTheCeilingIsLikelyOOM(t *testing.T) {
	t.Parallel()
	job := watchJob(t, testnode.New(t, 2), `exec "$@" 2>/dev/null`)
	job.Hold(job.root.Children[1].PID, 1, 81000)
	job.Publish()
	job.stream.Until("the rise", func(d testnode.Doc) bool { return mib(d.GPUs[1].MemoryUsedBytes) == "81000" })
	end := job.end("").Jobs[0].End
	expect(t, "cause and rank", end.Cause+" "+show(end.Rank), "likely_oom 1")
}

func TestRanksThatOutliveTheirLauncherAreOrphans(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Kill(job)
	doc := node.Look()
	expectJob(t, doc, job.Children)
	expectWarnings(t, doc, "orphan")
}

func TestWorkersThatKeepADeadRanksMemoryAreOrphans(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	job := testnode.Torchrun(1, "train.py")
	rank := job.Children[0].WithLoaders(2)
	node.Start(job)
	node.Kill(job, rank)
	node.Hold(rank.PID, 0, 20000) // the driver still names the dead pid
	doc := node.Look()
	expectWarnings(t, doc, "orphan")
	expect(t, "MiB", mib(doc.Finding("orphan").Bytes), "20000")
}
