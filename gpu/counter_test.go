//go:build linux && cgo

package gpu

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

func TestARateIsKnownOnlyWhereTheCountersCanMeanOneThing(t *testing.T) {
	const ms, top = time.Millisecond, 1 << 32
	narrow := scale{bytesPerCount: 1, maxBytesPerSecond: 64e9, wrapsAt32Bits: true}
	wide := scale{bytesPerCount: 1024, maxBytesPerSecond: 1e12}
	var unknown opt.Value[int64]
	for _, c := range []struct {
		name          string
		scale         scale
		before, after []uint64
		apart, took   time.Duration
		want          opt.Value[int64]
	}{
		{"both ways", narrow, []uint64{0, 5}, []uint64{1e6, 5 + 3e6}, 40 * ms, 0, opt.Of[int64](100e6)},
		{"one wrap", narrow, []uint64{top - 1e9}, []uint64{1e9}, 40 * ms, 0, opt.Of[int64](50e9)},
		{"time for a second wrap", narrow, []uint64{0}, []uint64{1e6}, 68 * ms, 0, unknown},
		{"more than the link carries", narrow, []uint64{1e6}, []uint64{0}, 40 * ms, 0, unknown},
		{"idle", wide, []uint64{7}, []uint64{7}, 5000 * ms, 0, opt.Of[int64](0)},
		{"KiB, to three digits", wide, []uint64{top}, []uint64{top + 5e6}, 5000 * ms, 0, opt.Of[int64](1.02e9)},
		{"a reset", wide, []uint64{9e9, 0}, []uint64{5, 9e9}, 5000 * ms, 0, unknown},
		{"a call that blocked", wide, []uint64{0}, []uint64{5e6}, 5000 * ms, time.Minute, unknown},
		{"no first reading", wide, nil, []uint64{5}, 5000 * ms, 0, unknown},
		{"no second reading", wide, []uint64{5}, nil, 5000 * ms, 0, unknown},
	} {
		first := time.Unix(1_700_000_000, 0)
		second := first.Add(c.apart)
		got := c.scale.rate(counters{values: c.before, asked: first, answered: first}, counters{values: c.after, asked: second, answered: second.Add(c.took)})
		if got != c.want {
			t.Errorf("%s: %v, want %v", c.name, got, c.want)
		}
	}
}
