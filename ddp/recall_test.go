package ddp_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const freshFor = 15 * time.Second

// handOver puts a new tracker in the scene, which knows what the last one did. It returns that one's State.
func (s *scene) handOver() *state.State {
	recorded := s.tracker.State()
	s.tracker = ddp.NewTracker()
	s.tracker.Recall(prior.Of(recorded, freshFor))
	return recorded
}

func lettersAndPeaks(st *state.State) string {
	var all []string
	for _, j := range st.Jobs {
		all = append(all, fmt.Sprint(j.Label, " ", j.Ranks[0].PeakBytes.Or(0)/sample.MiB))
	}
	return fmt.Sprint(all)
}

func TestLettersAndPeaksHoldWhileTheJobLives(t *testing.T) {
	s := newScene(t, 2)
	first := s.torchrun(2, 9000)
	s.look()
	s.Kill(first.All()...)
	second := s.torchrun(2, 70000)
	s.look()
	s.place(41000, second.Ranks...)
	recorded := s.pass(time.Minute)
	s.handOver()
	s.Now = s.Now.Add(72 * time.Hour)
	s.torchrun(1, 500)
	equal(t, "days later", lettersAndPeaks(s.look()), "[B 70000 C 500]")

	s.Kill(second.All()...)
	s.tracker = ddp.NewTracker()
	s.tracker.Recall(prior.Of(recorded, freshFor))
	equal(t, "once all that it knew have ended", lettersAndPeaks(s.look()), "[A 500]")
}

func TestAJobIsNotTakenForAnEarlierOneOfItsShell(t *testing.T) {
	s := newScene(t, 2)
	script := s.shell(s.Shell)
	begin := func(mib int) []int {
		return s.place(mib, s.pair(script, func(i int) sim.Process {
			return sim.Process{Command: "python train.py", Vars: vars("RANK=%d LOCAL_RANK=%d WORLD_SIZE=2", i, i)}
		})...)
	}
	first := begin(70000)
	early := s.look()
	s.Kill(first[0])
	s.Kill(first[1])
	s.pass(time.Minute)
	begin(9000)
	s.look()
	recorded := s.handOver()
	equal(t, "the id", s.look().Jobs[0].ID, recorded.Jobs[1].ID)

	s.tracker = ddp.NewTracker()
	s.tracker.Recall(prior.Of(early, freshFor))
	equal(t, "to a recorder that saw only the first", lettersAndPeaks(s.look()), "[A 9000]")
}

func stalledScene(t *testing.T) (*scene, sim.Job) {
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	s.pass(11 * time.Minute)
	s.Work(0, 0, 70)
	s.Work(1, 0, 70)
	s.expect(11*time.Minute, "stall! ranks 0-1 GPUs 0-1")
	return s, job
}

func TestARecordersStallLastsNoLongerThanItsEvidence(t *testing.T) {
	for name, end := range map[string]func(*scene, sim.Job){
		"the recorder has gone, and memory moves": func(s *scene, job sim.Job) {
			s.pass(freshFor)
			s.place(9500, job.Ranks...)
		},
		"memory moves": func(s *scene, job sim.Job) { s.place(9500, job.Ranks...) },
		"a GPU computes, if only once": func(s *scene, _ sim.Job) {
			s.Work(0, 97, 600)
			s.expect(time.Second, "")
			s.Work(0, 0, 70)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, job := stalledScene(t)
			want := s.handOver().Findings[0]
			got := s.expect(time.Second, "stall! ranks 0-1 GPUs 0-1").Findings[0]
			equal(t, "the finding", fmt.Sprint(got.Key, got.Summary, got.FirstSeen), fmt.Sprint(want.Key, want.Summary, want.FirstSeen))
			end(s, job)
			s.expect(time.Second, "")
		})
	}
}

func TestTwoTrackersTellOfOneStall(t *testing.T) {
	s, _ := stalledScene(t)
	later := ddp.NewTracker()
	for range 6 * 60 {
		later.Recall(prior.Of(s.tracker.State(), freshFor))
		later.Observe(s.Sample())
		s.look()
		equal(t, "the later one's", describeFindings(later.State().Findings), "stall! ranks 0-1 GPUs 0-1")
	}
	contains(t, later.State().Findings[0].Summary, "stalled for 1")
	firstSeen := s.tracker.State().Findings[0].FirstSeen
	s.tracker = later
	own := s.expect(time.Minute, "stall! ranks 0-1 GPUs 0-1").Findings[0]
	equal(t, "first seen, once the recorder has gone", own.FirstSeen, firstSeen)
}

func TestATrackerDoesNotBelieveItself(t *testing.T) {
	s := newScene(t, 2)
	s.torchrun(2, 9000)
	s.Work(0, 0, 70)
	s.Work(1, 0, 70)
	s.play(4*time.Minute+30*time.Second, time.Second, func(time.Duration) { s.tracker.Recall(prior.Of(s.tracker.State(), freshFor)) })
	contains(t, s.look().Findings[0].Summary, "stalled for 4 min")
}

func TestARecordersForecastHoldsUntilItsRankLetsGo(t *testing.T) {
	s := newScene(t, 1)
	job := s.torchrun(1, 9000)
	s.play(time.Hour, time.Second, func(elapsed time.Duration) { s.place(9000+10*int(elapsed.Seconds()), job.Ranks...) })
	want := s.handOver().Findings[0]
	got := s.look().Findings
	if len(got) != 1 || want.FullAt.IsZero() || !got[0].FullAt.Equal(want.FullAt) {
		t.Fatalf("the findings are %v, want %v", got, want)
	}
	s.place(9000, job.Ranks...)
	s.expect(time.Second, "")
}

func TestOneLookJudgesAStrayItself(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	s.Hold(job.Ranks[1], 0, 500)
	s.pass(time.Minute)
	s.handOver()
	s.Hold(job.Ranks[1], 0, 600)
	equal(t, "first seen", s.expect(time.Second, "stray! rank 1 GPU 0 600").Findings[0].FirstSeen, start)
	s.handOver()
	s.Hold(job.Ranks[1], 0, 0)
	s.expect(time.Second, "")
}

func TestAnXidThatOnlyTheRecorderHeardStands(t *testing.T) {
	s := newScene(t, 1)
	heard := s.Sample()
	heard.GPUs[0].Xids = []int{79}
	s.tracker.Observe(heard)
	s.Now = s.Now.Add(time.Second)
	s.handOver()
	s.expect(time.Second, "gpu_fault!! GPU 0")
}

func TestOneLookHasTheRecordersLines(t *testing.T) {
	const fast = 200 * time.Millisecond
	s := newScene(t, 2)
	job := s.torchrun(2, 9000)
	importing := stackAt("/w/align/__init__.py:4", "<frozen importlib._bootstrap>:935", "train.py:9")
	moments := []moment{{0, atAugment}, {10 * time.Second, importing}, {10700 * time.Millisecond, atAugment}}
	watchRank1(s, job, fast, fast, moments, 10350*time.Millisecond, func() { s.Hold(job.Ranks[1], 0, 520) })
	recorded := s.handOver()
	want := recorded.Findings[0]
	contains(t, want.Summary, "align/__init__.py:4")
	equal(t, "the rank's site", s.look().Jobs[0].Ranks[1].MostlyAt().Or(state.Site{}).Frame, atAugment.Frames[0])

	s.Now = s.Now.Add(time.Hour)
	equal(t, "its site, once the recorder has gone", s.look().Jobs[0].Ranks[1].MostlyAt().Known(), false)
	s.tracker = ddp.NewTracker()
	s.tracker.Recall(prior.Of(recorded, freshFor))
	got := s.look().Findings[0]
	equal(t, "the stray", fmt.Sprint(got.Summary, got.Advice, got.Where[0].Site), fmt.Sprint(want.Summary, want.Advice, want.Where[0].Site))
}
