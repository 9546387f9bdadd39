package monitor

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestAStalledDigestHoldsUpOneLookBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := oneRank()
		mount := make(chan struct{})
		defer close(mount)
		stalled := func(sample.Host) *prior.Knowledge {
			<-mount
			return &prior.Knowledge{}
		}
		var delays []time.Duration
		delay := func(_ []sample.Sample, s *state.State) { delays = append(delays, time.Since(s.Time)) }
		firstStates(t, 3, Watch(t.Context(), everySecond(n), Options{Interval: time.Second, Recall: stalled, Listeners: []Listener{{"Timing", delay}}}))
		if got := fmt.Sprint(delays); got != "[500ms 0s 0s]" {
			t.Errorf("the looks were held up by %s", got)
		}
	})
}

func TestLettersDoNotChangeWhenHistoryTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := sim.NewNode("node7", time.Now().Add(-time.Minute), 2, sim.H100())
		begin := func(gpu int) sim.Job {
			job := n.Torchrun(sim.Launch{Ranks: 1})
			n.Hold(job.Ranks[0], gpu, 9000)
			n.Now = n.Now.Add(time.Second)
			return job
		}
		ended := begin(0)
		begin(1)
		earlier := n.Sample()
		n.Kill(ended.All()...)
		restore := func(_ []sample.Sample, observe source.Observe) {
			time.Sleep(2500 * time.Millisecond)
			observe(earlier)
		}
		looks := 0
		beginAnother := func([]sample.Sample, *state.State) {
			looks++
			if looks == 1 {
				begin(0)
			}
		}
		options := Options{Interval: time.Second, Restore: restore, Listeners: []Listener{{"Launching", beginAnother}}}
		var letters []string
		for _, s := range firstStates(t, 8, Watch(t.Context(), everySecond(n), options)) {
			letters = append(letters, fmt.Sprint(list.Map(s.Jobs, func(j state.Job) string { return j.Label })))
		}
		// Jobs are in the order of their starts, and the one that had ended comes with history.
		if got := fmt.Sprint(letters); got != "[[A] [A B] [A B] [A B] [A B] [A B] [C A B] [C A B]]" {
			t.Errorf("the letters were %s", got)
		}
	})
}
