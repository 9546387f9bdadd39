// Package draw has the parts that screens are made of: styled lines, boxes and charts. It knows nothing of keys
// or of the selection.
package draw

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Line is one row of the screen while it is being built. Its methods change it, and return it for chaining.
//
// It keeps text and styles apart until Theme.Render, so that it is measured and cut without parsing escape codes.
type Line struct {
	spans       []span
	width       int
	highlighted bool
}

type span struct {
	style Style
	text  string
	width int
}

// Text starts a line with content.
func Text(style Style, content string) *Line { return new(Line).Add(style, content) }

// Indent starts a line with blanks.
func Indent(count int) *Line { return new(Line).Space(count) }

// Width is in cells.
func (l *Line) Width() int { return l.width }

// Clone returns a line that can be changed apart from l.
func (l *Line) Clone() *Line {
	clone := *l
	clone.spans = slices.Clip(l.spans) // spans are only ever appended to, or replaced whole
	return &clone
}

// Grow makes room for more pieces, which spares a long line its copies.
func (l *Line) Grow(pieces int) *Line {
	l.spans = slices.Grow(l.spans, pieces)
	return l
}

// Add appends content.
func (l *Line) Add(style Style, content string) *Line {
	return l.AddSized(style, content, humanize.Width(content))
}

// AddSized spares measuring what the caller drew cell by cell.
func (l *Line) AddSized(style Style, content string, width int) *Line {
	const usualSpans = 4
	if content == "" {
		return l
	}
	if l.spans == nil {
		l.spans = make([]span, 0, usualSpans)
	}
	l.spans = append(l.spans, span{style, content, width})
	l.width += width
	return l
}

// Repeat appends a glyph of one cell count times. A negative count adds nothing.
func (l *Line) Repeat(style Style, glyph string, count int) *Line {
	count = max(count, 0)
	return l.AddSized(style, strings.Repeat(glyph, count), count)
}

// Space appends blanks.
func (l *Line) Space(count int) *Line { return l.Repeat(Plain, " ", count) }

// Gap appends blanks unless the line is still empty.
func (l *Line) Gap(count int) *Line {
	if l.width == 0 {
		return l
	}
	return l.Space(count)
}

// PadTo appends blanks up to a width.
func (l *Line) PadTo(width int) *Line { return l.Space(width - l.width) }

// Right appends content flush right in a cell.
func (l *Line) Right(style Style, content string, width int) *Line {
	size := humanize.Width(content)
	return l.Space(width-size).AddSized(style, content, size)
}

// Join appends another line, which stays as it is.
func (l *Line) Join(other *Line) *Line {
	l.spans = append(l.spans, other.spans...)
	l.width += other.width
	return l
}

// Cut shortens the line to a width, ending it with the mark if anything is lost.
func (l *Line) Cut(width int, mark string) *Line {
	if l.width <= width {
		return l
	}
	room := max(width-humanize.Width(mark), 0)
	spans := l.spans
	l.spans = nil
	l.width = 0
	for _, s := range spans {
		if l.width+s.width > room {
			l.Add(s.style, truncate(s.text, room-l.width))
			if width > 0 {
				l.Add(s.style, mark)
			}
			break
		}
		l.AddSized(s.style, s.text, s.width)
	}
	return l
}

// truncate checks its result, since the library cuts joined emoji by another measure than it counts them by.
func truncate(content string, width int) string {
	if !strings.ContainsFunc(content, func(char rune) bool { return !humanize.IsNarrow(char) }) {
		chars := []rune(content)
		return string(chars[:max(min(width, len(chars)), 0)])
	}
	for limit := width; limit > 0; limit-- {
		cut := ansi.TruncateWc(content, limit, "")
		if ansi.StringWidthWc(cut) <= width {
			return cut
		}
	}
	return ""
}

// Wrapped breaks content into lines that hang under the end of their lead.
func Wrapped(lead *Line, style Style, content string, width int) []*Line {
	indent := lead.width
	var lines []*Line
	for _, part := range humanize.Wrap(content, width-indent) {
		lines = append(lines, lead.Add(style, part))
		lead = Indent(indent)
	}
	return lines
}

// Verbatim breaks a line of output at the edge of the pane, and keeps its blanks.
func Verbatim(content string, width int) []*Line {
	var lines []*Line
	for part := range strings.SplitSeq(ansi.HardwrapWc(content, max(width-1, 2), true), "\n") {
		lines = append(lines, Indent(1).Add(Plain, part))
	}
	return lines
}

// MinRuleWidth is the least that Ruled leaves between a title and a legend, blanks included.
const MinRuleWidth = 5

// Ruled is a section's heading: a title, a rule, and the legend if that fits.
func (t *Theme) Ruled(title, legend *Line, width int) *Line {
	if legend.width > 0 && title.width+MinRuleWidth+legend.width <= width {
		title.Space(1)
		title.Repeat(Faint, t.rule, width-title.width-legend.width-1)
		return title.Space(1).Join(legend)
	}
	if title.width >= width {
		return title
	}
	title.Space(1)
	return title.Repeat(Faint, t.rule, width-title.width)
}

// Highlighted returns a selected row. The cursor takes its first cell, which must be blank.
func (t *Theme) Highlighted(row *Line) *Line {
	first := row.spans[0]
	l := Text(Accent, t.cursor).AddSized(first.style, first.text[1:], first.width-1)
	l.Join(&Line{spans: row.spans[1:], width: row.width - first.width})
	l.highlighted = true
	return l
}
