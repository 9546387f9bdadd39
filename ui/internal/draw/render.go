package draw

import (
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Render turns lines into text for the terminal, each cut to a width. The lines stay as they are.
func (t *Theme) Render(lines []*Line, width int) []string {
	rendered := make([]string, len(lines))
	for i, l := range lines {
		rendered[i] = t.renderLine(*l.Clone(), width)
	}
	return rendered
}

// renderLine leaves no style open, so that each line can be drawn by itself.
func (t *Theme) renderLine(l Line, width int) string {
	l.Cut(width, t.Ellipsis)
	codes := &t.codes
	if l.highlighted {
		codes = &t.highlightedCodes
		l.PadTo(width)
	}
	size := len(ansi.ResetStyle)
	for _, s := range l.spans {
		size += len(codes[s.style]) + len(s.text)
	}
	var out strings.Builder
	out.Grow(size)
	unstyled := t.codes[Plain]
	current := unstyled
	for _, s := range l.spans {
		// A blank looks the same in any style that has the background which it needs.
		wrongBackground := current == codes[Badge] || current == codes[Alarm] || l.highlighted && current == unstyled
		if codes[s.style] != current && (wrongBackground || !s.isBlank()) {
			current = codes[s.style]
			out.WriteString(current)
		}
		if t.ASCII {
			out.WriteString(toASCII(s.text))
		} else {
			out.WriteString(s.text)
		}
	}
	if current != unstyled {
		out.WriteString(ansi.ResetStyle)
	}
	return out.String()
}

func (s span) isBlank() bool { return s.style == Plain && strings.TrimLeft(s.text, " ") == "" }

// toASCII keeps the width of what it replaces.
func toASCII(content string) string {
	if !strings.ContainsFunc(content, func(r rune) bool { return r > unicode.MaxASCII }) {
		return content
	}
	var out strings.Builder
	for _, r := range content {
		if r <= unicode.MaxASCII {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Repeat("?", humanize.Width(string(r))))
		}
	}
	return ansi.Truncate(out.String(), humanize.Width(content), "")
}

// BoxFrameWidth is what a Box adds to the width of its lines: a border and a blank on each side.
const BoxFrameWidth = 4

// Box renders lines at a width inside a border, in the middle of a pane.
func (t *Theme) Box(lines []*Line, border Style, width, paneWidth int) []string {
	inside := make([]string, len(lines))
	for i, l := range lines {
		inside[i] = t.renderLine(*l.Clone().Cut(width, t.Ellipsis).PadTo(width), width)
	}
	box := lipgloss.NewStyle().
		Border(t.border).
		BorderForeground(t.styles[border].GetForeground()).
		Padding(0, 1).
		MarginLeft((paneWidth - width - BoxFrameWidth) / 2)
	rendered := strings.Split(box.Render(strings.Join(inside, "\n")), "\n")
	for i := range rendered {
		rendered[i] = truncate(rendered[i], paneWidth)
	}
	return rendered
}
