package ddp_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

// scene is one simulated node under a tracker.
type scene struct {
	*sim.Node
	t       testing.TB
	tracker *ddp.Tracker
	origin  sample.Origin
}

func newScene(t testing.TB, gpus int) *scene { return newSceneOf(t, gpus, sim.H100()) }

func newSceneOf(t testing.TB, gpus int, card sim.Card) *scene {
	s := &scene{Node: sim.NewNode("node7", start, gpus, card), t: t, tracker: ddp.NewTracker(), origin: sample.FromSimulation}
	for gpu := range gpus {
		s.Work(gpu, 97, card.CapWatts*9/10)
	}
	return s
}

// vars reads "A=1 B=2".
func vars(format string, args ...any) sample.Vars {
	v := sample.Vars{}
	for pair := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		name, value, _ := strings.Cut(pair, "=")
		v[name] = value
	}
	return v
}

func (s *scene) run(parent int, command string) int {
	return s.Start(parent, sim.Process{Command: command})
}

func (s *scene) shell(parent int) int {
	return s.Start(parent, sim.Process{Command: "bash run.sh", Name: "bash"})
}

// pair starts two processes under parent.
func (s *scene) pair(parent int, spec func(i int) sim.Process) []int {
	pids := make([]int, 2)
	for i := range pids {
		pids[i] = s.Start(parent, spec(i))
	}
	return pids
}

// place puts each pid on the GPU of its position.
func (s *scene) place(mib int, pids ...int) []int {
	for gpu, pid := range pids {
		s.Hold(pid, gpu, mib)
	}
	return pids
}

// torchrun starts a job with one rank on each of the first GPUs.
func (s *scene) torchrun(ranks, mib int) sim.Job {
	job := s.Torchrun(sim.Launch{Ranks: ranks})
	s.place(mib, job.Ranks...)
	return job
}

func (s *scene) observe() {
	taken := s.Sample()
	taken.Origin = s.origin
	if s.origin == sample.FromGPULog {
		for i := range taken.GPUs {
			g := &taken.GPUs[i]
			g.Rows, g.FreeBytes, g.UsedBytes = nil, opt.Value[int64]{}, opt.Of(int64(s.UnlistedMiB[i])*sample.MiB)
		}
	}
	if s.origin != sample.FromSimulation {
		taken.Processes, taken.Exits = nil, nil
	}
	s.tracker.Observe(taken)
}

// look takes a Sample and lets a second pass.
func (s *scene) look() *state.State { return s.pass(time.Second) }

// pass takes a Sample each second.
func (s *scene) pass(span time.Duration) *state.State {
	s.play(span, time.Second, func(time.Duration) {})
	return s.tracker.State()
}

// play calls change before each Sample, with the time since the play began.
func (s *scene) play(span, every time.Duration, change func(elapsed time.Duration)) {
	for elapsed := time.Duration(0); elapsed < span; elapsed += every {
		change(elapsed)
		s.observe()
		s.Now = s.Now.Add(every)
	}
}

// describeJobs gives "torchrun 0@0 1?@1,2; ..." for the living jobs: each rank with its own GPUs, and a mark if it is a guess.
func describeJobs(st *state.State) string {
	var jobs []string
	for _, j := range st.Jobs {
		if j.Lone || j.End != nil {
			continue
		}
		text := j.Launcher
		for _, r := range j.Ranks {
			text += " " + humanize.RankNumber(&r) + "@" + humanize.GPUList(r.GPUs)
			if r.Gone {
				text += "(gone)"
			}
		}
		jobs = append(jobs, text)
	}
	return strings.Join(jobs, "; ")
}

// describeFindings gives "stray! ranks 1-2 GPU 0 1040; ...": kind, severity mark, where, and MiB.
func describeFindings(findings []state.Finding) string {
	var all []string
	for _, f := range findings {
		text := string(f.Kind) + strings.ReplaceAll(f.Severity.Mark(), "i", "")
		var ranks, gpus []int
		for _, place := range f.Where {
			if rank, known := place.Rank.Get(); known {
				ranks = append(ranks, rank)
			}
			if gpu, known := place.GPU.Get(); known {
				gpus = append(gpus, gpu)
			}
		}
		if ranks != nil {
			text += " " + humanize.Numbered("rank", ranks)
		}
		if gpus != nil {
			text += " " + humanize.Numbered("GPU", gpus)
		}
		if bytes, known := f.Bytes().Get(); known {
			text += " " + strconv.FormatInt(bytes/sample.MiB, 10)
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func warnings(findings []state.Finding) []state.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f state.Finding) bool { return f.Severity == state.Info })
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q lacks %q", text, want)
	}
}

// expect lets time pass, then checks the findings that stand.
func (s *scene) expect(after time.Duration, want string) *state.State {
	s.t.Helper()
	st := s.pass(after)
	if got := describeFindings(st.Findings); got != want {
		s.t.Fatalf("at %v the findings are %q, want %q", s.Now.Sub(start), got, want)
	}
	return st
}

// neverRaised checks that no finding stands or stood.
func (s *scene) neverRaised() {
	s.t.Helper()
	equal(s.t, "findings", describeFindings(s.tracker.State().EveryFinding()), "")
}

// groupingCase builds a node and returns the pids of its jobs' ranks, in the order of jobs and ranks.
type groupingCase struct {
	name     string
	build    func(s *scene) []int
	jobs     string
	findings string
	limit    string // a fragment of the host's limits, which are otherwise empty
}

func runGroupingCases(t *testing.T, cases []groupingCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, 4)
			want := c.build(s)
			st := s.look()
			equal(t, "jobs", describeJobs(st), c.jobs)
			equal(t, "findings", describeFindings(st.Findings), c.findings)
			var pids []int
			for _, j := range st.Jobs {
				for _, r := range j.Ranks {
					if !j.Lone && !r.Gone {
						pids = append(pids, r.PID.Or(0))
					}
				}
			}
			equal(t, "pids", fmt.Sprint(pids), fmt.Sprint(want))
			limits := strings.Join(st.Hosts[0].Limits, " ")
			contains(t, limits, c.limit)
			if c.limit == "" {
				equal(t, "limits", limits, "")
			}
			// A process that comes and goes makes the tracker group the node again.
			bystander := s.run(s.Shell, "ls")
			s.look()
			s.Kill(bystander)
			equal(t, "jobs on a later look", describeJobs(s.look()), c.jobs)
		})
	}
}
