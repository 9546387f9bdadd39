// Package ui is the live view. A frame is a function of the state, the pane's size and the selection;
// everything that touches the world comes in through Options.
//
// This package runs the terminal and a stack of screens. The screens are in internal/screen, and what they draw
// with is in internal/draw.
package ui

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui/internal/hidetmux"
	"github.com/ddptop/ddptop/ui/internal/paint"
	"github.com/ddptop/ddptop/ui/internal/screen"
)

// Lip Gloss has initialised by now, since this package imports it. Doing this here, and not in main, serves every
// program that uses the view.
func init() { hidetmux.Restore() }

// framesPerSecond limits both the frames and Bubble Tea's changes of the terminal's modes.
const framesPerSecond = 30

// Options says what to show, and what the keys may do.
type Options struct {
	// Next waits for news. It should return within a second or two even if there is none, so that the view can
	// say how stale it is. With no Next, the view is a replay of First.
	Next  func() Update
	First *state.State
	// Notice is as in Update, for a replay.
	Notice string

	ASCII, NoMouse bool
	// Stop signals processes. Without it the stop key is off, for the reason in NoStop.
	Stop   func([]stop.Target, syscall.Signal) error
	NoStop string
	// Save writes a report and returns where.
	Save func(*state.State) (string, error)
	// ReadSource reads source lines for the stacks, apart from the view. Without it none is shown.
	ReadSource state.ReadSource
}

// Update is news for the view.
type Update struct {
	State *state.State // nil if there is no new one
	// Stale is the age of the latest State, once that is overdue.
	Stale time.Duration
	Cause Cause // of Stale
	// Notice is one quiet line about ddptop itself, such as a full disk.
	Notice string
	Bell   bool
	// Err ends the view, and is returned by Run.
	Err error
}

// Cause is why a State is overdue.
type Cause = screen.Cause

// The causes.
const (
	SilentDriver = screen.SilentDriver
	SlowDriver   = screen.SlowDriver
	NotTheDriver = screen.NotTheDriver
)

// Run shows the view until the user quits, the terminal closes or the context ends.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Bubble Tea's own detection runs `tmux info`, which blocks while the tmux server is stopped.
	profile := colorprofile.Env(os.Environ())
	m := newModel(options, profile)
	m.terminal = &paint.Terminal{File: os.Stdout}
	program := tea.NewProgram(m, tea.WithOutput(m.terminal),
		tea.WithContext(ctx), tea.WithFPS(framesPerSecond), tea.WithColorProfile(profile), tea.WithoutSignalHandler())
	err := runRestoring(program, cancel)
	switch {
	case errors.Is(err, tea.ErrProgramPanic) || errors.Is(err, errPanicElsewhere):
		return err
	case m.err != nil:
		return m.err
	case ctx.Err() != nil || terminalHungUp():
		return nil
	}
	return err
}
