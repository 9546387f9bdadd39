package ui

import (
	"strings"

	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/internal/model/state"
)

// style is the part that text plays. The theme says how that looks.
type style uint8

const (
	plain style = iota
	strong
	muted
	faint
	accent
	badge
	own
	peer
	strayed
	good
	warning
	critical
	alarm
	styleCount
)

// backdrop is what is known of the terminal's background.
type backdrop int

const (
	unknownBackdrop backdrop = iota
	darkBackdrop
	lightBackdrop
	sixteenColours
	noColour
)

// palette gives each style's SGR parameters for every backdrop, in the order above. The first column has
// mid-tones that read on both dark and light, for a terminal that does not say which it is.
var palette = [styleCount][5]string{
	strong:   {"1", "1", "1", "1", "1"},
	muted:    {"38;5;244", "38;5;246", "38;5;242", "", ""},
	faint:    {"38;5;242", "38;5;239", "38;5;250", "90", ""},
	accent:   {"1;38;5;33", "1;38;5;81", "1;38;5;26", "1;36", "1"},
	badge:    {"1;38;5;231;48;5;32", "1;38;5;16;48;5;75", "1;38;5;231;48;5;26", "1;7;36", "1;7"},
	own:      {"38;5;32", "38;5;75", "38;5;32", "36", ""},
	peer:     {"38;5;67", "38;5;67", "38;5;110", "34", ""},
	strayed:  {"38;5;134", "38;5;177", "38;5;127", "35", ""},
	good:     {"38;5;35", "38;5;78", "38;5;28", "32", ""},
	warning:  {"38;5;172", "38;5;214", "38;5;166", "33", "1"},
	critical: {"1;38;5;196", "1;38;5;203", "1;38;5;160", "1;31", "1"},
	alarm:    {"1;38;5;231;48;5;160", "1;38;5;231;48;5;160", "1;38;5;231;48;5;160", "1;7;31", "1;7"},
}

// highlights is what sets the selected row apart, beyond its cursor.
var highlights = [5]string{"1", "48;5;236", "48;5;254", "1", "1"}

// theme holds escape codes that are built once: styling each cell anew costs forty times as much.
type theme struct {
	glyphs
	ascii           bool
	codes, selected [styleCount]string
}

// glyphs are the characters that differ between UTF-8 and ASCII.
type glyphs struct {
	rule, dash, axis, tick, corner        string
	cursor, bullet, dot, times, ellipsis  string
	live, ok, degrees, up, down, sideways string
	ownCell, strayCell, otherCell, free   string
	cross                                 string
	corners                               [4]string // clockwise from the top left
}

func newTheme(on backdrop, ascii bool) *theme {
	t := &theme{ascii: ascii, glyphs: glyphs{
		rule: "─", dash: "╌", axis: "│", tick: "┤", corner: "╰",
		cursor: "▌", bullet: "→", dot: "·", times: "×", ellipsis: "…",
		live: "●", ok: "✓", degrees: "°C", up: "↑", down: "↓", sideways: "←→",
		ownCell: "■", strayCell: "◆", otherCell: "□", free: "·",
		cross: "×", corners: [4]string{"╭", "╮", "╯", "╰"},
	}}
	if ascii {
		t.glyphs = glyphs{
			rule: "-", dash: "-", axis: "|", tick: "+", corner: "+",
			cursor: ">", bullet: "-", dot: "|", times: "x", ellipsis: "~",
			live: "*", ok: "ok", degrees: "C", up: "^", down: "v", sideways: "<>",
			ownCell: "#", strayCell: "!", otherCell: "o", free: ".",
			cross: "X", corners: [4]string{"+", "+", "+", "+"},
		}
	}
	code := func(parameters ...string) string {
		return "\x1b[" + strings.Join(strings.Fields("0 "+strings.Join(parameters, " ")), ";") + "m"
	}
	for s := range styleCount {
		t.codes[s], t.selected[s] = code(palette[s][on]), code(highlights[on], palette[s][on])
	}
	return t
}

func backdropOf(profile colorprofile.Profile) backdrop {
	switch {
	case profile <= colorprofile.ASCII:
		return noColour
	case profile == colorprofile.ANSI:
		return sixteenColours
	}
	return unknownBackdrop
}

func styleOf(severity state.Severity) style { return [...]style{muted, warning, critical}[severity] }
