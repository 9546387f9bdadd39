package humanize

import (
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
