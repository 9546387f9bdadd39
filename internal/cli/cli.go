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

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/safetext"
)

// Exit codes.
const (
	exitWarning    = 1
	exitUsage      = 2
	exitNoDriver   = 3
	exitUnreadable = 4
)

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
	go func() {
		<-interrupts
		stop()
	}()
	root := Command()
	root.AddCommand(smiCommand())
	root.SetArgs(routed(args))
	return exitCode(root.ExecuteContext(ctx))
}

func exitCode(err error) int {
	var status exitStatus
	var unavailable *gpu.UnavailableError
	switch {
	case err == nil || errors.Is(err, context.Canceled):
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

// causeOf returns the error that a context was cancelled with, or nil if it was simply told to stop.
func causeOf(ctx context.Context) error {
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func complain(message string) { fmt.Fprintln(os.Stderr, "ddptop: "+safetext.Clean(message)) }
