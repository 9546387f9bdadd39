package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// runPython starts a Python under ddptop run that waits in a function until the test ends.
func runPython(t *testing.T, node *testnode.Node, name string, flags ...string) (pid int) {
	t.Helper()
	script := fmt.Sprintf(`import os, time
def wait_in_%[1]s():
    print(os.getpid(), file=open("%[1]s.pid", "w"), flush=True)
    while not os.path.exists("%[1]s"): time.sleep(0.1)
wait_in_%[1]s()
`, name)
	if err := os.WriteFile(filepath.Join(node.Dir, name+".py"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	args := append(append([]string{"run"}, flags...), testnode.Need(t, "python3"), name+".py")
	cmd := startInGroup(t, node, node.Command(args...), name+".log")
	t.Cleanup(func() {
		touch(t, node, name)
		_ = cmd.Wait()
	})
	return awaitPID(t, node, name+".pid")
}

func TestAViewThatMayNotReadGetsStacksFromRun(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	node.Hold(runPython(t, node, "lent"), 0, 20000)
	unlent := runPython(t, node, "unlent", "--no-stacks")
	node.Hold(unlent, 1, 20000)
	refuseMemoryReads(t)

	doc := node.Follow().Until("a site and a limit", func(doc testnode.Doc) bool {
		return strings.Contains(doc.Text, "wait_in_lent") && strings.Contains(limits(doc), "stacks")
	})
	expectText(t, limits(doc), fmt.Sprintf("no permission to read the stacks of pid %d (unlent.py),", unlent))
	expectNoText(t, doc.Text, "wait_in_unlent")
}
