package series

import "strings"

// Sparkline draws each column's peak as one character, on a scale from low to high. Unknown is blank.
func Sparkline(columns []Range, low, high int, asciiOnly bool) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	if asciiOnly {
		levels = []rune("_.-:=+*#")
	}
	var out strings.Builder
	for _, column := range columns {
		if !column.Known {
			out.WriteByte(' ')
			continue
		}
		level := (column.High - low) * len(levels) / max(high-low, 1)
		out.WriteRune(levels[min(max(level, 0), len(levels)-1)])
	}
	return out.String()
}
