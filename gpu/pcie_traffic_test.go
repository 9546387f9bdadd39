//go:build linux && cgo

package gpu

import (
	"math"
	"testing"
	"time"
)

func TestPCIeRatesOfEveryKindOfCounter(t *testing.T) {
	const narrow, wide, unknown = math.MaxUint32, math.MaxUint64, -1
	steady := func(seconds float64) float64 { return seconds }
	// The first has its steps between the close readings of every poll.
	inUnluckySteps := func(seconds float64) float64 { return math.Floor(seconds - 0.02) }
	inSteps := func(seconds float64) float64 { return math.Floor(seconds - 0.5) }
	for _, c := range []struct {
		name      string
		mask      uint64
		secondsAt func(seconds float64) float64
		eachWay   float64
		// The rates are of the first poll, and of the later ones.
		first, later float64
	}{
		{"idle", narrow, steady, 0, unknown, 0},
		{"light", narrow, steady, 100e6, 200e6, 200e6},
		{"heavy", narrow, steady, 43e9, 86e9, 86e9},
		{"just over a circle a poll", narrow, steady, 0.9e9, 1.8e9, 1.8e9},
		{"wide, from zero", wide, steady, 300e6, 600e6, 600e6},
		{"wide, in steps", wide, inSteps, 12e9, unknown, 24e9},
		{"wide, in steps from zero", wide, inSteps, 100e6, unknown, 200e6},
		{"light, in steps", narrow, inSteps, 100e6, unknown, 200e6},
		{"light, in unlucky steps", narrow, inUnluckySteps, 100e6, unknown, 200e6},
		{"heavy, in steps", narrow, inSteps, 5e9, unknown, unknown},
	} {
		meter := pcieMeter{maxBytesPerSecond: 64e9}
		want := c.first
		for poll := range 30 {
			since := time.Second + time.Duration(poll)*5*time.Second
			for len(meter.readings) == 0 || meter.wantsReading() {
				count := uint64(c.eachWay*c.secondsAt(since.Seconds())) & c.mask
				at := time.Unix(1_700_000_000, 0).Add(since)
				meter.add(counters{values: []uint64{count, count}, asked: at, answered: at})
				since += 45 * time.Millisecond
			}
			if got := float64(meter.endPoll().Or(unknown)); math.Abs(got-want) > math.Abs(want)/50 {
				t.Errorf("%s, poll %d: %g, want %g", c.name, poll, got, want)
				break
			}
			want = c.later
		}
	}
}
