// Package sanitize makes text from processes, files and hosts fit to show and to store.
package sanitize

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean spells out whatever a terminal would act on: control characters, direction overrides and broken UTF-8.
func Clean(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || isTerminalControl(r) }) {
		return text
	}
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "?") {
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			out.WriteByte(' ')
		case !isTerminalControl(r):
			out.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

func isTerminalControl(r rune) bool {
	return unicode.IsControl(r) || (r > 0xff && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

// Clip cuts text to at most limitBytes, at a character's edge, and marks the cut.
func Clip(text string, limitBytes int) string {
	const mark = "..."
	if len(text) <= limitBytes {
		return text
	}
	return strings.ToValidUTF8(text[:limitBytes-len(mark)], "") + mark
}
