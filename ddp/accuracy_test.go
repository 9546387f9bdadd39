package ddp_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// curve gives a rank's MiB at a second of its run.
type curve func(second int) int

type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 1))} }

func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

// warmUp climbs to base in a few steps within 8 minutes.
func (d dice) warmUp(base int) curve {
	steps, each := d.between(2, 4), d.between(30, 120)
	return func(t int) int { return base * (1 + min(t/each, steps)) / (1 + steps) }
}

// periodic is mib for a part of each period, and else 0.
func periodic(mib, period, lasts int) curve {
	return func(t int) int {
		if t > period && t%period < lasts {
			return mib
		}
		return 0
	}
}

func (d dice) blips() curve {
	return periodic(d.between(300, 2500), d.between(200, 900), d.between(3, 20))
}

// follow runs a job of two ranks, the second a few seconds behind the first.
func follow(t *testing.T, d dice, span time.Duration, parts ...curve) *state.State {
	t.Helper()
	s := newScene(t, 2)
	s.tracker = ddp.NewHistoryTracker()
	job, lag := s.Torchrun(sim.Launch{Ranks: 2}), d.between(0, 18)
	s.play(span, 10*time.Second, func(elapsed time.Duration) {
		for rank, pid := range job.Ranks {
			mib := 0
			for _, part := range parts {
				mib += part(max(int(elapsed.Seconds())-rank*lag, 0))
			}
			s.Hold(pid, rank, mib)
		}
	})
	return s.tracker.State()
}

func TestNoWarningStandsOnSoundShapes(t *testing.T) {
	for name, shape := range map[string]func(d dice, base int) curve{
		"warm-up and blips": func(d dice, _ int) curve { return d.blips() },
		"plateau": func(d dice, base int) curve {
			each, steps := d.between(200, 1500), d.between(2, 12)
			return func(t int) int { return base * 55 / 1000 * min(t/each, steps) / steps }
		},
		"evaluation that frees": func(d dice, base int) curve { return periodic(base/2, d.between(900, 7200), d.between(30, 600)) },
		"evaluation that keeps": func(d dice, base int) curve {
			first := d.between(900, 7200)
			return func(t int) int { return base / 2 * min(t/first, 1) }
		},
		"two changes of phase": func(d dice, base int) curve {
			each := d.between(700, 3000)
			return func(t int) int { return 2*min(t/each, 5) + base/4*min(t/(2*each), 2) }
		},
		"cache that fills and flushes": func(d dice, _ int) curve {
			mib, period := d.between(2000, 25000), d.between(300, 3600)
			return func(t int) int { return mib * (t % period) / period }
		},
		"offloading": func(d dice, base int) curve {
			period := d.between(120, 1800)
			return periodic(-base*3/4, period, period*d.between(20, 80)/100)
		},
	} {
		t.Run(name, func(t *testing.T) {
			const runs = 20
			withdrawn := 0
			for seed := range runs {
				d := newDice(seed)
				base, span := d.between(8000, 48000), time.Duration(d.between(3*60, 12*60))*time.Minute
				if seed == 0 {
					span = 72 * time.Hour
				}
				st := follow(t, d, span, d.warmUp(base), shape(d, base), d.blips())
				if found := warnings(st.EveryFinding()); len(found) > 0 {
					t.Errorf("seed %d: %s", seed, found[0].Summary)
				}
				if slices.ContainsFunc(st.Events, func(e state.Event) bool { return e.Severity > state.Info }) {
					withdrawn++
				}
			}
			t.Logf("%d of %d runs had a warning that was later withdrawn", withdrawn, runs)
			// A cache's first long climb cannot be told from a leak.
			if withdrawn > 0 && name != "cache that fills and flushes" {
				t.Error("no warning should have been raised at all")
			}
		})
	}
}

func TestCreepsAreFoundAndForecast(t *testing.T) {
	const runs, usableMiB = 120, 81559 - 480
	var errors []float64
	for seed := range runs {
		d := newDice(seed)
		base := d.between(8000, 60000)
		fullAfter := int(3600 * math.Pow(48, 0.2+0.8*d.Float64())) // 2 h to 2 days
		watched := fullAfter * d.between(35, 70) / 100
		leak := d.leak(seed%3, usableMiB-base, fullAfter)
		st := follow(t, d, time.Duration(watched)*time.Second, d.warmUp(base), leak, d.blips(), d.disturbance(seed%4, base))
		at := slices.IndexFunc(warnings(st.Findings), func(f state.Finding) bool { return f.Kind == "creep" && !f.FullAt.IsZero() })
		if at < 0 {
			t.Logf("seed %d is missed: %s", seed, describeFindings(st.Findings))
			continue
		}
		said := st.Findings[at].FullAt.Sub(start).Seconds()
		errors = append(errors, math.Abs(said-float64(fullAfter))/float64(fullAfter-watched))
	}
	if len(errors) < runs*95/100 {
		t.Fatalf("found %d of %d creeps", len(errors), runs)
	}
	slices.Sort(errors)
	median := errors[len(errors)/2]
	t.Logf("found %d of %d; forecast error: median %.1f%%, 90th percentile %.1f%%",
		len(errors), runs, 100*median, 100*errors[len(errors)*9/10])
	if median >= 0.1 {
		t.Errorf("the median forecast error is %.0f%% of the time remaining", 100*median)
	}
}

// disturbance is what a leak may hide behind: nothing, evaluations, a cache that is emptied now and then, or noise.
func (d dice) disturbance(manner, base int) curve {
	switch manner {
	case 1:
		return periodic(base/8, d.between(1800, 7200), d.between(60, 300))
	case 2:
		return periodic(-base/2, d.between(900, 7200), d.between(10, 200))
	case 3:
		return func(int) int { return d.between(-300, 300) }
	}
	return func(int) int { return 0 }
}

// leak takes roomMiB in fullAfter seconds: smoothly, in even steps, or in steps of uneven size and spacing.
func (d dice) leak(manner, roomMiB, fullAfter int) curve {
	line := func(t int) int { return roomMiB * t / fullAfter }
	each := fullAfter / d.between(25, 200)
	switch manner {
	case 0:
		return line
	case 1:
		return func(t int) int { return line(t - t%each) }
	}
	steps := []int{0}
	for steps[len(steps)-1] < fullAfter {
		steps = append(steps, steps[len(steps)-1]+d.between(each/4, each*7/4))
	}
	return func(t int) int {
		next, _ := slices.BinarySearch(steps, t+1)
		return line(steps[next-1])
	}
}

func TestCourseOfACreep(t *testing.T) {
	severity := func(s *scene) string {
		for _, f := range s.tracker.State().Findings {
			if f.Kind == "creep" && f.FullAt.IsZero() {
				return f.Severity.String() + " with no forecast"
			} else if f.Kind == "creep" {
				return f.Severity.String()
			}
		}
		return "none"
	}
	type stage struct {
		minutes, mibPerMinute int
		want                  string
	}
	const quiet = "info with no forecast"
	for name, stages := range map[string][]stage{
		"to the ceiling": {{18, 200, "none"}, {12, 200, "info"}, {60, 200, "warning"}, {180, 200, "critical"}, {60, 200, quiet}},
		"levels off":     {{90, 200, "warning"}, {15, 0, quiet}, {70, 0, "none"}, {10, 200, "warning"}},
		"falls back":     {{90, 200, "warning"}, {3, -5000, quiet}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			job, mib := s.torchrun(1, 20000), 20000
			for _, stage := range stages {
				s.play(time.Duration(stage.minutes)*time.Minute, 6*time.Second, func(time.Duration) {
					mib = min(mib+stage.mibPerMinute/10, 81000)
					s.place(mib, job.Ranks...)
				})
				equal(t, "creep after "+s.Now.Sub(start).String(), severity(s), stage.want)
			}
		})
	}
}

// newLog returns a scene that is seen as a per-GPU log would show it.
func newLog(t *testing.T, gpus, totalMiB int) *scene {
	t.Helper()
	s := newSceneOf(t, gpus, sim.Card{TotalMiB: totalMiB, CapWatts: 350})
	s.origin, s.tracker = sample.FromGPULog, ddp.NewHistoryTracker()
	return s
}

func (s *scene) playLog(span time.Duration, mib func(gpu, second int) int) *state.State {
	s.play(span, 5*time.Second, func(elapsed time.Duration) {
		for gpu := range s.GPUs {
			s.UnlistedMiB[gpu] = mib(gpu, int(elapsed.Seconds()))
		}
	})
	return s.tracker.State()
}

func TestPerGPULogs(t *testing.T) {
	flat := func(int, int) int { return 9178 }
	warned := func(st *state.State) string { return describeFindings(warnings(st.EveryFinding())) }
	t.Run("plateau", func(t *testing.T) {
		st := newLog(t, 2, 24576).playLog(4*time.Hour, func(gpu, t int) int { return min(6145-180*gpu, 150*t) + 169*min(t/300, 2) })
		equal(t, "jobs", describeJobs(st), "unknown 0?@0 1?@1")
		equal(t, "warnings", warned(st), "")
	})
	t.Run("cache", func(t *testing.T) {
		st := newLog(t, 2, 24576).playLog(265*time.Minute, func(_, t int) int { return 15000 + 9000*(t%2400)/2400 })
		equal(t, "warnings", warned(st), "")
	})
	t.Run("staircase", func(t *testing.T) {
		st := newLog(t, 4, 24576).playLog(6*time.Hour, func(_, t int) int { return 12000 + 40*(t/180) })
		contains(t, warned(st), "creep! ranks 0-3")
		truth := start.Add((24576 - 12000) / 40 * 3 * time.Minute)
		equal(t, "forecast within 20 min", st.Findings[0].FullAt.Sub(truth).Abs() < 20*time.Minute, true)
	})
	t.Run("creep with no total and no utilisation", func(t *testing.T) {
		s := newLog(t, 1, 24576)
		s.GPUs[0] = sample.GPU{}
		equal(t, "warnings under a tenth", warned(s.playLog(time.Hour, func(_, t int) int { return 12000 + t/4 })), "")
		st := s.playLog(time.Hour, func(_, t int) int { return 12900 + t/4 })
		contains(t, warned(st), "creep! rank 0")
		equal(t, "forecast", st.Findings[0].FullAt, time.Time{})
	})
	t.Run("one jump", func(t *testing.T) {
		st := newLog(t, 3, 40960).playLog(2*time.Hour, func(gpu, t int) int { return 17600 + gpu/2*min(t/3000, 1)*14800 })
		equal(t, "warnings", warned(st), "jump! rank 2 GPU 2 14800; skew! rank 2 GPU 2 14800")
	})
	t.Run("stall", func(t *testing.T) {
		s := newLog(t, 4, 24576)
		s.playLog(30*time.Minute, flat)
		s.hang(1)
		equal(t, "warnings after a pause", warned(s.playLog(30*time.Second, flat)), "")
		equal(t, "warnings", warned(s.playLog(30*time.Minute, flat)), "stall! rank 1 GPU 1")
	})
	t.Run("a run ends when its memory is released", func(t *testing.T) {
		s := newLog(t, 2, 24576)
		s.playLog(20*time.Minute, flat)
		s.playLog(time.Minute, func(int, int) int { return 4 })
		st := s.playLog(20*time.Minute, flat)
		equal(t, "runs", len(st.Jobs), 2)
		equal(t, "the first one's phase", st.Jobs[0].Phase, state.Ended)
		s.neverRaised()
	})
	t.Run("a GPU that gets busy much later is another run", func(t *testing.T) {
		st := newLog(t, 2, 24576).playLog(time.Hour, func(gpu, t int) int { return 9000*(1-gpu) + 20000*gpu*min(t/1800, 1) })
		equal(t, "jobs", describeJobs(st), "unknown 0?@0; unknown 0?@1")
	})
}
