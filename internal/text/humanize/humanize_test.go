package humanize

import (
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

func TestSpelling(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Size(520 << 20), "520 MiB"},
		{Size(14000 << 20), "13.7 GiB"},
		{MiB(1<<20 + 1), "2"},
		{Maybe(opt.Value[int64]{}, Size), "-"},
		{Span(45 * time.Second), "45 s"},
		{Span(18 * time.Minute), "18 min"},
		{Span(3 * time.Hour), "3 h"},
		{Span(12 * 24 * time.Hour), "12 days"},
		{Numbered("rank", []int{3, 3}), "rank 3"},
		{Numbered("rank", []int{7, 1, 2, 3}), "ranks 1-3, 7"},
		{Ranges([]int{0, 2, 4, 6, 8, 10, 12, 14}), "0, 2, 4, 6, 8, 10 and 2 more"},
		{Count(2, "process"), "2 processes"},
		{List([]string{"a", "b", "c"}), "a, b and c"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestWrapKeepsANumberWithItsUnit(t *testing.T) {
	for _, c := range []struct {
		text  string
		width int
		want  []string
	}{
		{"draws 300 of 700 W.", 17, []string{"draws 300 of", "700 W."}},
		{"it holds (2.2 GiB) more", 14, []string{"it holds", "(2.2 GiB) more"}},
		{"is at rank 3 so far", 12, []string{"is at rank 3", "so far"}},
		{"at 1980 MHz", 7, []string{"at 1980", "MHz"}}, // the two fit no line
	} {
		if got := Wrap(c.text, c.width); !slices.Equal(got, c.want) {
			t.Errorf("%q wraps as %q, want %q", c.text, got, c.want)
		}
	}
}
