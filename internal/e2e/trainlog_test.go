package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

const logOfADeath = "\rEpoch 7:  15%|█▌        | 9/60 [00:03<00:08,  4.00it/s, loss=nan]\n" +
	"[rank1]: Traceback (most recent call last):\n[rank1]:   File \"/home/u/train.py\", line 80, in <module>\n[rank1]:     main()\n" +
	"[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"

func TestATrainingLogAloneExplainsADeath(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	write(t, filepath.Join(node.Dir, "train.log"), logOfADeath, 0o600)
	doc := node.Look("report", "train.log")
	expectWarnings(t, doc, "job_died")
	job := doc.Jobs[0]
	expect(t, "end", job.End.Cause+" of rank "+show(job.End.Rank), "cuda_oom of rank 1")
	expect(t, "position", show(job.Progress.Epoch)+" "+show(job.Progress.Step), "7 9")
	expect(t, "ranks and GPUs", len(job.Ranks)+len(doc.GPUs), 0)

	text := node.Run("report", "train.log").Stdout
	expectText(t, text, "ran out of GPU memory", "epoch 7")
	expectNoText(t, text, "1970", "00:00", "0 ranks", "0 s")
}

func TestATableInATrainingLogKeepsItsJobs(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	table := node.Run("--query-compute-apps=gpu_uuid,pid,process_name,used_memory", "--format=csv").Stdout
	write(t, filepath.Join(node.Dir, "alone"), table, 0o600)
	write(t, filepath.Join(node.Dir, "living"), table+"step 9 loss 2.5\n", 0o600)
	write(t, filepath.Join(node.Dir, "dead"), table+logOfADeath, 0o600)
	for _, name := range []string{"alone", "living", "dead"} {
		doc := node.Look("report", name)
		if len(doc.Jobs) != 1 || len(doc.Jobs[0].Ranks) != 2 || doc.Jobs[0].End != nil {
			t.Errorf("%s: %s", name, doc)
		}
		expect(t, name+" tells of a death", strings.Contains(doc.Finding("job_died").Summary, "out of GPU memory"), name == "dead")
	}
}
