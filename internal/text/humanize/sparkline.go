package humanize

import (
	"strings"

	"github.com/ddptop/ddptop/internal/model/series"
)

// Sparkline draws each column's peak as one character, on a scale from low to high. Unknown is blank.
func Sparkline(columns []series.Range, low, high int64, asciiOnly bool) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	if asciiOnly {
		levels = []rune("_.-:=+*#")
	}
	count := int64(len(levels))
	var out strings.Builder
	for _, column := range columns {
		if !column.Known {
			out.WriteByte(' ')
			continue
		}
		level := (column.High - low) * count / max(high-low, 1)
		out.WriteRune(levels[min(max(level, 0), count-1)])
	}
	return out.String()
}
