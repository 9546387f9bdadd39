package monitor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// oneRank is a node whose job began a minute ago, and a source that looks at it once a second.
func oneRank() (n *sim.Node, rank int, source Source) {
	n = sim.NewNode("node7", time.Now().Add(-time.Minute), 1, sim.H100())
	rank = n.Torchrun(sim.Launch{Ranks: 1}).Ranks[0]
	n.Hold(rank, 0, 9000)
	return n, rank, Source{Live: func(ctx context.Context, observe Observe) error {
		Every(ctx, time.Second, func() {
			n.Now = time.Now()
			observe(n.Sample())
		})
		return nil
	}}
}

func TestASlowReaderGetsOnlyTheLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, source := oneRank()
		m := Start(t.Context(), source, Options{})
		time.Sleep(10500 * time.Millisecond)
		if s, err := m.Next(t.Context(), time.Second); err != nil || time.Since(s.Time) != 500*time.Millisecond {
			t.Errorf("got %+v, %v", s, err)
		}
		if _, err := m.Next(t.Context(), 100*time.Millisecond); !errors.Is(err, ErrNoAnswer) {
			t.Errorf("before the next look: %v", err)
		}
	})
}

func TestASourceThatFailsSaysWhy(t *testing.T) {
	failure := errors.New("no driver")
	m := Start(t.Context(), Source{Live: func(context.Context, Observe) error { return failure }}, Options{})
	if _, err := m.Next(t.Context(), time.Minute); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestLooksDoNotWaitForHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, rank, source := oneRank()
		n.Hold(rank, 0, 30000)
		earlier := n.Sample()
		n.Hold(rank, 0, 9000)
		m := Start(t.Context(), source, Options{Restore: func(_ []sample.Sample, observe Observe) {
			time.Sleep(2500 * time.Millisecond)
			observe(earlier)
		}})
		for look, peakMiB := range []int64{9000, 9000, 9000, 30000, 30000} {
			s, err := m.Next(t.Context(), 2*time.Second)
			if err != nil || s.Jobs[0].Ranks[0].PeakBytes != opt.Of(peakMiB*sample.MiB) {
				t.Fatalf("look %d: %+v, %v", look, s, err)
			}
		}
	})
}
