package ui

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/text/humanize"
)

// line is one row of the screen while it is being built.
type line struct {
	spans    []span
	width    int
	selected bool
	// target is what a click on the line selects.
	target rowKey
}

type span struct {
	style style
	text  string
	width int
}

func text(s style, content string) *line { return new(line).add(s, content) }

func (l *line) add(s style, content string) *line {
	return l.addSized(s, content, humanize.Width(content))
}

// addSized spares measuring what the caller drew cell by cell.
func (l *line) addSized(s style, content string, width int) *line {
	if content != "" {
		l.spans, l.width = append(l.spans, span{s, content, width}), l.width+width
	}
	return l
}

func (l *line) repeat(s style, glyph string, count int) *line {
	count = max(count, 0)
	return l.addSized(s, strings.Repeat(glyph, count), count)
}

func (l *line) space(count int) *line { return l.repeat(plain, " ", count) }

func (l *line) padTo(width int) *line { return l.space(width - l.width) }

// right adds content flush right in a cell.
func (l *line) right(s style, content string, width int) *line {
	size := humanize.Width(content)
	return l.space(width-size).addSized(s, content, size)
}

func (l *line) join(other *line) *line {
	l.spans, l.width = append(l.spans, other.spans...), l.width+other.width
	return l
}

// cut shortens the line to a width, ending it with the mark if anything is lost.
func (l *line) cut(width int, mark string) *line {
	if l.width <= width {
		return l
	}
	spans, room := l.spans, max(width-humanize.Width(mark), 0)
	l.spans, l.width = nil, 0
	for _, s := range spans {
		if l.width+s.width > room {
			l.add(s.style, truncate(s.text, room-l.width))
			if width > 0 {
				l.add(s.style, mark)
			}
			break
		}
		l.addSized(s.style, s.text, s.width)
	}
	return l
}

// truncate checks its result, since the library cuts joined emoji by another measure than it counts them by.
func truncate(content string, width int) string {
	for limit := width; limit > 0; limit-- {
		if cut := ansi.TruncateWc(content, limit, ""); humanize.Width(cut) <= width {
			return cut
		}
	}
	return ""
}

const resetCode = "\x1b[m"

// render leaves no style open, which lets Bubble Tea skip the lines that did not change.
func (t *theme) render(out *strings.Builder, l *line, width int) {
	codes, current := &t.codes, t.codes[plain]
	if l.cut(width, t.ellipsis); l.selected {
		codes = &t.selected
		l.padTo(width)
	}
	for _, s := range l.spans {
		// A blank looks the same in any style that has no background.
		blank := s.style == plain && s.text[0] == ' ' && strings.TrimLeft(s.text, " ") == "" && current != codes[badge] && current != codes[alarm]
		if code := codes[s.style]; code != current && (!blank || l.selected && current == t.codes[plain]) {
			current = code
			out.WriteString(code)
		}
		if t.ascii {
			s.text = toASCII(s.text)
		}
		out.WriteString(s.text)
	}
	if current != t.codes[plain] {
		out.WriteString(resetCode)
	}
}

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

// wrapped breaks content into lines that hang under the end of their lead.
func wrapped(lead *line, s style, content string, width int) []*line {
	indent := lead.width
	var lines []*line
	for _, part := range humanize.Wrap(content, width-indent) {
		lines = append(lines, lead.add(s, part))
		lead = new(line).space(indent)
	}
	return lines
}

// ruled is a section's heading: a title, a rule, and whatever of the legend fits.
func (t *theme) ruled(title, legend *line, width int) *line {
	if legend.width > 0 && title.width+legend.width+5 <= width {
		return title.space(1).repeat(faint, t.rule, width-title.width-legend.width-1).space(1).join(legend)
	}
	if title.width >= width {
		return title
	}
	return title.space(1).repeat(faint, t.rule, width-title.width)
}
