package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func TestTheAffinityOfRealProcessesReachesJSONAndRecordings(t *testing.T) {
	t.Parallel()
	var own, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &own); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !own.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	node, job := healthyJob(t, 2)
	if err := unix.SchedSetaffinity(job.Children[1].PID, &one); err != nil {
		t.Fatal(err)
	}
	check := func(doc testnode.Doc) {
		t.Helper()
		rank := doc.Jobs[0].Ranks[1]
		expect(t, "affinity", show(rank.CPUAffinity), fmt.Sprint(cpu))
		expect(t, "at most a core is allowed", *rank.CPUAllowedPercent <= 100, true)
		expect(t, "the host has ours", *doc.Hosts[0].CPUs >= own.Count(), true)
	}
	isRead := func(doc testnode.Doc) bool { return len(doc.Jobs) > 0 && doc.Jobs[0].Ranks[1].CPUAffinity != nil }
	check(node.Follow().Until("a reading", isRead))
	testnode.Eventually(t, func() error {
		file := filepath.Join(t.TempDir(), "look.zst")
		node.Run("record", "--for=0", "-o", file)
		doc := node.Look("report", file)
		if !isRead(doc) {
			return fmt.Errorf("no affinity in %s", doc)
		}
		check(doc)
		return nil
	})
}
