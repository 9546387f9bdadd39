package paint

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/text/humanize"
)

// screen knows what the terminal shows. A line of a frame has text and escape codes for styles, and ends unstyled.
// Each code sets the whole style.
type screen struct {
	isKnown bool
	lines   []string

	// These are only reused from frame to frame.
	out           bytes.Buffer
	before, after []cell
	style         string // that the terminal writes in now
}

// cell is one column of a line. Its style is an escape code, or empty.
type cell struct {
	char  rune
	style string
}

func (s *screen) forget() { s.isKnown = false }

// changeTo returns the output that makes the terminal show a frame. It lasts until the next call.
func (s *screen) changeTo(frame []string) []byte {
	s.out.Reset()
	if !s.isKnown {
		s.out.WriteString(ansi.CursorHomePosition + ansi.EraseScreenBelow)
		s.lines = nil
		s.isKnown = true
	}
	for row := range max(len(frame), len(s.lines)) {
		if before, after := lineAt(s.lines, row), lineAt(frame, row); before != after {
			s.changeLine(row, before, after)
		}
	}
	s.setStyle("")
	s.lines = frame
	return s.out.Bytes()
}

func lineAt(lines []string, row int) string {
	if row >= len(lines) {
		return ""
	}
	return lines[row]
}

func (s *screen) changeLine(row int, before, after string) {
	var wasNarrow, isNarrow bool
	s.before, wasNarrow = appendCells(s.before[:0], before)
	s.after, isNarrow = appendCells(s.after[:0], after)
	if wasNarrow && isNarrow {
		s.changeCells(row)
		return
	}
	// Terminals disagree on the width of other characters, so no column is counted on, and none may wrap.
	s.setStyle("")
	s.out.WriteString(ansi.CursorPosition(1, row+1) + ansi.EraseLineRight + ansi.ResetModeAutoWrap + after + ansi.SetModeAutoWrap)
}

func (s *screen) changeCells(row int) {
	cursor := -1 // its column, once it is in this row
	moveTo := func(column int) {
		switch {
		case cursor < 0:
			s.out.WriteString(ansi.CursorPosition(column+1, row+1))
		case cursor < column:
			s.out.WriteString(ansi.CursorForward(column - cursor))
		}
		cursor = column
	}
	for column, c := range s.after {
		if column < len(s.before) && c == s.before[column] {
			continue
		}
		moveTo(column)
		s.setStyle(c.style)
		s.out.WriteRune(c.char)
		cursor++
	}
	if len(s.after) < len(s.before) {
		moveTo(len(s.after))
		s.setStyle("")
		s.out.WriteString(ansi.EraseLineRight)
	}
}

func (s *screen) setStyle(style string) {
	if style == s.style {
		return
	}
	if s.style != "" && !strings.HasPrefix(style, "\x1b[0;") { // as the theme's codes start, but not a border's
		s.out.WriteString(ansi.ResetStyle)
	}
	s.out.WriteString(style)
	s.style = style
}

// appendCells is false for a line with a character that may not take exactly one cell.
func appendCells(cells []cell, line string) (_ []cell, isNarrow bool) {
	style := ""
	for line != "" {
		if line[0] == ansi.ESC {
			end := strings.IndexByte(line, 'm') + 1
			if end == 0 {
				return cells, false
			}
			style = line[:end]
			if style == ansi.ResetStyle || style == "\x1b[0m" {
				style = ""
			}
			line = line[end:]
			continue
		}
		char, size := utf8.DecodeRuneInString(line)
		if !humanize.IsNarrow(char) {
			return cells, false
		}
		cells = append(cells, cell{char, style})
		line = line[size:]
	}
	return cells, true
}
