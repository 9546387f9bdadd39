package series

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func at(second int) time.Time { return time.Unix(1_772_488_800+int64(second), 0) }

func TestThirtyDaysStayBoundedAndKeepTheirExtremes(t *testing.T) {
	const month = 30 * 24 * 3600
	s, noise := New(256), rand.New(rand.NewPCG(1, 1))
	for second := range month {
		value := 1000 + noise.Int64N(100)
		switch second {
		case 5000:
			value = 9999
		case 6000:
			value = 3
		}
		s.Add(at(second), value)
	}
	if cap(s.closed.data) > 40_000 {
		t.Errorf("%d bytes", cap(s.closed.data))
	}
	if got := s.Between(at(0), at(24*3600)); got != (Range{3, 9999, true}) {
		t.Errorf("the first day is %v", got)
	}
	if got := s.At(at(month - 300)); got.Low != got.High {
		t.Errorf("five minutes ago is already coarse: %v", got)
	}
}

func TestValuesHoldUntilABreak(t *testing.T) {
	s := New(256)
	s.Add(at(0), 1)
	s.Add(at(2), 2)
	s.Break()
	s.Add(at(4), 2)
	want := []Range{{}, {1, 1, true}, {1, 1, true}, {2, 2, true}, {}, {2, 2, true}, {}}
	if got := s.Columns(at(-1), time.Second, 7); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACopyIsASnapshot(t *testing.T) {
	s := New(4)
	for second := range 100 {
		s.Add(at(second), int64(second))
	}
	snapshot := s
	before := snapshot.Columns(at(0), time.Second, 200)
	for second := 100; second < 200; second++ {
		s.Add(at(second), 0)
	}
	if !slices.Equal(before, snapshot.Columns(at(0), time.Second, 200)) {
		t.Error("the snapshot changed")
	}
}

func TestAClockSetBackMovesHistoryWithIt(t *testing.T) {
	s := New(256)
	s.Add(at(3600), 7)
	s.Add(at(3601), 1)
	s.Add(at(1), 1)
	if got := s.At(at(0)); got != (Range{7, 7, true}) {
		t.Errorf("got %v", got)
	}
}
