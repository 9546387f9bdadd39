package monitor

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// afterADeath returns a node whose job has died, and options that recall it. They play only its last two looks.
func afterADeath() (*sim.Node, Options) {
	n := sim.NewNode("node7", time.Now(), 1, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 1, Script: "night.py"})
	tracker := ddp.NewTracker()
	var recorded []sample.Sample
	record := func() {
		recorded = append(recorded, n.Sample())
		tracker.Observe(recorded[len(recorded)-1])
		n.Now = n.Now.Add(time.Second)
	}
	for _, mib := range []int{70000, 30000} {
		n.Hold(job.Ranks[0], 0, mib)
		record()
	}
	n.Crash(sample.Exit{LogRead: true, Log: []string{"torch.OutOfMemoryError: CUDA out of memory."}}, job.All()...)
	record()
	known := prior.Of(tracker.State(), 15*time.Second)
	known.Runs = tracker.State().Runs
	return n, Options{
		Recall: func(sample.Host) *prior.Knowledge { return known },
		RestoreEnd: func(_ sample.Host, _ *state.Run, observe source.Observe) {
			observe(recorded[1])
			observe(recorded[2])
		},
	}
}

func describeDeaths(s *state.State) string {
	text := ""
	for _, j := range s.Jobs {
		text += fmt.Sprint(j.Label, " ", j.PeakBytes().Or(0)/sample.MiB, ", ")
	}
	for _, f := range s.Findings {
		text += fmt.Sprint(f.Kind, " of ", f.Summary[:len("Job A")], ", ")
	}
	return text + fmt.Sprint(len(s.Events), " events")
}

func TestADeathIsShownForADayAndToNoListener(t *testing.T) {
	for after, want := range map[time.Duration]string{
		time.Second:    "A 70000, job_died of Job A, 2 events",
		23 * time.Hour: "Z 70000, job_died of Job Z, 2 events",
		25 * time.Hour: "0 events",
	} {
		synctest.Test(t, func(t *testing.T) {
			n, options := afterADeath()
			n.Now = n.Now.Add(after)
			heard := ""
			options.Listeners = []Listener{{"Alerts", func(_ []sample.Sample, s *state.State) { heard = describeDeaths(s) }}}
			got := describeDeaths(newPipeline(options).observe([]sample.Sample{n.Sample()}))
			if got != want || heard != "0 events" {
				t.Errorf("after %v the view has %q and a listener %q, want %q", after, got, heard, want)
			}
		})
	}
}

func TestADeathGivesUpItsLetterToANewJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, options := afterADeath()
		p := newPipeline(options)
		p.observe([]sample.Sample{n.Sample()})
		n.Now = n.Now.Add(time.Minute)
		n.Hold(n.Torchrun(sim.Launch{Ranks: 1}).Ranks[0], 0, 500)
		const want = "Z 70000, A 500, job_died of Job Z, 3 events"
		if got := describeDeaths(p.observe([]sample.Sample{n.Sample()})); got != want {
			t.Errorf("the view has %q, want %q", got, want)
		}
	})
}
