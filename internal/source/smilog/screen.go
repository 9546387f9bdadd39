package smilog

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	escape        = "\x1b"
	screenColumns = 320
	maxScreenRows = 200
)

var (
	// A program takes the screen by turning to the other one, or by stating its height. Failing both, watch's
	// heading gives it away.
	screenStart  = regexp.MustCompile(`\x1b\[(?:\?1049h|1;\d+r)|Every \S+s: .*\x1b\[\d+;\d+H`)
	screenHeight = regexp.MustCompile(`\x1b\[1;([1-9]\d+)r`)
)

// screen turns a capture of watch into the lines of each frame, and lets any other line through. After its first
// frame watch writes only the characters that changed, so the capture is played on a terminal. A frame is
// drawn from the top down, so it is whole when the cursor goes up again.
type screen struct {
	show     func(line string)
	terminal *vt.Emulator // nil while no program holds the screen
	drawn    bool         // there is text that no frame has shown
}

// cut splits the input into lines, and a screen, which may have none, before each escape sequence too.
func (s *screen) cut(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if s.terminal != nil && len(data) > 1 {
		if end := 1 + bytes.IndexAny(data[1:], escape+"\n"); end > 0 {
			return end, data[:end], nil
		}
	}
	return cutLine(data, atEOF)
}

func (s *screen) write(text string) {
	if s.terminal == nil && strings.Contains(text, escape) && screenStart.MatchString(text) {
		rows := maxScreenRows
		if parts := screenHeight.FindStringSubmatch(text); parts != nil {
			rows = min(integer(parts[1]).Or(rows), rows)
		}
		s.terminal = vt.NewEmulator(screenColumns, rows)
		_ = s.terminal.InputPipe().(io.Closer).Close() // nobody reads its answers, and it would wait
	}
	for s.terminal != nil && text != "" {
		piece, width, length, _ := ansi.DecodeSequence(text, ansi.NormalState, nil)
		text = text[max(length, 1):]
		s.play(piece, width > 0)
	}
	if text != "" {
		s.show(text)
	}
}

func (s *screen) play(piece string, isText bool) {
	row := s.terminal.CursorPosition().Y
	scrollsOn := piece == "\n" && s.drawn && row == s.terminal.Height()-1
	if piece == ansi.ResetModeAltScreenSaveCursor || scrollsOn {
		s.leave()
		return
	}
	if piece == ansi.EraseEntireScreen {
		s.showFrame()
	}
	if isText || drawing.MatchString(piece) {
		_, _ = s.terminal.WriteString(strings.Replace(piece, "\n", "\r\n", 1))
	}
	if s.terminal.CursorPosition().Y < row {
		s.showFrame()
	}
	s.drawn = s.drawn || isText
}

// drawing matches what moves, erases, repeats or scrolls, within the bounds of a real screen.
var drawing = regexp.MustCompile(`^(?:[\x08\t\r\n]|\x1b[78DEM]|\x1b\[\d{0,3}(?:;\d{0,3})?[@A-HJ-MPSTXZbdfr])$`)

func (s *screen) showFrame() {
	if s.drawn {
		for text := range strings.Lines(s.terminal.String() + "\n") {
			s.show(text)
		}
	}
	s.drawn = false
}

func (s *screen) leave() {
	s.showFrame()
	s.terminal = nil
}
