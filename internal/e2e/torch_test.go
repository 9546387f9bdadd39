package e2e

import (
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// The launchers here are real, on the CPU with gloo. The GPUs are still the stand-in's.
// They run one after another, since importing PyTorch keeps a core busy for seconds.
func TestRealPyTorch(t *testing.T) {
	t.Parallel()
	train := func(t *testing.T, program string, args ...string) (*testnode.Node, *testnode.Proc, testnode.Doc) {
		t.Helper()
		node := testnode.New(t, 2)
		job := node.Train(2, program, args...)
		node.Place(job.Children, 20000)
		node.Leak(job.Children)
		doc := node.Look()
		expectJob(t, doc, job.Children)
		expectWarnings(t, doc, "stray")
		return node, job, doc
	}

	t.Run("torchrun", func(t *testing.T) {
		node, job, doc := train(t, "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc_per_node=2", "train.py")
		expect(t, "launcher", doc.Jobs[0].Launcher+" "+show(doc.Jobs[0].LauncherPID), "torchrun "+show(&job.PID))
		expect(t, "rank_inferred", doc.Jobs[0].Ranks[1].RankInferred, false)

		expectText(t, node.Run("stacks").Stdout, "train.py:", " in <module>   ")
		expectText(t, node.Run("stacks", "--json").Stdout, `"function": "<module>"`, `"workers": [`)

		stream := node.Follow()
		if err := job.Children[1].Signal(syscall.SIGUSR1); err != nil {
			t.Fatal(err)
		}
		stream.Until("the launcher's exit", func(testnode.Doc) bool { return !job.Alive() })
		node.Release(job.Children...)
		end := stream.Until("the job's end", hasEnded).Jobs[0].End
		expect(t, "cause and rank", end.Cause+" "+show(end.Rank), "cuda_oom 1")
		expectText(t, show(end.Evidence), "9.50 GiB")
	})
	t.Run("mp.spawn", func(t *testing.T) {
		_, _, doc := train(t, "python", "train.py", "spawn", "2")
		expect(t, "launcher", doc.Jobs[0].Launcher, "mp.spawn")
		expect(t, "rank_inferred", doc.Jobs[0].Ranks[1].RankInferred, true)
	})
	t.Run("lightning", func(t *testing.T) {
		_, _, doc := train(t, "python", "train.py", "lightning", "2")
		expect(t, "launcher", doc.Jobs[0].Launcher, "lightning")
	})
}
