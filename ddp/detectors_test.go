package ddp_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/ddp/internal/detect"
	"github.com/ddptop/ddptop/internal/model/state"
)

// troubledNode plays a job that leaks, jumps, strays, stalls and dies, with random changes around it.
func troubledNode(t *testing.T, seed int, kinds []detect.Kind) *state.State {
	s, d := newScene(t, 8), newDice(seed)
	s.tracker = ddp.NewTrackerOf(kinds)
	job := s.torchrun(4, 20000)
	s.play(70*time.Minute, 10*time.Second, func(elapsed time.Duration) {
		s.Hold(job.Ranks[1], 1, 20000+800*min(int(elapsed.Minutes()), 55))
		switch elapsed {
		case 15 * time.Minute:
			s.Hold(job.Ranks[2], 2, 40000)
			s.Hold(job.Ranks[3], 0, 520)
		case 55 * time.Minute:
			for gpu := range 4 {
				s.Work(gpu, 0, 70)
			}
		}
	})
	s.Crash(logged(oomLog), job.All()...)
	s.play(10*time.Minute, 10*time.Second, func(time.Duration) { d.disturb(s.Node) })
	return s.tracker.State()
}

func TestDetectorsGiveTheSameInAnyOrder(t *testing.T) {
	for seed := range 8 {
		want := troubledNode(t, seed, detect.Kinds())
		shuffled := detect.Kinds()
		newDice(seed).Shuffle(len(shuffled), reflect.Swapper(shuffled))
		got := troubledNode(t, seed, shuffled)
		equal(t, "findings", fmt.Sprint(got.Findings, got.Cleared), fmt.Sprint(want.Findings, want.Cleared))
		if !reflect.DeepEqual(got.Events, want.Events) {
			t.Errorf("events = %v, want %v", got.Events, want.Events)
		}
		for _, kind := range []string{"job_died", "creep", "jump", "skew", "stray", "stall"} {
			contains(t, describeFindings(want.EveryFinding()), kind)
		}
	}
}

// unchanging fails the test if a detector changes what it is given.
type unchanging[T any] struct {
	detect.Detector[T]
	t *testing.T
}

func (u unchanging[T]) Detect(subject *T, look *detect.Look) []state.Finding {
	const every = 5 * time.Minute // printing is slow
	if look.Watched%every != 0 {
		return u.Detector.Detect(subject, look)
	}
	before := fmt.Sprint(*subject, look.Moment, look.Standing)
	found := u.Detector.Detect(subject, look)
	if fmt.Sprint(*subject, look.Moment, look.Standing) != before {
		u.t.Errorf("%T changed what it was given", u.Detector)
	}
	return found
}

func TestDetectorsOnlyRead(t *testing.T) {
	kinds := detect.Kinds()
	for i, kind := range detect.Kinds() {
		if kind.OnJob != nil {
			kinds[i].OnJob = func() detect.Detector[state.Job] { return unchanging[state.Job]{kind.OnJob(), t} }
		} else {
			kinds[i].OnGPU = func() detect.Detector[state.GPU] { return unchanging[state.GPU]{kind.OnGPU(), t} }
		}
	}
	troubledNode(t, 1, kinds)
}

type broken struct{}

func (broken) Detect(j *state.Job, _ *detect.Look) []state.Finding {
	return []state.Finding{{Summary: j.Ranks[99].Host}}
}

func TestAPanicInADetectorCostsOnlyItsKind(t *testing.T) {
	s := newScene(t, 2)
	s.tracker = ddp.NewTrackerOf(append(detect.Kinds(), detect.Kind{Name: "broken", OnJob: func() detect.Detector[state.Job] { return broken{} }}))
	s.Hold(s.torchrun(2, 20000).Ranks[1], 0, 520)
	st := s.expect(3*time.Second, "stray! rank 1 GPU 0 520")
	equal(t, "problems", len(st.Problems), 1)
	contains(t, st.Problems[0], "Findings of the kind broken are off, after a bug in ddptop: runtime error: index out of range")
}

func TestFailuresSayNothingOfARanksSize(t *testing.T) {
	var failures []state.Kind
	for _, kind := range detect.Kinds() {
		if kind.Traits.OfFailure {
			failures = append(failures, kind.Name)
		}
	}
	equal(t, "kinds", fmt.Sprint(failures), "[gpu_fault orphan missing_rank]")
}
