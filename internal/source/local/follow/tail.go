package follow

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	maxTailLines     = 200
	maxTailLineBytes = 1000
)

// tail makes the last lines of a text fit to be shown. Masking is dear, so each line is masked once.
type tail struct {
	masked map[string]string // by the line as it was printed
}

func (t *tail) of(text string) []string {
	lines := lastLines(text)
	sanitize.MaskKeyBodies(lines)
	masked := make(map[string]string, len(t.masked))
	for i, line := range lines {
		shown, known := t.masked[line]
		if !known {
			plain := ansi.Strip(strings.ToValidUTF8(line, "?")) // a stray byte would open a sequence that takes the rest
			plain = strings.ReplaceAll(plain, "\t", "    ")
			shown = strings.Clone(sanitize.ClippedLine(plain, maxTailLineBytes))
		}
		masked[line] = shown
		lines[i] = shown
	}
	t.masked = masked
	return lines
}

// lastLines keeps only the last drawing of each bar.
func lastLines(text string) []string {
	var lines []string
	for text = strings.TrimRight(text, lineEnds); text != "" && len(lines) < maxTailLines; {
		start := strings.LastIndexByte(text, '\n') + 1
		line := strings.TrimRight(text[start:], "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		text = text[:max(start-1, 0)]
		isDrawnOver := len(lines) > 0 && strings.HasSuffix(line, ansi.CUU1) // a nested bar, by the next line
		if !isDrawnOver {
			lines = append(lines, line)
		}
	}
	slices.Reverse(lines)
	return lines
}
