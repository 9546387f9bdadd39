package ui

import (
	"bytes"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/ddptop/ddptop/ui/internal/paint"
)

type capture struct {
	term.File
	written bytes.Buffer
}

func (c *capture) Write(output []byte) (int, error) { return c.written.Write(output) }

// justPainted returns a view that stays within the time of one frame, however slow the test is.
func justPainted(t *testing.T) (*model, *bytes.Buffer) {
	out := &capture{}
	m := viewOf(Options{First: played(t, "healthy")}, 80, 24)
	m.terminal = &paint.Terminal{File: out}
	_, _ = m.terminal.Write([]byte(ansi.SetModeAltScreenSaveCursor))
	m.paint()
	m.paintedAt = time.Now().Add(time.Hour)
	out.written.Reset()
	return m, &out.written
}

func TestABurstOfKeysIsPaintedOnce(t *testing.T) {
	m, written := justPainted(t)
	commands := 0
	for _, key := range []string{"down", "down", "up", "c", "c"} {
		if _, command := m.Update(tea.KeyPressMsg{Text: key}); command != nil {
			commands++
		}
	}
	if written.Len() > 0 || commands != 1 {
		t.Errorf("the keys asked for %d frames, and sent %q", commands, written)
	}
	m.Update(frameDue{})
	if written.Len() == 0 || m.frameIsOwed {
		t.Error("the frame that was put off never came")
	}
}

func TestAResizeIsPaintedWholeAndAtOnce(t *testing.T) {
	m, written := justPainted(t)
	m.Update(tea.WindowSizeMsg{Width: 70, Height: 24})
	if got := written.String(); !strings.Contains(got, ansi.EraseScreenBelow) || !strings.Contains(got, "ddptop") {
		t.Errorf("it sent %q", got)
	}
}
