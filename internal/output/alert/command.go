package alert

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
)

const (
	maxCommands    = 16
	commandTimeout = 10 * time.Minute
)

// command is one of the user's, and its runs.
type command struct {
	flag, text string
	running    chan struct{}
	problem    atomic.Pointer[string]
}

func newCommand(flag, text string) *command {
	return &command{flag: flag, text: text, running: make(chan struct{}, maxCommands)}
}

func (c *command) lastProblem() string {
	if problem := c.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// runWith passes the value on stdin. No text of a process ever becomes part of the command.
func runWith[T jsondoc.Finding | jsondoc.Job](c *command, value T) {
	if c.text == "" {
		return
	}
	var input bytes.Buffer
	if err := jsondoc.Write(&input, value, false); err != nil {
		c.fail(err)
		return
	}
	select {
	case c.running <- struct{}{}:
	default:
		c.fail(fmt.Errorf("%d are still running, so one was skipped", maxCommands))
		return
	}
	crash.Go(func() {
		defer func() { <-c.running }()
		if err := crash.Contain(func() { c.execute(&input) }); err != nil {
			c.fail(err)
		}
	})
}

func (c *command) execute(input io.Reader) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", c.text)
	shell.Stdin = input
	shell.WaitDelay = time.Second
	// In a session of its own it cannot draw over the view or take its keys, it outlives a closing pane, and
	// a time-out ends all of a pipeline.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	if err := shell.Run(); err != nil {
		c.fail(err)
	}
}

func (c *command) fail(err error) {
	slog.Debug(c.flag, "error", err)
	problem := c.flag + ": " + err.Error()
	c.problem.Store(&problem)
}
