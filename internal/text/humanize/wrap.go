package humanize

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Width is the number of terminal cells that text takes.
func Width(text string) int {
	width := 0
	for _, char := range text {
		if !IsNarrow(char) {
			return ansi.StringWidthWc(text)
		}
		width++
	}
	return width
}

// IsNarrow is true of the characters that ddptop writes and draws with, which take one cell. To measure any other
// takes a table of 2 MiB.
func IsNarrow(char rune) bool {
	switch {
	case ' ' <= char && char <= '~':
	case '─' <= char && char <= '◯': // lines, blocks and shapes
	case '⠀' <= char && char <= '⣿': // braille
	default:
		return strings.ContainsRune("·×°…←↑→↓✓", char)
	}
	return true
}

// Wrap breaks text into lines at spaces only, so that flags and ranges stay whole. A number stays with its unit.
// A word that is wider than a line is split.
func Wrap(text string, width int) []string {
	width = max(width, 2) // room for a wide character
	var lines []string
	line := ""
	used := 0 // cells of the line
	for _, word := range wordsOf(text, width) {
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

// wordsOf takes a number and its unit as one word, if that fits a width.
func wordsOf(text string, width int) []string {
	var words []string
	for word := range strings.FieldsSeq(text) {
		last := len(words) - 1
		if last >= 0 && endsInDigit(words[last]) && isUnit(word) && Width(words[last])+1+Width(word) <= width {
			words[last] += " " + word
		} else {
			words = append(words, word)
		}
	}
	return words
}

func endsInDigit(word string) bool { return unicode.IsDigit(rune(word[len(word)-1])) }

// isUnit is also true of a rate, and of a unit with punctuation after it.
func isUnit(word string) bool {
	unit, _, _ := strings.Cut(strings.TrimRight(word, ".,:;)"), "/")
	switch unit {
	case "MiB", "GiB", "GB", "W", "Wh", "kWh", "MHz", "ms", "s", "min", "h", "days":
		return true
	}
	return false
}
