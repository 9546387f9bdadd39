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
	"syscall"
	"time"

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// Exit codes.
const (
	exitWarning    = 1
	exitUsage      = 2
	exitNoDriver   = 3
	exitUnreadable = 4
	// exitSignalled is added to the number of a signal that cut the work short, as a shell does.
	exitSignalled = 128
)

// exitPatience is how long a command may take to end after a signal. It may be stuck in a pipe or a mount.
const exitPatience = 5 * time.Second

// exitStatus is an outcome that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// version is set by the release build. Other builds take it from the module.
var version string

func versionText() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	if version == "" {
		return "devel"
	}
	return version
}

// Run takes os.Args and returns the exit code.
func Run(args []string) int {
	// A training host has hundreds of cores, and the runtime would keep memory and wake-ups for each.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it must stay ignored
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, signals...)
	root := Command()
	root.SetArgs(routed(args))
	done := make(chan error, 1)
	go func() { done <- root.ExecuteContext(ctx) }()
	select {
	case err := <-done:
		return exitCode(err)
	case received := <-interrupts:
		stop()
		if err, ended := deadline.Within(exitPatience, func() error { return <-done }); ended && !errors.Is(err, context.Canceled) {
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
