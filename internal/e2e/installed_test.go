package e2e

import (
	"os"
	"testing"
)

// TestInstalled runs the binary that DDPTOP_BINARY names, such as one from a package, or else this tree's.
func TestInstalled(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Binary = os.Getenv("DDPTOP_BINARY")
	node.Leak(job.Children)
	screen := node.Terminal(80, 24)
	screen.Expect("stray", job.Children[0].PID, job.Children[1].PID)
	screen.Press("q")
	expect(t, "exit status", screen.Wait(), 0)
	expect(t, "the stray in its history", mib(node.Look("report").Finding("stray").Bytes), "520")
}
