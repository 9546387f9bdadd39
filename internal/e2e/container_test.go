package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

const hostPID = 3912001

func TestContainerWithItsOwnPids(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node, job := healthyJob(t, 2)
		doc := node.Look()
		expectJob(t, doc, job.Children)
		expectWarnings(t, doc)
		expect(t, "pid_inferred", doc.Jobs[0].Ranks[1].PIDInferred, false)
		expect(t, "limits", limitsBesidesOutput(doc), "")
	})
}

func TestContainerWithHostPids(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node := testnode.New(t, 2)
		job := testnode.Torchrun(2, "train.py")
		job.Children[0].WithLoaders(2)
		node.Start(job)
		node.Hold(hostPID, 0, 38335)
		node.Hold(hostPID+1, 1, 45733)
		node.Hold(hostPID+1, 0, 520)
		doc := node.Look()
		expectJob(t, doc, job.Children)
		expectWarnings(t, doc, "skew", "stray")
		expect(t, "pid_inferred", doc.Jobs[0].Ranks[1].PIDInferred, true)
		expectText(t, limits(doc), "--pid=host")
	})
}

func TestContainerWithZeroProcessMemory(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node, job := healthyJob(t, 2)
		node.Place(job.Children, 0)
		node.GPUs[0].UnlistedMiB, node.GPUs[1].UnlistedMiB = 38335, 45733
		doc := node.Look()
		expectWarnings(t, doc, "skew")
		expect(t, "rank 1's MiB", mib(doc.Jobs[0].Ranks[1].MemoryBytes), "45733")
	})
}

func TestHostPidThatEqualsALocalOneIsNotBlamed(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node := testnode.New(t, 2)
		innocent := node.Start(&testnode.Proc{Args: []string{"python3", "innocent.py"}})
		node.Hold(innocent.PID, 0, 20000)
		node.Hold(node.Thread(innocent), 1, 20000)
		doc := node.Look()
		expect(t, "rows", len(doc.OtherProcesses), 2)
		expectNoText(t, doc.Text, "innocent.py")
		expectText(t, limits(doc), "--pid=host")
	})
}

// NVML opens the device files in whoever loads it, so ddptop passes the test that other local processes fail.
func TestHostPidThatEqualsOurOwnIsNotBlamed(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node := testnode.New(t, 1)
		last, err := os.ReadFile("/proc/sys/kernel/ns_last_pid")
		if err != nil {
			t.Skipf("skipped: the next pid cannot be foreseen (%v)", err)
		}
		pid, _ := strconv.Atoi(strings.TrimSpace(string(last)))
		for next := pid + 1; next < pid+40; next++ {
			node.Hold(next, 0, 100)
		}
		node.Binary = "/bin/sh"
		result := node.Run("-c", `exec "$0" --json --interval 77s 9</dev/nvidiactl`, testnode.Binary(t))
		expect(t, "exit status", result.Code, 0)
		expectText(t, result.Stdout, strconv.Itoa(pid+39))
		expectNoText(t, result.Stdout, "77s")
	})
}

func TestStrayShowsWithNoMappingAtAll(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node := testnode.New(t, 3)
		for gpu := range 3 {
			node.Hold(hostPID+gpu, 0, 520)
			node.Hold(hostPID+gpu, gpu, 20000)
		}
		doc := node.Look()
		expectWarnings(t, doc, "stray")
		expect(t, "stray MiB", mib(doc.Finding("stray").Bytes), "1040")
	})
}

func TestThreadIDsResolveToTheirProcess(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	ranks := node.Start(testnode.Torchrun(2, "train.py")).Children
	for gpu, rank := range ranks {
		node.Hold(node.Thread(rank), gpu, 9000)
	}
	expectJob(t, node.Look(), ranks)
}

func TestAnotherUsersJob(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 4)
	node.Leak(job.Children)
	node.AsNobody()
	doc := node.Look()
	expectJob(t, doc, job.Children)
	expectWarnings(t, doc, "stray")
	expect(t, "rank_inferred", doc.Jobs[0].Ranks[1].RankInferred, true)
	expectText(t, limits(doc), "Another user's variables")
	expect(t, "check, which judges only the user's own jobs", node.Run("check", "--for", "0").Code, 0)
	expect(t, "check --user all", node.Run("check", "--for", "0", "--user", "all").Code, 1)
}

func TestHiddenPids(t *testing.T) {
	t.Parallel()
	testnode.InContainer(t, func() {
		node, job := healthyJob(t, 3)
		node.Leak(job.Children)
		testnode.HidePIDs(t)
		node.AsNobody()
		doc := node.Look()
		expectWarnings(t, doc, "stray")
		expectNoText(t, doc.Text, "train.py")
		if limits(doc) == "" {
			t.Errorf("nothing says what is hidden:\n%s", doc)
		}
	})
}
