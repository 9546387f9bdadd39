package e2e

import (
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func TestALockedClockReachesEveryCommand(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 3)
	slow := &node.GPUs[2]
	slow.SMClockMHz = 990
	slow.Watts = 300
	slow.Reasons = 0x2
	expectText(t, node.Look().Finding("slow_gpu").Summary, "rank 2", "GPU 2 runs at 990 MHz", "1755 MHz", "locked")

	for flag, code := range map[string]int{"--id=2": 1, "--id=0": 0, "--job=A": 1, "--ignore=slow_gpu": 0} {
		expect(t, "check's exit status with "+flag, node.Run("check", "--for=0", flag).Code, code)
	}
	expect(t, "record's exit status", node.Run("record", "--for=0", "-o", "run.zst").Code, 0)
	expectText(t, node.Look("report", "run.zst").Finding("slow_gpu").Summary, "990 MHz", "locked")
}

func TestALinkThatNarrowsIsSeenWhileWatching(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	stream := node.Follow()
	stream.Until("a first look", func(testnode.Doc) bool { return true })
	node.GPUs[1].Links.PCIeWidth = 4
	node.Publish()
	stream.Until("the narrow link", func(d testnode.Doc) bool {
		return strings.Contains(d.Finding("slow_gpu").Summary, "PCIe x4 against its peers' x16, down from x16")
	})
}
