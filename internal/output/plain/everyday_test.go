package plain

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func watchFor(span time.Duration, n *sim.Node, tracker *ddp.Tracker, utilPercent int) {
	for end := n.Now.Add(span); n.Now.Before(end); n.Now = n.Now.Add(5 * time.Second) {
		look := n.Sample()
		for i := range look.GPUs {
			look.GPUs[i].UtilPercent = opt.Of(utilPercent)
		}
		tracker.Observe(look)
	}
}

func expectNoPhrase(t *testing.T, text, phrase string) {
	t.Helper()
	if strings.Contains(text, phrase) {
		t.Errorf("%q is in:\n%s", phrase, text)
	}
}

func TestARunIsSetBesideTheLastOnceItHasWarmedUp(t *testing.T) {
	n, tracker := sim.NewNode("node7", start, 2, sim.H100()), ddp.NewHistoryTracker()
	launch := func(mib int) sim.Job {
		job := n.Torchrun(sim.Launch{Ranks: 2})
		n.Hold(job.Ranks[0], 0, mib)
		n.Hold(job.Ranks[1], 1, mib)
		return job
	}
	first := launch(61440)
	n.Hold(first.Ranks[1], 0, 520)
	watchFor(time.Minute, n, tracker, 90)
	n.Kill(first.All()...)
	watchFor(time.Minute, n, tracker, 0)
	launch(46080)
	watchFor(time.Minute, n, tracker, 70)
	expectPhrases(t, Look(tracker.State()), "last run peaked at 60.0 GiB, with 520 MiB of strays", "46080 46080 0 70%")

	watchFor(state.WarmUp, n, tracker, 70)
	const saving = "peak 15.0 GiB lower than last run, no strays (were 520 MiB)"
	expectPhrases(t, Look(tracker.State()), saving)
	report := Report(tracker.State(), nil, true)
	expectPhrases(t, report, saving, "PEAK MiB STRAY MEAN UTIL", "61440 520 90%", "46080 0 70%")
	expectNoPhrase(t, report, "unknown")
}

func TestALookNamesIdleHolders(t *testing.T) {
	n, tracker := sim.NewNode("node7", start, 2, sim.H100()), ddp.NewTracker()
	n.Hold(n.Torchrun(sim.Launch{Ranks: 1}).Ranks[0], 0, 9000)
	n.Hold(n.Start(1, sim.Process{Command: "python3 explore.py"}), 1, 7000)
	watchFor(time.Minute, n, tracker, 0)
	expectNoPhrase(t, Look(tracker.State()), "idle for")
	watchFor(19*time.Minute, n, tracker, 0)
	expectPhrases(t, Look(tracker.State()), "9000 0 0% IDLE GPU", "7000 0%", "(explore.py): idle for 20 min")
}

func TestAReportGivesTheTimeOfADeathOnce(t *testing.T) {
	n, tracker := sim.NewNode("node7", start, 1, sim.H100()), ddp.NewHistoryTracker()
	job := n.Torchrun(sim.Launch{Ranks: 1})
	n.Hold(job.Ranks[0], 0, 9000)
	watchFor(time.Minute, n, tracker, 90)
	n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, job.All()...)
	watchFor(3*time.Minute, n, tracker, 0)
	expectPhrases(t, Look(tracker.State()), "DIED with an error")
	report := Report(tracker.State(), nil, true)
	expectPhrases(t, report, "crashed at 22:01")
	expectNoPhrase(t, report, "Seen")
}

func TestLine(t *testing.T) {
	const hostile = "#[fg=red]#(true)%H$(true)"
	n, tracker := sim.NewNode(hostile, start, 3, sim.H100()), ddp.NewTracker()
	job := n.Torchrun(sim.Launch{Ranks: 2, Script: hostile})
	n.Hold(job.Ranks[0], 0, 20480)
	n.Hold(job.Ranks[1], 1, 20480)
	var origin sample.Origin // a real host's
	expect := func(s *state.State, want string) {
		t.Helper()
		s.Origin = origin
		if got := Line(s); got != want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	watchFor(time.Minute, n, tracker, 60)
	expect(tracker.State(), "no findings | 1/3 GPUs free | util 60% | 40/239 GiB")
	n.Hold(job.Ranks[1], 0, 520)
	watchFor(time.Minute, n, tracker, 60)
	expect(tracker.State(), "! stray: job A rank 1 | 1/3 GPUs free | util 60% | 41/239 GiB")

	n.GPUs[2].UncorrectedECC = opt.Of(1)
	watchFor(time.Minute, n, tracker, 60)
	s := *tracker.State()
	expect(&s, "!! gpu_fault: GPU 2 (+1 more) | 0/3 GPUs free | util 60% | 41/239 GiB")
	s.Hosts = append(s.Hosts, state.Host{Err: hostile}, state.Host{GPUs: []state.GPU{{GPU: sample.GPU{Denied: true}}}})
	s.Problems = []string{"Alerts stopped."}
	expect(&s, "!! gpu_fault: GPU 2 (+1 more) | 1 host unread | 1 GPU unread | ddptop partly off")
	origin = sample.FromSimulation
	expect(&s, "simulated | !! gpu_fault: GPU 2 (+1 more) | 1 host unread | 1 GPU unread")
}
