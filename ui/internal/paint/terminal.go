// Package paint sends frames to the terminal, each as its difference from the last.
//
// Bubble Tea keeps the terminal's modes, input and size, and is given an empty view. Its own renderer takes any text,
// and so holds two grids of rich cells and measures each one again: a third of the view's CPU, and 3 MiB.
package paint

import (
	"bytes"
	"slices"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
)

// Terminal is the output that Bubble Tea and the frames share. It is safe for concurrent use.
type Terminal struct {
	term.File

	mu          sync.Mutex
	onAltScreen bool
	frame       []string
	screen      screen
}

// Show draws a frame, or keeps it for when the alternate screen opens.
func (t *Terminal) Show(frame []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.frame = frame
	t.draw()
}

// Forget has the next frame drawn whole, as it must be after a resize.
func (t *Terminal) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.forget()
}

// Write is for Bubble Tea, which writes only for a mode, a new size or the bell. It may erase the screen then, so the
// frame is drawn again.
func (t *Terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	opens := bytes.LastIndex(output, []byte(ansi.SetModeAltScreenSaveCursor))
	closes := bytes.LastIndex(output, []byte(ansi.ResetModeAltScreenSaveCursor))
	sent := output
	switch {
	case opens > closes:
		t.onAltScreen = true
	case closes > opens:
		t.onAltScreen = false
		sent = slices.Concat(output[:closes], t.roomForPrompt(), output[closes:])
	}
	if _, err := t.File.Write(sent); err != nil {
		return 0, err
	}
	t.screen.forget()
	t.draw()
	return len(output), nil
}

// roomForPrompt empties the frame's last line and leaves the cursor there. A terminal with no alternate screen, as
// GNU screen is by default, keeps the frame, and the shell goes on from the cursor.
func (t *Terminal) roomForPrompt() []byte {
	return []byte(ansi.CursorPosition(1, len(t.frame)) + ansi.EraseLineRight)
}

func (t *Terminal) draw() {
	if !t.onAltScreen {
		return
	}
	if changes := t.screen.changeTo(t.frame); len(changes) > 0 {
		_, _ = t.File.Write(changes) // the view notices by itself that a terminal has gone
	}
}
