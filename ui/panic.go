package ui

import (
	"errors"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/crash"
)

const (
	// restoreTimeout bounds how long a panic waits for a terminal that takes no output.
	restoreTimeout = 5 * time.Second
	// traceTimeout is how long a panic is given to print its trace and end the program.
	traceTimeout = 10 * time.Second
)

var errPanicElsewhere = errors.New("the view was ended by a panic")

// runRestoring runs a program, which stop ends. A panic in another goroutine ends it too, and then waits until it
// has restored the terminal. Bubble Tea itself meets a panic in Update, View or its renderer, and returns an error.
func runRestoring(program *tea.Program, stop func()) error {
	var dying atomic.Bool
	restored := make(chan struct{})
	cancel := crash.BeforeDying(func() {
		dying.Store(true)
		stop()
		select {
		case <-restored:
		case <-time.After(restoreTimeout):
		}
	})
	_, err := program.Run()
	close(restored)
	cancel()
	if dying.Load() {
		// If this returned now, main could exit before the trace is printed.
		time.Sleep(traceTimeout)
		return errPanicElsewhere
	}
	return err
}

// guarded runs a command under crash.Go. Bubble Tea would catch its panic, but then lets the program exit while the
// trace is still being printed.
func guarded(command tea.Cmd) tea.Cmd {
	if command == nil {
		return nil
	}
	return func() tea.Msg {
		result := make(chan tea.Msg, 1)
		crash.Go(func() { result <- command() })
		return <-result
	}
}
