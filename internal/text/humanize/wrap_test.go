package humanize

import (
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

func TestANarrowCharacterTakesOneCellByEitherMeasure(t *testing.T) {
	for char := range unicode.MaxRune {
		if IsNarrow(char) && (ansi.StringWidthWc(string(char)) != 1 || ansi.StringWidth(string(char)) != 1) {
			t.Errorf("%q is not narrow", char)
		}
	}
}
