package humanize

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Width is the number of terminal cells that text takes.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return ansi.StringWidthWc(text)
		}
	}
	return len(text)
}

// Wrap breaks text into lines at spaces only, so that flags and ranges stay whole. A word that is wider than
// a line is split.
func Wrap(text string, width int) []string {
	width = max(width, 2) // room for a wide character
	var lines []string
	line := ""
	used := 0 // cells of the line
	for word := range strings.FieldsSeq(text) {
		size := Width(word)
		if used > 0 && used+1+size <= width {
			line += " " + word
			used += 1 + size
			continue
		}
		if used > 0 {
			lines = append(lines, line)
		}
		if size > width {
			pieces := strings.Split(ansi.HardwrapWc(word, width, false), "\n")
			lines = append(lines, pieces[:len(pieces)-1]...)
			word = pieces[len(pieces)-1]
			size = Width(word)
		}
		line = word
		used = size
	}
	return append(lines, line)
}
