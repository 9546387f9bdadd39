package series

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestPackingLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	value := func() int64 { return int64(random.Uint64()) >> random.IntN(64) << random.IntN(40) }
	buckets := []bucket{{0, 0, math.MinInt64, math.MaxInt64}, {1, 1, 0, 0}}
	for range 3000 {
		from := buckets[len(buckets)-1].to + 1 + random.Uint32N(2)<<random.IntN(20)
		a, b := value(), value()
		buckets = append(buckets, bucket{from, from + random.Uint32N(2)<<random.IntN(20), min(a, b), max(a, b)})
	}
	s := Series{open: bucket{from: math.MaxUint32, to: math.MaxUint32}, started: true}
	for _, b := range buckets {
		packing := b.pack(new([maxValuesBytes]byte))
		s.closed = s.closed.with(&packing)
	}
	for _, b := range buckets {
		for _, second := range []uint32{b.from, b.to} {
			if got := s.At(time.Unix(int64(second), 0)); got != (Range{b.low, b.high, true}) {
				t.Fatalf("%+v came back as %+v", b, got)
			}
		}
	}
}
