package draw

import "charm.land/lipgloss/v2"

// Hue is the colour of one figure's chart. None is near those of warnings.
type Hue uint8

// The hues.
const (
	Blue Hue = iota
	Green
	Violet
	Rose
	Teal
	Olive
	hueCount
)

// shade is how strongly a Hue is drawn.
type shade uint8

const (
	bright shade = iota // the selected line
	soft                // the other lines
	wash                // the area below them
	shadeCount
)

func (h Hue) style(s shade) Style { return firstHueStyle + Style(h)*Style(shadeCount) + Style(s) }

// Style is for text that goes with the hue's chart.
func (h Hue) Style() Style { return h.style(bright) }

// SoftStyle is that of an ordinary line in the hue's chart.
func (h Hue) SoftStyle() Style { return h.style(soft) }

// hueColours has the numbers of terminal colours: by hue, then by palette, then by shade.
var hueColours = [hueCount][paletteCount][shadeCount]string{
	Blue:   {{"33", "67", "67"}, {"81", "68", "24"}, {"26", "68", "153"}, {"6", "4"}},
	Green:  {{"35", "65", "65"}, {"84", "71", "22"}, {"28", "71", "151"}, {"2", "2"}},
	Violet: {{"99", "103", "103"}, {"147", "104", "60"}, {"56", "104", "189"}, {"5", "4"}},
	Rose:   {{"168", "132", "132"}, {"218", "175", "95"}, {"125", "175", "224"}, {"5", "4"}},
	Teal:   {{"37", "66", "66"}, {"87", "73", "23"}, {"30", "73", "152"}, {"6", "4"}},
	Olive:  {{"106", "101", "101"}, {"192", "143", "58"}, {"64", "107", "187"}, {"2", "4"}},
}

func (p Palette) addHues(styles *[styleCount]lipgloss.Style) {
	for hue := range hueCount {
		for s := range shadeCount {
			styles[hue.style(s)] = lipgloss.NewStyle().Foreground(lipgloss.Color(hueColours[hue][p][s])).Bold(s == bright)
		}
	}
}
