package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func stackIn(file string, line int) *sample.Stack {
	return &sample.Stack{Frames: []sample.Frame{{File: file, Line: line, Function: "f"}, {File: "train.py", Line: 88, Function: "main"}}}
}

var (
	inModel  = []*sample.Stack{stackIn("model.py", 41), stackIn("model.py", 47), stackIn("model.py", 60)}
	inLoader = stackIn("/opt/lib/python3.12/site-packages/torch/utils/data/dataloader.py", 1400)
	inFault  = stackIn("fault.py", 57)
)

// stackFault changes one rank's GPU for one second, and returns its stack, or nil for a sound one.
type stackFault struct {
	kind    state.Kind
	seconds int
	site    string
	apply   func(n *sim.Node, rank, pid, second int, noise *rand.Rand) *sample.Stack
}

func stackFaults() []stackFault {
	holding := func(gpu, mib int) func(*sim.Node, int, int, int, *rand.Rand) *sample.Stack {
		return func(n *sim.Node, rank, pid, second int, _ *rand.Rand) *sample.Stack {
			if rank == 1 && second > 1 {
				n.Hold(pid, gpu, mib)
			}
			if rank == 1 && second < 5 {
				return inFault
			}
			return nil
		}
	}
	slow := func(stack *sample.Stack, from int) func(*sim.Node, int, int, int, *rand.Rand) *sample.Stack {
		return func(n *sim.Node, rank, _, _ int, noise *rand.Rand) *sample.Stack {
			if rank < from {
				return nil
			}
			n.Work(rank, 40+noise.IntN(40), 400)
			return []*sample.Stack{stack, nil}[noise.IntN(2)]
		}
	}
	return []stackFault{
		{"straggler", 100, "fault.py:57", slow(inFault, 3)},
		{"starved", 100, "train.py:88", slow(inLoader, 0)},
		{"stray", 30, "fault.py:57", holding(0, 520)},
		{"jump", 100, "fault.py:57", holding(1, 29000)},
		{"stall", 320, "fault.py:57", func(n *sim.Node, rank, _, _ int, _ *rand.Rand) *sample.Stack {
			n.Work(rank, 100, 110)
			return []*sample.Stack{inFault, inModel[0]}[min(rank, 1)]
		}},
	}
}

func (f stackFault) scene(seed uint64, observe func(sample.Sample)) {
	noise := rand.New(rand.NewPCG(seed, 15))
	n := sim.NewNode("node7", midnight, 4, sim.H100())
	job := n.Torchrun(sim.Launch{Ranks: 4})
	start := 900 + noise.IntN(30)
	for second := range start + f.seconds {
		n.Now = midnight.Add(time.Duration(second) * time.Second)
		var reads []sample.StackRead
		for _, before := range []time.Duration{700 * time.Millisecond, 200 * time.Millisecond} {
			for rank, pid := range job.Ranks {
				n.Hold(pid, rank, 20000)
				n.Work(rank, 88+noise.IntN(13), 560+noise.IntN(100))
				read := sample.StackRead{PID: pid, At: n.Now.Add(-before)}
				if second >= start {
					read.Stack = f.apply(n, rank, pid, second-start, noise)
				}
				if read.Stack == nil {
					read.Stack = inModel[noise.IntN(len(inModel))]
				}
				reads = append(reads, read)
			}
		}
		s := n.Sample()
		s.Stacks = reads
		observe(s)
	}
}

// warnedSites gives the kind and the first site of each warning.
func warnedSites(tracker *ddp.Tracker) string {
	var sites []string
	for _, f := range tracker.State().EveryFinding() {
		if f.Severity >= state.Warning {
			site, _ := f.Where[0].Site.Get()
			sites = append(sites, fmt.Sprintf("%s at %s:%d", f.Kind, site.File, site.Line))
		}
	}
	slices.Sort(sites)
	return strings.Join(sites, ", ")
}

func TestThinningKeepsEachWarningsLineAndFewOtherStacks(t *testing.T) {
	for _, f := range stackFaults() {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(f.kind, seed), func(t *testing.T) {
				raw, thinned := ddp.NewHistoryTracker(), ddp.NewHistoryTracker()
				const soundSeconds = 800
				soundReads := 0
				thin := thinner{keep: func(s sample.Sample) {
					if s.Time.Sub(midnight) < soundSeconds*time.Second {
						soundReads += len(s.Stacks)
					}
					thinned.Observe(s)
				}}
				f.scene(seed, func(s sample.Sample) {
					raw.Observe(s)
					thin.add(s)
				})
				thin.flush()
				want, got := warnedSites(raw), warnedSites(thinned)
				if !strings.Contains(want, fmt.Sprintf("%s at %s", f.kind, f.site)) || got != want {
					t.Errorf("all samples give %q, and the thinned %q", want, got)
				}
				if all := 8 * soundSeconds; soundReads > all/8 {
					t.Errorf("%d of %d sound reads were kept", soundReads, all)
				}
			})
		}
	}
}

func TestEachProcesssStacksComeFromOneWriter(t *testing.T) {
	followed, reserve := &stream{files: make([]File, 1)}, &stream{files: make([]File, 1)}
	h := writers{ended: map[sample.ProcessID]time.Time{}}
	counts := map[int]int{}
	look := func(from *stream, at time.Duration, unread []sample.UnreadStack, pids ...int) {
		s := sample.Sample{Time: midnight.Add(at), UnreadStacks: unread}
		for _, pid := range pids {
			s.Stacks = append(s.Stacks, sample.StackRead{PID: pid, At: s.Time, Stack: inFault})
		}
		if s, taken := h.take(from, s); taken {
			for _, read := range s.Stacks {
				counts[read.PID]++
			}
			if at > 0 && s.UnreadStacks != nil {
				t.Errorf("%v is unread, though the reserve reads it", s.UnreadStacks)
			}
		}
	}
	followed.decoder = recording.NewDecoder(nil)
	reserve.decoder = followed.decoder
	for second := range 10 {
		at := time.Duration(second) * time.Second
		look(followed, at, []sample.UnreadStack{{PID: 2, Refused: true}}, 1)
		look(reserve, at+300*time.Millisecond, nil, 1, 2)
	}
	if counts[1] != 10 || counts[2] != 9 { // the reserve's last waits for the next Sample
		t.Errorf("reads by pid: %v", counts)
	}
}

func TestTheCloseLooksOfARunOutdoAViewThatBeganFirst(t *testing.T) {
	f, n := Folder(t.TempDir()), sim.NewNode("node7", midnight, 2, sim.H100())
	view, run := newWriter(t, f, "0000000a"), newWriter(t, f, "0000000b")
	job := n.Torchrun(sim.Launch{Ranks: 2})
	for tenth := range 400 {
		n.Now = midnight.Add(time.Duration(tenth) * 100 * time.Millisecond)
		stack := inModel[0]
		switch {
		case tenth > 51 && tenth < 59: // between two looks of the view
			stack = inFault
			n.Hold(job.Ranks[1], 0, 520)
		case tenth > 80:
			n.Hold(job.Ranks[0], 0, 20000)
			n.Hold(job.Ranks[1], 1, 20000)
		}
		s := n.Sample()
		s.Stacks = []sample.StackRead{{PID: job.Ranks[1], At: n.Now, Stack: stack}}
		if tenth%10 == 0 {
			view.add(s)
		}
		if tenth > 20 && tenth%2 == 1 {
			run.add(s)
		}
	}
	s, _, _ := play(t, f, Selection{})
	if len(s.Findings) != 1 || !strings.Contains(s.Findings[0].Summary, "fault.py:57") {
		t.Errorf("the findings are %+v, want a stray at fault.py:57", s.Findings)
	}
}

// deepStacks are 400 of 30 frames, which part ways at each of the innermost twelve.
func deepStacks(noise *rand.Rand) []*sample.Stack {
	frame := func(depth int) sample.Frame {
		file := fmt.Sprintf("/opt/conda/lib/python3.12/site-packages/transformers/models/llama/part_%d.py", noise.IntN(40))
		return sample.Frame{File: file, Line: 1 + noise.IntN(2000), Function: fmt.Sprint("forward_", depth%5)}
	}
	stacks := []*sample.Stack{{}}
	for depth := range 30 {
		stacks[0].Frames = append(stacks[0].Frames, frame(depth))
	}
	for len(stacks) < 400 {
		frames := slices.Clone(stacks[noise.IntN(len(stacks))].Frames)
		for depth := range 1 + noise.IntN(12) {
			frames[depth] = frame(depth)
		}
		stacks = append(stacks, &sample.Stack{Frames: frames})
	}
	return stacks
}

// BenchmarkStacksOnDisk records an hour, which is one file, and gives 24 times that.
func BenchmarkStacksOnDisk(b *testing.B) {
	for b.Loop() {
		f, n := Folder(b.TempDir()), newBusyNode("node7")
		stacks := deepStacks(n.noise)
		w := newWriter(b, f, "0000000a")
		for second := range 3600 {
			s := n.at(second).Sample()
			for _, pid := range slices.Repeat(n.job.Ranks, 2) {
				at := s.Time.Add(-time.Duration(n.noise.IntN(1000)) * time.Millisecond)
				s.Stacks = append(s.Stacks, sample.StackRead{PID: pid, At: at, Stack: stacks[n.noise.IntN(len(stacks))]})
			}
			slices.SortFunc(s.Stacks, sample.OldestReadFirst)
			w.add(s)
		}
		w.closeAll()
		b.ReportMetric(24*float64(f.bytes())/1e6, "MB/day")
		f.tidy(midnight.Add(2*thinAfter), capBytes, "0000000a")
		b.ReportMetric(24*float64(f.bytes())/1e6, "thinned-MB/day")
	}
}
