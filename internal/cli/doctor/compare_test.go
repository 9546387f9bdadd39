package doctor

import (
	"strings"
	"testing"
)

func TestAgree(t *testing.T) {
	for _, c := range []struct {
		ours, theirs string
		want         bool
	}{
		{"P0,P0,P0", "P0,P0,P0", true},
		{"P0,P0,P0", "P8,P8,P8", false},
		{"601.20 W,640.00 W,612.00 W", "650.10 W,655.00 W,690.00 W", true},
		{"1755 MHz,1785 MHz,1755 MHz", "1800 MHz,1815 MHz,1800 MHz", true},
		{"1755 MHz,1785 MHz,1755 MHz", "345 MHz,345 MHz,345 MHz", false},
		{"480 MiB,480 MiB,480 MiB", "481 MiB,481 MiB,481 MiB", false},
		{"20480 MiB,20482 MiB,20480 MiB", "20000 MiB,20002 MiB,20000 MiB", false},
		{"30 %,30 %,30 %", "[N/A],[N/A],[N/A]", false},
		{"", "520 MiB", true},
		{"", "520 MiB,520 MiB,520 MiB", false},
	} {
		split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
		if got := agree(split(c.ours), split(c.theirs)); got != c.want {
			t.Errorf("%q against %q: %v", c.ours, c.theirs, got)
		}
	}
}
