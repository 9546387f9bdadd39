// Package tool asks other programs, such as tmux, whose servers may never answer.
package tool

import (
	"context"
	"os/exec"
	"time"
)

// Output runs a program from PATH and returns its stdout. It kills the program after the timeout.
func Output(timeout time.Duration, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = timeout            // tmux hands its stdout to its server, which may keep it open
	cmd.SysProcAttr = endsWithParent() // one look may end before the timeout
	out, err := cmd.Output()
	return string(out), err
}
