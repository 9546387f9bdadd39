package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// `tmux info`, which Lip Gloss and Bubble Tea would each run, blocks while the tmux server is stopped.
func TestViewInTmuxRunsNoTmuxAndHandsOnItsVariable(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	programs := t.TempDir()
	if err := os.WriteFile(filepath.Join(programs, "tmux"), []byte("#!/bin/sh\necho \"$@\" >>\"$0.calls\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	session := filepath.Join(programs, "no-socket") + ",1,0"
	node.Env = append(node.Env, "PATH="+programs+":"+os.Getenv("PATH"), "TMUX="+session)
	pty := node.PTY(node.Command("--interval", "0.1", "--on-finding", `printf %s "$TMUX" >inherited`))
	pty.Expect("train.py")
	node.GPUs[1].Reasons = 0x40 // a hot card, for a warning
	node.Publish()
	testnode.Eventually(t, func() error {
		inherited, _ := os.ReadFile(filepath.Join(node.Dir, "inherited"))
		if string(inherited) != session {
			return fmt.Errorf("a child has TMUX=%q", inherited)
		}
		return nil
	})
	pty.Type("q")
	expect(t, "exit status", pty.Wait(), 0)
	calls, _ := os.ReadFile(filepath.Join(programs, "tmux.calls"))
	expect(t, "calls of tmux", string(calls), "")
}
