package ddp_test

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func (s *scene) rankOf(pid int) *state.Rank {
	s.t.Helper()
	for _, j := range s.tracker.State().Jobs {
		for i := range j.Ranks {
			if j.Ranks[i].PID == opt.Of(pid) {
				return &j.Ranks[i]
			}
		}
	}
	s.t.Fatalf("pid %d is no rank", pid)
	return nil
}

// idleFor is -1 for a process that is not known to idle.
func (s *scene) idleFor(pid int) time.Duration {
	since := s.rankOf(pid).IdleSince
	if since.IsZero() {
		return -1
	}
	return s.Now.Sub(since)
}

func TestUtilizationIsTheLastMinutesMean(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	pid := job.Ranks[1]
	s.Work(1, 40, 300)
	s.look()
	equal(t, "one look", s.rankOf(pid).UtilPercent, opt.Of(40))
	s.pass(89 * time.Second)
	s.Work(1, 100, 600)
	s.pass(30 * time.Second)
	equal(t, "the minute's", s.rankOf(pid).UtilPercent, opt.Of(70))
	equal(t, "the whole run's", s.rankOf(pid).MeanUtilPercent, opt.Of(55))
	equal(t, "its peer's", s.rankOf(job.Ranks[0]).UtilPercent, opt.Of(97))

	s.GPUs[1].UtilPercent = opt.Value[int]{}
	s.pass(30 * time.Second)
	equal(t, "while unread", s.rankOf(pid).UtilPercent.Known(), false)
	s.Work(1, 100, 600)
	s.look()
	equal(t, "unread looks are no zeros", s.rankOf(pid).UtilPercent, opt.Of(100))

	s.Kill(job.All()...)
	s.pass(time.Minute)
	equal(t, "once ended", s.rankOf(pid).UtilPercent.Known(), false)
	equal(t, "its last minute's", s.rankOf(pid).LastUtilPercent, opt.Of(100))
}

func TestMeanUtilizationWeighsTimeAndLeavesOutGaps(t *testing.T) {
	s := newScene(t, 2)
	pid := s.torchrun(2, 9000).Ranks[0]
	s.Work(0, 100, 600)
	s.play(10*time.Minute, 5*time.Second, func(time.Duration) {})
	s.Work(0, 20, 200)
	s.pass(10 * time.Minute)
	equal(t, "over uneven looks", s.rankOf(pid).MeanUtilPercent, opt.Of(60))
	s.Now = s.Now.Add(time.Hour)
	s.Work(0, 90, 600)
	s.look()
	equal(t, "the minute after a gap", s.rankOf(pid).UtilPercent, opt.Of(90))
	equal(t, "the run after a gap", s.rankOf(pid).MeanUtilPercent, opt.Of(60))
}

func TestALoneProcessHasItsShareOfACard(t *testing.T) {
	unknown := opt.Value[int]{}
	for _, c := range []struct {
		name      string
		card      int
		sm        opt.Value[int]
		neighbour sample.Kinds
		instance  opt.Value[int]
		want      opt.Value[int]
		idles     bool
	}{
		{name: "alone", card: 80, sm: opt.Of(70), want: opt.Of(80)},
		{name: "alone and idle", want: opt.Of(0), idles: true},
		{name: "one of two", card: 80, sm: opt.Of(30), neighbour: sample.Compute, want: opt.Of(30)},
		{name: "idle beside a busy one", card: 80, sm: opt.Of(0), neighbour: sample.Compute, want: opt.Of(0), idles: true},
		{name: "no estimate", card: 80, neighbour: sample.Compute, want: unknown},
		{name: "no estimate on an idle card", neighbour: sample.Compute, want: opt.Of(0), idles: true},
		{name: "no estimate on a nearly idle card", card: 3, neighbour: sample.Compute, want: unknown, idles: true},
		{name: "idle beside a desktop", card: 20, sm: opt.Of(0), neighbour: sample.Graphics, want: opt.Of(0), idles: true},
		{name: "no estimate beside a desktop", card: 90, neighbour: sample.Graphics, want: opt.Of(90)},
		{name: "in a MIG instance", instance: opt.Of(1), want: unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, 1)
			s.Work(0, c.card, 300)
			pid := s.run(s.Shell, "python eval.py")
			row := s.Hold(pid, 0, 9000)
			row.SMPercent = c.sm
			row.Instance = c.instance
			if c.neighbour != 0 {
				s.Hold(s.run(s.shell(s.Shell), "other"), 0, 2000).Kinds = c.neighbour
			}
			s.pass(10 * time.Second)
			equal(t, "utilisation", s.rankOf(pid).UtilPercent, c.want)
			equal(t, "idles", s.idleFor(pid) > 0, c.idles)
		})
	}
}

func TestIdlenessCountsOnlyWhatWasSeen(t *testing.T) {
	s := newScene(t, 2)
	pid := s.run(s.Shell, "python eval.py")
	s.Hold(pid, 0, 9000)
	s.Hold(pid, 1, 4000)
	s.Work(0, 0, 70)
	s.pass(time.Minute)
	equal(t, "while its second GPU works", s.idleFor(pid), -1)
	s.Work(1, 2, 70)
	s.pass(10 * time.Minute)
	equal(t, "on both", s.idleFor(pid), 10*time.Minute)
	s.Work(1, 60, 300)
	s.look()
	s.Work(1, 0, 70)
	s.pass(time.Minute)
	equal(t, "after a burst", s.idleFor(pid), time.Minute)
	s.Now = s.Now.Add(time.Hour)
	s.pass(time.Minute)
	equal(t, "after a gap", s.idleFor(pid), time.Minute)
	s.GPUs[0].UtilPercent = opt.Value[int]{}
	s.look()
	equal(t, "while unread", s.idleFor(pid), -1)
}
