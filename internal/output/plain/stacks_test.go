package plain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func frameAt(file string, line int, function string) sample.Frame {
	return sample.Frame{File: strings.Replace(file, "torch/", "/venv/lib/python3.12/site-packages/torch/", 1), Line: line, Function: function}
}

func calls(frames ...sample.Frame) *sample.Stack { return &sample.Stack{Frames: frames} }

// readStacks has four ranks, of which rank 1 has two workers, and reads them once a second.
func readStacks(reads int, stackOf func(rank, read int) *sample.Stack) *state.State {
	n := sim.NewNode("node7", time.Date(2026, 3, 2, 6, 0, 0, 0, time.UTC), 4, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "train.py", Ranks: 4})
	for rank, pid := range job.Ranks {
		n.Hold(pid, rank, 20000)
	}
	workers := n.Loaders(job.Ranks[1], 2)
	loop := frameAt("torch/utils/data/_utils/worker.py", 349, "_worker_loop")
	inherited := frameAt("train.py", 88, "train")
	fetching := calls(frameAt("dataset.py", 22, "read_clip"), frameAt("torch/utils/data/_utils/fetch.py", 52, "fetch"), loop, inherited)
	tracker := ddp.NewTracker()
	for read := range reads {
		n.Now = n.Now.Add(time.Second)
		look := n.Sample()
		look.Stacks = []sample.StackRead{{PID: workers[0], Stack: calls(loop, inherited)}, {PID: workers[1], Stack: fetching}}
		for rank, pid := range job.Ranks {
			if stack := stackOf(rank, read); stack != nil {
				look.Stacks = append(look.Stacks, sample.StackRead{PID: pid, At: n.Now, Stack: stack})
			}
		}
		tracker.Observe(look)
	}
	return tracker.State()
}

// stuckInLoader has peers that differ only within torch.
func stuckInLoader(rank, _ int) *sample.Stack {
	if rank == 1 {
		return calls(frameAt("/usr/lib/python3.12/queue.py", 180, "get"), frameAt("torch/utils/data/dataloader.py", 700, "__next__"), frameAt("train.py", 88, "train"))
	}
	return calls(frameAt("torch/distributed/distributed_c10d.py", 4000+rank, "barrier"),
		frameAt("torch/distributed/c10d_logger.py", 81, "wrapper"), frameAt("train.py", 131, "train"), frameAt("train.py", 200, "<module>"))
}

func wantInOrder(t *testing.T, text string, phrases ...string) {
	t.Helper()
	rest := text
	for _, phrase := range phrases {
		var found bool
		_, rest, found = strings.Cut(rest, phrase)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", phrase, text)
		}
	}
}

func TestTheOddRankComesFirstWithItsWorkers(t *testing.T) {
	text := plain.Stacks(readStacks(21, stuckInLoader), func(*state.Job, []sample.Frame) state.SourceLines {
		return state.SourceLines{frameAt("dataset.py", 22, "read_clip"): "with open(path) as file:"}
	})
	wantInOrder(t, text, "rank 1, for 20 s, waits for its loader\n    train.py:88 in train\n    in torch's __next__ (dataloader.py)\n    its worker ",
		":\n    dataset.py:22 in read_clip   with open(path) as file:\n    its worker ", " waits for work\n",
		" ranks 0, 2-3, for 20 s\n    train.py:200 in <module>\n    train.py:131 in train\n    in torch's barrier (distributed_c10d.py)\n")
}

func TestAShortLookKnowsHowLongOnlyFromAStall(t *testing.T) {
	s := readStacks(3, stuckInLoader)
	wantInOrder(t, plain.Stacks(s, nil), "rank 1 waits for", "ranks 0, 2-3\n")
	j := &s.Jobs[0]
	suspect := j.PlaceOf(&j.Ranks[1])
	suspect.Site = j.Ranks[1].Whereabouts.Site
	s.Findings = []state.Finding{{Kind: "stall", Traits: state.Traits{StandsStill: true}, JobID: j.ID, Began: s.Time.Add(-4 * time.Minute), Where: []state.Place{suspect}}}
	wantInOrder(t, plain.Stacks(s, nil), "rank 1, for 4 min", "ranks 0, 2-3, for 4 min")
	s.Findings[0].Where[0].Site = opt.Of(state.Site{Frame: frameAt("dataset.py", 9, "other")})
	wantInOrder(t, plain.Stacks(s, nil), "rank 1 waits for")
}

func TestRanksDoNotStandWhileTheirCounterMoves(t *testing.T) {
	s := readStacks(21, stuckInLoader)
	s.Jobs[0].Progress = opt.Of(state.Progress{Progress: sample.Progress{Step: opt.Of(7), At: s.Time.Add(-time.Second)}})
	wantInOrder(t, plain.Stacks(s, nil), "rank 1 waits for", "ranks 0, 2-3\n")
}

func TestATornReadIsNotQuotedAndMovingRanksAreSaidToMove(t *testing.T) {
	text := plain.Stacks(readStacks(5, func(rank, read int) *sample.Stack {
		if read == 4 {
			return calls(frameAt("torn.py", rank, "f"))
		}
		return stuckInLoader(rank, read)
	}), nil)
	if strings.Contains(text, "torn.py") || strings.Contains(text, "moving") {
		t.Errorf("one odd read shows:\n%s", text)
	}
	moving := readStacks(5, func(rank, read int) *sample.Stack { return calls(frameAt("model.py", rank+read, "forward")) })
	wantInOrder(t, plain.Stacks(moving, nil), "The ranks are moving", "rank 0\n    model.py:4 in forward")
}

func TestUnreadStacksAreNamedAndAreNullInJSON(t *testing.T) {
	s := readStacks(3, func(rank, read int) *sample.Stack {
		if rank == 3 {
			return nil
		}
		return stuckInLoader(rank, read)
	})
	wantInOrder(t, plain.Stacks(s, nil), "ranks 0, 2\n", "No stack of rank 3 could be read. ")
	wantInOrder(t, plain.Stacks(&state.State{}, nil), "No job is running.\n")
	lost := &state.State{Hosts: []state.Host{{Host: sample.Host{Name: "node8"}, Err: "no route"}}}
	wantInOrder(t, plain.Stacks(lost, nil), "No job was found.\n", "node8 could not be read: no route\n")

	var stacks, look strings.Builder
	_ = jsondoc.Write(&stacks, jsondoc.Stacks(s), false)
	wantInOrder(t, stacks.String(), `"line":4000,"function":"barrier","from":null}`, `"workers":[]`, `"workers":[{"pid":`,
		`"stack":[{"file":"dataset.py","line":22`, `"function":"_worker_loop","from":null}]}]`, `"stack":null,"workers":[]`)
	_ = jsondoc.Write(&look, jsondoc.Look(s), false)
	if strings.Contains(look.String(), `"stack"`) || strings.Contains(look.String(), `"workers"`) {
		t.Errorf("a plain look has stacks: %s", &look)
	}
}

func TestAThousandRanksComeToTwoGroups(t *testing.T) {
	const ranks = 1024
	n := sim.NewNode("node7", time.Date(2026, 3, 2, 6, 0, 0, 0, time.UTC), ranks, sim.H100())
	job := n.Torchrun(sim.Launch{Script: "train.py", Ranks: ranks})
	for rank, pid := range job.Ranks {
		n.Hold(pid, rank, 20000)
	}
	look := n.Sample()
	for rank, pid := range job.Ranks {
		look.Stacks = append(look.Stacks, sample.StackRead{PID: pid, At: n.Now, Stack: stuckInLoader(rank, 0)})
	}
	tracker := ddp.NewTracker()
	tracker.Observe(look)
	text := plain.Stacks(tracker.State(), func(*state.Job, []sample.Frame) state.SourceLines { return nil })
	wantInOrder(t, text, "rank 1", "train.py:88", "ranks 0, 2-1023", "train.py:131")
	if lines := strings.Count(text, "\n"); lines > 12 {
		t.Errorf("%d lines:\n%s", lines, text)
	}
}
