package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// noteGPUs is a shell command that adds its task's node and GPUs to the file $NOTES.
const noteGPUs = `echo $SLURMD_NODENAME,$SLURM_STEP_GPUS >>$NOTES`

// notedGPUs lists each GPU once, as in gpu01:3, and counts the nodes.
func notedGPUs(path string) (gpus []string, nodes int) {
	text, _ := os.ReadFile(path)
	names := map[string]bool{}
	for line := range strings.FieldsSeq(string(text)) {
		fields := strings.FieldsFunc(line, func(r rune) bool { return r == ',' })
		names[fields[0]] = true
		for _, index := range fields[1:] {
			gpus = append(gpus, fields[0]+":"+index)
		}
	}
	slices.Sort(gpus)
	return slices.Compact(gpus), len(names)
}

// onCluster returns a node with a job of two ranks, which stands for each of the cluster's.
func onCluster(t *testing.T, slurm *cluster) *testnode.Node {
	t.Helper()
	node, _ := healthyJob(t, 2)
	node.Env = append(node.Env, slurm.conf, "SLURM_NTASKS=64") // as inside another allocation
	return node
}

func TestRealSlurm(t *testing.T) {
	t.Parallel()
	slurm := newCluster(t)
	testSlurmIDs(t, slurm)
	testSlurmGPUs(t, slurm)
}

func testSlurmGPUs(t *testing.T, slurm *cluster) {
	const heterogeneous = "--nodelist=gpu01 --gpus=1 : --nodelist=gpu02 --ntasks=3 --gpus-per-task=1"
	jobs := []struct {
		options, step, suffix string
		nodes, gpus           int
		id, notes             string
	}{
		{options: "--nodes=2 --gres=gpu:2", nodes: 2, gpus: 4},
		{options: "--nodes=2 --gpus-per-node=2 --cpus-per-gpu=2 --mem-per-gpu=100", nodes: 2, gpus: 4},
		{options: "--nodes=2 --ntasks=3 --gpus-per-task=1", nodes: 2, gpus: 3},
		{options: "--nodes=2 --gpus=5", nodes: 2, gpus: 5},
		{options: "--nodes=2 --gpus=v100:3", nodes: 2, gpus: 3},
		{options: "--gres=gpu:a100:1,gpu:v100:2", nodes: 1, gpus: 3},
		{options: "--gpus=a100:1,v100:2", nodes: 1, gpus: 3},
		{options: "--nodes=2", nodes: 2},
		{options: heterogeneous, step: "--het-group=0,1", nodes: 2, gpus: 4},
		{options: heterogeneous, step: "--het-group=0", suffix: "+0", nodes: 1, gpus: 1},
		{options: heterogeneous, step: "--het-group=1", suffix: "+1", nodes: 1, gpus: 3},
		// These start once the others are gone. Their scripts get all of a node's GPUs, whatever they ask for.
		{options: "--exclusive --gres=gpu:2", step: "--gpus=32 --ntasks=1", nodes: 1, gpus: 32},
		{options: "--exclusive --gpus=2", step: "--gres=gpu:a100:16,gpu:v100:16 --ntasks=1", nodes: 1, gpus: 32},
		{options: "--exclusive", step: "--gpus=32 --ntasks=1", nodes: 1, gpus: 32},
	}
	// Each job's own step takes all the GPUs that the job holds, so ddptop's must overlap it.
	for i := range jobs {
		job := &jobs[i]
		job.notes = filepath.Join(t.TempDir(), "held")
		script := fmt.Sprintf(`NOTES=%s env -u SLURM_GPUS srun %s sh -c '%s; exec sleep 1800'`, job.notes, job.step, noteGPUs)
		job.id = slurm.submit(job.options, script)
	}
	node := onCluster(t, slurm)
	for _, job := range jobs {
		var held []string
		testnode.Eventually(t, func() error {
			var nodes int
			held, nodes = notedGPUs(job.notes)
			if nodes != job.nodes || len(held) != job.gpus {
				said, _ := os.ReadFile(filepath.Join(slurm.dir, "slurm-"+job.id+".out"))
				return fmt.Errorf("%s holds %v on %d nodes: %s", job.options, held, nodes, said)
			}
			return nil
		})
		notes := job.notes + ".seen"
		command := fmt.Sprintf("NOTES=%s; %s; exec %s", notes, noteGPUs, testnode.Binary(t))
		got := node.Run("--once", "--slurm", job.id+job.suffix, "--remote-command", command)
		seen, nodes := notedGPUs(notes)
		if nodes != job.nodes || !slices.Equal(seen, held) || !strings.Contains(got.Stdout, "train.py") {
			t.Errorf("%s%s holds %v, and ddptop saw %v: %+v", job.options, job.suffix, held, seen, got)
		}
		output(t, slurm.command("scancel", job.id))
	}
}

func testSlurmIDs(t *testing.T, slurm *cluster) {
	node := onCluster(t, slurm)
	array := slurm.submit("--array=0-1 --nodelist=gpu02 --gpus=1", "srun sleep 1800")
	held := slurm.submit("--hold", "true")
	steps := []string{"--noheader", "--steps", "--sort=i", "--format=%j"}
	const jobsOwn = "sleep\nbatch\nsleep\nbatch"
	slurm.await(jobsOwn, "squeue", steps...)
	for _, task := range []string{"_0", "_1"} { // the first runs under an id of its own, and the last under the array's
		doc := node.Look("--slurm", array+task)
		expect(t, "the host", doc.Hosts[0].Name+" "+show(doc.Hosts[0].Error), "gpu02 null")
		expect(t, "ranks", len(doc.Jobs[0].Ranks), 2)
	}
	slurm.await(jobsOwn, "squeue", steps...) // ddptop's have gone with it

	for id, want := range map[string]string{
		"999": "Invalid job id", array: "name one", array + "_9": "not found", held + "+2": "not found", held: "pending",
	} {
		if got := node.Run("--once", "--slurm="+id); got.Code != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("job %s: %+v", id, got)
		}
	}

	// The real srun, given a flag that it lacks, answers as an older one does to --overlap.
	write(t, filepath.Join(node.Dir, "srun"), "#!/bin/sh\nexec "+testnode.Need(t, "srun")+" --not-yet\n", 0o755)
	node.Env = append(node.Env, "PATH="+node.Dir+":"+os.Getenv("PATH"))
	expectText(t, node.Run("--once", "--slurm="+array+"_0").Stderr, "needs Slurm 22.05")
	output(t, slurm.command("scancel", array, held))
}
