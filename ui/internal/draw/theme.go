package draw

import (
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Style is the part that text plays. The Theme says how that looks.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Strong
	Muted
	Faint
	Accent
	Badge
	Own  // a rank's own memory
	Peer // an ordinary rank, behind those that stand out
	Stray
	Good
	Warning
	Critical
	Alarm
	firstHueStyle
	styleCount = firstHueStyle + Style(hueCount)*Style(shadeCount)
)

// StyleOf returns the style of a finding.
func StyleOf(severity state.Severity) Style { return [...]Style{Muted, Warning, Critical}[severity] }

// Palette is a set of colours that suits a kind of terminal.
type Palette int

// The palettes.
const (
	// MidTones read on both dark and light, for a terminal that does not say which it is.
	MidTones Palette = iota
	OnDark
	OnLight
	SixteenColours
	NoColour
	paletteCount
)

// PaletteFor returns the palette for a terminal whose background is not known yet.
func PaletteFor(profile colorprofile.Profile) Palette {
	switch {
	case profile <= colorprofile.ASCII:
		return NoColour
	case profile == colorprofile.ANSI:
		return SixteenColours
	}
	return MidTones
}

// styles returns each Style's look, and what sets the selected row apart beyond its cursor.
func (p Palette) styles() (styles [styleCount]lipgloss.Style, highlight lipgloss.Style) {
	plain := lipgloss.NewStyle()
	bold := plain.Bold(true)
	// pick takes the number of a terminal colour for each palette that has colours, in their order.
	pick := func(midTone, onDark, onLight, ofSixteen string) string {
		return [paletteCount]string{midTone, onDark, onLight, ofSixteen}[p]
	}
	colour := func(base lipgloss.Style, number string) lipgloss.Style {
		return base.Foreground(lipgloss.Color(number))
	}
	styles = [styleCount]lipgloss.Style{
		Plain:    plain,
		Strong:   bold,
		Muted:    colour(plain, pick("244", "246", "242", "")),
		Faint:    colour(plain, pick("242", "239", "250", "8")),
		Accent:   colour(bold, pick("33", "81", "26", "6")),
		Badge:    colour(bold, pick("231", "16", "231", "6")),
		Own:      colour(plain, pick("32", "75", "32", "6")),
		Peer:     colour(plain, pick("67", "67", "110", "4")),
		Stray:    colour(plain, pick("134", "177", "127", "5")),
		Good:     colour(plain, pick("35", "78", "28", "2")),
		Warning:  colour(plain, pick("172", "214", "166", "3")),
		Critical: colour(bold, pick("196", "203", "160", "1")),
		Alarm:    colour(bold, pick("231", "231", "231", "1")),
	}
	p.addHues(&styles)
	if p == NoColour {
		styles[Warning] = bold
	}
	if p == SixteenColours || p == NoColour {
		styles[Badge] = styles[Badge].Reverse(true)
		styles[Alarm] = styles[Alarm].Reverse(true)
	} else {
		styles[Badge] = styles[Badge].Background(lipgloss.Color(pick("32", "75", "26", "")))
		styles[Alarm] = styles[Alarm].Background(lipgloss.Color("160"))
	}
	switch p {
	case OnDark:
		return styles, plain.Background(lipgloss.Color("236"))
	case OnLight:
		return styles, plain.Background(lipgloss.Color("254"))
	}
	return styles, bold
}

// Theme is how things look on one terminal. It is never changed once made.
type Theme struct {
	Glyphs
	ASCII bool
	// washSpacing is how far apart the dots are that tint the area below a line, or 0 for none.
	washSpacing int
	styles      [styleCount]lipgloss.Style
	// The styles are turned into escape codes once, since rendering each run of text through its style is slow.
	codes, highlightedCodes [styleCount]string
}

// Glyphs are the characters that differ between UTF-8 and ASCII.
type Glyphs struct {
	Bullet, Dot, Times, Ellipsis, Live, OK            string
	Up, Down, Left, Right                             string
	OwnCell, UsedCell, StrayCell, OtherCell, FreeCell string

	rule, dash, axis, tick, corner string
	epochTick                      string
	cursor, cross, degrees         string
	border                         lipgloss.Border
}

func glyphsFor(ascii bool) Glyphs {
	if ascii {
		return Glyphs{
			Bullet: "-", Dot: "|", Times: "x", Ellipsis: "~", Live: "*", OK: "ok",
			Up: "^", Down: "v", Left: "<", Right: ">",
			OwnCell: "#", UsedCell: "=", StrayCell: "!", OtherCell: "o", FreeCell: ".",
			rule: "-", dash: "-", axis: "|", tick: "+", corner: "+", epochTick: "+",
			cursor: ">", cross: "X", degrees: "C", border: lipgloss.ASCIIBorder(),
		}
	}
	return Glyphs{
		Bullet: "→", Dot: "·", Times: "×", Ellipsis: "…", Live: "●", OK: "✓",
		Up: "↑", Down: "↓", Left: "←", Right: "→",
		OwnCell: "■", UsedCell: "▪", StrayCell: "◆", OtherCell: "□", FreeCell: "·",
		rule: "─", dash: "╌", axis: "│", tick: "┤", corner: "╰", epochTick: "┴",
		cursor: "▌", cross: "×", degrees: "°C", border: lipgloss.RoundedBorder(),
	}
}

// NewTheme returns the theme of a palette.
func NewTheme(palette Palette, ascii bool) *Theme {
	styles, highlight := palette.styles()
	t := &Theme{Glyphs: glyphsFor(ascii), ASCII: ascii, styles: styles}
	if !ascii { // no colour is faint on an unknown background, so there the dots are fewer
		t.washSpacing = [paletteCount]int{MidTones: 4, OnDark: 2, OnLight: 2}[palette]
	}
	for i, style := range styles {
		t.codes[i] = escapeCode(style)
		t.highlightedCodes[i] = escapeCode(style.Inherit(highlight))
	}
	return t
}

// escapeCode returns one sequence that ends any other style and starts this one.
func escapeCode(style lipgloss.Style) string {
	const introducer = "\x1b["
	opening, _, _ := strings.Cut(style.Render("x"), "x")
	parameters := strings.TrimSuffix(strings.TrimPrefix(opening, introducer), "m")
	if parameters == "" {
		return introducer + "0m"
	}
	return introducer + "0;" + parameters + "m"
}

// Symbol spells a unit.
func (t *Theme) Symbol(unit figure.Unit) string {
	if unit == figure.Celsius {
		return t.degrees
	}
	return unit.Symbol
}

// Celsius spells a temperature.
func (t *Theme) Celsius(degrees int) string { return strconv.Itoa(degrees) + t.degrees }
