package monitor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// oneRank is a node whose job began a minute ago.
func oneRank() (n *sim.Node, rank int) {
	n = sim.NewNode("node7", time.Now().Add(-time.Minute), 1, sim.H100())
	rank = n.Torchrun(sim.Launch{Ranks: 1}).Ranks[0]
	n.Hold(rank, 0, 9000)
	return n, rank
}

// everySecond looks at a node once a second, except in the seconds that are named.
func everySecond(n *sim.Node, silent ...int) source.Source {
	began := time.Now()
	return source.Source{Live: func(ctx context.Context, observe source.Observe) error {
		source.Every(ctx, time.Second, func() {
			n.Now = time.Now()
			if !slices.Contains(silent, int(time.Since(began).Seconds())) {
				observe(n.Sample())
			}
		})
		return nil
	}}
}

func firstStates(t *testing.T, count int, updates iter.Seq2[Update, error]) (states []*state.State) {
	t.Helper()
	for update, err := range updates {
		if err != nil {
			t.Fatal(err)
		}
		if update.State != nil {
			states = append(states, update.State)
		}
		if len(states) == count {
			break
		}
	}
	return states
}

func TestASlowCallerGetsOnlyTheLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := oneRank()
		var ages []time.Duration
		for update, err := range Watch(t.Context(), everySecond(n), Options{Interval: time.Second}) {
			if err != nil {
				t.Fatal(err)
			}
			ages = append(ages, time.Since(update.State.Time))
			if len(ages) == 3 {
				break
			}
			if len(ages) == 1 {
				time.Sleep(10500 * time.Millisecond)
			}
		}
		if !slices.Equal(ages, []time.Duration{0, 500 * time.Millisecond, 0}) {
			t.Errorf("the States were %v old", ages)
		}
	})
}

func TestOneLookIsOneHoweverLateTheCallerStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := oneRank()
		var looks atomic.Int32
		count := Listener{OnLook: func([]sample.Sample, *state.State) { looks.Add(1) }}
		for _, err := range Watch(t.Context(), everySecond(n), Options{Interval: time.Second, OneLook: true, Listeners: []Listener{count}}) {
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(5 * time.Second)
			break
		}
		if looks.Load() != 1 {
			t.Errorf("the listener got %d looks", looks.Load())
		}
	})
}

func TestSilenceIsToldOnceItIsOverdueAndEndsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := oneRank()
		began := time.Now()
		var got []string
		for update, err := range Watch(t.Context(), everySecond(n, 0, 2, 3, 4), Options{Interval: time.Second, FirstTimeout: 2 * time.Second}) {
			got = append(got, fmt.Sprint(time.Since(began), update.State != nil, update.Stale, err))
			if len(got) == 5 {
				break
			}
		}
		want := []string{"500ms false 0s <nil>", "1s true 0s <nil>", "3.5s false 2.5s <nil>", "4.5s false 3.5s <nil>", "5s true 0s <nil>"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAnErrorIsTheLastThingGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("no")
		n, _ := oneRank()
		silent := source.Source{Live: func(context.Context, source.Observe) error { return nil }}
		failing := source.Source{Live: func(context.Context, source.Observe) error { return failure }}
		for name, c := range map[string]struct {
			from    source.Source
			options Options
			want    error
			after   time.Duration
		}{
			"the source fails":      {failing, Options{}, failure, 0},
			"the first is refused":  {everySecond(n), Options{CheckFirst: func(*state.State) error { return failure }}, failure, 0},
			"the first never comes": {silent, Options{FirstTimeout: 14 * time.Second}, ErrNoAnswer, 14 * time.Second},
			"the context ends":      {silent, Options{}, context.DeadlineExceeded, time.Hour},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			began := time.Now()
			var last error
			for _, err := range Watch(ctx, c.from, c.options) {
				last = err
			}
			cancel()
			if !errors.Is(last, c.want) || time.Since(began) != c.after {
				t.Errorf("%s: %v after %v", name, last, time.Since(began))
			}
		}
	})
}

func TestLooksDoNotWaitForHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, rank := oneRank()
		n.Hold(rank, 0, 30000)
		earlier := n.Sample()
		n.Hold(rank, 0, 9000)
		restore := func(_ []sample.Sample, observe source.Observe) {
			time.Sleep(2500 * time.Millisecond)
			observe(earlier)
		}
		states := firstStates(t, 5, Watch(t.Context(), everySecond(n), Options{Interval: time.Second, Restore: restore}))
		for look, peakMiB := range []int64{9000, 9000, 9000, 30000, 30000} {
			if got := states[look].Jobs[0].Ranks[0].PeakBytes; got != opt.Of(peakMiB*sample.MiB) {
				t.Errorf("look %d: the peak is %v", look, got)
			}
		}
	})
}

func TestAPanicCostsOnlyItsPartAndOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := oneRank()
		soundCalls := 0
		states := firstStates(t, 3, Watch(t.Context(), everySecond(n), Options{
			Interval: time.Second,
			Restore: func([]sample.Sample, source.Observe) {
				time.Sleep(time.Millisecond)
				panic("in history")
			},
			Listeners: []Listener{
				{"Alerts", func([]sample.Sample, *state.State) { panic("in alerts") }},
				{"Recording", func([]sample.Sample, *state.State) { soundCalls++ }},
			},
		}))
		want := []string{"Alerts stopped: a bug in ddptop: in alerts.", "Earlier history was not restored: a bug in ddptop: in history."}
		if last := states[2]; !slices.Equal(last.Problems, want) || len(last.Jobs) != 1 || soundCalls != 3 {
			t.Errorf("problems %q, %d jobs, %d calls of the sound listener", last.Problems, len(last.Jobs), soundCalls)
		}
	})
}
