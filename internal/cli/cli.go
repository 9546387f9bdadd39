// Package cli is the command line: it picks a source and an output, and turns errors into exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// Exit codes.
const (
	exitWarning    = 1
	exitTooFew     = 1 // free GPUs
	exitUsage      = 2
	exitNoDriver   = 3
	exitUnreadable = 4 // or a part of ddptop is off
	// exitSignalled is added to the number of a signal that cut the work short, as a shell does.
	exitSignalled = 128
)

// exitTimeout is how long a command may take to end after a signal. It may be stuck in a pipe or a mount.
const exitTimeout = 5 * time.Second

// exitStatus is an outcome that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// version is set by the release build. Other builds take it from the module.
var version string

func versionText() string {
	if version != "" {
		return version
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}

// Run takes os.Args and returns the exit code.
func Run(args []string) int {
	// A training host has hundreds of cores, and the runtime would keep memory and wake-ups for each.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if code, isHelper := runHelper(args); isHelper {
		return code
	}
	root := Command()
	root.SetArgs(routed(args))
	if cmd, _, err := root.Find(routed(args)); err == nil && cmd.Name() == runName { // its signals are the job's
		return exitCode(root.Execute())
	}
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it must stay ignored
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, signals...)
	done := make(chan error, 1)
	crash.Go(func() { done <- root.ExecuteContext(ctx) })
	select {
	case err := <-done:
		return exitCode(err)
	case received := <-interrupts:
		stop()
		err, ended := deadline.Within(exitTimeout, func() error { return <-done })
		if ended && !errors.Is(err, context.Canceled) {
			return exitCode(err)
		}
		number, _ := received.(syscall.Signal)
		return exitSignalled + int(number)
	}
}

// untilStopped is for the commands that a signal ends in the ordinary way.
func untilStopped(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func exitCode(err error) int {
	var status exitStatus
	var unavailable *gpu.UnavailableError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, &unavailable) || errors.Is(err, monitor.ErrNoAnswer):
		complain(err.Error() + ". To see ddptop without a GPU, run: ddptop demo")
		return exitNoDriver
	}
	complain(err.Error())
	return exitUsage
}

func complain(message string) { fmt.Fprintln(os.Stderr, "ddptop: "+sanitize.Clean(message)) }

// complaints are the troubles that stand and have been told.
type complaints []string

// update tells each trouble once for as long as it stands. An empty one is none.
func (told *complaints) update(troubles ...string) {
	for _, trouble := range troubles {
		if trouble != "" && !slices.Contains(*told, trouble) {
			complain(trouble)
		}
	}
	*told = troubles
}
