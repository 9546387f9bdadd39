package ddp_test

import (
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
)

const torchFolder = "/opt/conda/lib/python3.12/site-packages/torch/"

// stackAt makes a stack of "file:line" frames, the innermost first, below train.py's main.
func stackAt(frames ...string) *sample.Stack {
	stack := &sample.Stack{}
	for _, text := range append(frames, "train.py:200") {
		file, line, _ := strings.Cut(text, ":")
		number, _ := strconv.Atoi(line)
		function := "f"
		if strings.HasSuffix(file, "/worker.py") {
			function = "_worker_loop"
		}
		stack.Frames = append(stack.Frames, sample.Frame{File: file, Line: number, Function: function})
	}
	return stack
}

var (
	atLoader     = stackAt("/usr/lib/python3.12/queue.py:180", torchFolder+"utils/data/dataloader.py:1400", "train.py:88")
	atForward    = []*sample.Stack{stackAt("model.py:41", "train.py:90"), stackAt("model.py:47", "train.py:90"), stackAt("model.py:60", "train.py:90")}
	atBackward   = stackAt(torchFolder+"autograd/graph.py:800", "train.py:95")
	atOptimizer  = stackAt(torchFolder+"optim/adam.py:200", "train.py:97")
	atItem       = stackAt("train.py:131")
	atBarrier    = stackAt(torchFolder+"distributed/distributed_c10d.py:4000", "train.py:150")
	atSave       = stackAt(torchFolder+"serialization.py:900", "train.py:148")
	atValidation = []*sample.Stack{stackAt("evaluate.py:20", "train.py:140"), stackAt("model.py:41", "evaluate.py:22", "train.py:140")}
	atAugment    = stackAt("augment.py:57", "train.py:89")
	workerReads  = stackAt("dataset.py:22", torchFolder+"utils/data/_utils/fetch.py:52", torchFolder+"utils/data/_utils/worker.py:349", "train.py:88")
	workerIdles  = stackAt("/usr/lib/python3.12/selectors.py:415", torchFolder+"utils/data/_utils/worker.py:315", "train.py:88")
)

// spell is some of a rank's time, spent at one stack.
type spell struct {
	stack   *sample.Stack
	seconds float64
}

// plan says how a rank spends its time just now, and how busy its GPU is.
type plan func(rank int, elapsed time.Duration) (spells []spell, utilPercent int)

// training is a job whose ranks' stacks are read twice a second.
type training struct {
	*scene
	dice    dice
	job     sim.Job
	workers []int // one for each rank
	// busyWorker says whether a rank's worker is making a batch.
	busyWorker func(rank int) bool
}

func newTraining(t *testing.T, seed, ranks int) *training {
	s := newScene(t, ranks)
	s.tracker = ddp.NewHistoryTracker()
	tr := &training{scene: s, dice: newDice(seed), job: s.torchrun(ranks, 20000), busyWorker: func(int) bool { return false }}
	for _, pid := range tr.job.Ranks {
		tr.workers = append(tr.workers, s.Loaders(pid, 1)[0])
	}
	return tr
}

func (tr *training) draw(spells []spell) *sample.Stack {
	total := 0.0
	for _, one := range spells {
		total += one.seconds
	}
	left := total * tr.dice.Float64()
	for _, one := range spells {
		left -= one.seconds
		if left < 0 {
			return one.stack
		}
	}
	return spells[0].stack
}

func (tr *training) follow(span time.Duration, p plan) *state.State {
	for elapsed := time.Duration(0); elapsed < span; elapsed += time.Second {
		var reads []sample.StackRead
		for rank, pid := range tr.job.Ranks {
			spells, util := p(rank, elapsed)
			watts := 80 + 5*util
			if util == 100 && len(spells) == 1 { // it spins in NCCL
				watts = 120
			}
			tr.Work(rank, util, watts)
			for range 2 {
				stack := tr.draw(spells)
				if stack == atLoader && tr.busyWorker(rank) {
					reads = append(reads, sample.StackRead{PID: tr.workers[rank], At: tr.Now, Stack: workerReads})
				} else if stack == atLoader {
					reads = append(reads, sample.StackRead{PID: tr.workers[rank], At: tr.Now, Stack: workerIdles})
				}
				reads = append(reads, sample.StackRead{PID: pid, At: tr.Now, Stack: stack})
			}
		}
		taken := tr.Sample()
		taken.Stacks = reads
		tr.tracker.Observe(taken)
		tr.Now = tr.Now.Add(time.Second)
	}
	return tr.tracker.State()
}

// step is a step of one second of work on the CPU, and then a wait at the next .item(), as under NCCL.
func step(waitSeconds float64, more ...spell) []spell {
	return append([]spell{
		{atLoader, 0.03}, {atForward[0], 0.15}, {atForward[1], 0.1}, {atForward[2], 0.1}, {atBackward, 0.5}, {atOptimizer, 0.12},
		{atItem, waitSeconds},
	}, more...)
}

func only(stack *sample.Stack) []spell { return []spell{{stack, 1}} }

// soundPlan has checkpoints, validation and rank 0's own chores, in amounts that the seed picks.
func soundPlan(d dice) plan {
	wait := 2 * d.Float64()
	epoch := time.Duration(d.between(90, 400)) * time.Second
	saving, validating := time.Duration(d.between(1, 45))*time.Second/2, time.Duration(d.between(0, 50))*time.Second
	onlyRank0Validates, onlyRank0Logs := d.IntN(2) == 0, d.IntN(2) == 0
	preparing := time.Duration(d.IntN(2)*d.between(10, 150)) * time.Second
	return func(rank int, elapsed time.Duration) ([]spell, int) {
		left := epoch - (elapsed-preparing)%epoch
		isSaving, isValidating := left <= saving, left > saving && left <= saving+validating
		switch {
		case rank != 0 && (elapsed < preparing || isSaving || isValidating && onlyRank0Validates):
			return only(atBarrier), 100
		case elapsed < preparing:
			return []spell{{atAugment, 1}, {atSave, 1}}, 0
		case isSaving:
			return only(atSave), 0
		case isValidating:
			return []spell{{atValidation[0], 1}, {atValidation[1], 2}, {atLoader, 0.3}}, d.between(50, 90)
		case left > epoch-3*time.Second: // the workers start again
			return only(atLoader), 0
		case onlyRank0Logs && rank != 0: // the others wait for their GPUs a little later
			return step(0, spell{atForward[0], wait}), d.between(88, 100)
		}
		return step(wait), d.between(88, 100)
	}
}

func TestSoundJobsRaiseNoWarningFromTheirStacks(t *testing.T) {
	for seed := range 200 {
		tr := newTraining(t, seed, 2+seed%3)
		st := tr.follow(10*time.Minute, soundPlan(tr.dice))
		for _, f := range warnings(st.EveryFinding()) {
			t.Errorf("seed %d: %s", seed, f.Summary)
		}
	}
}

func TestARankThatIsSlowerOnItsCPUIsNamedWithinTwoMinutes(t *testing.T) {
	const jobs = 200
	right := 0
	for seed := range jobs {
		tr := newTraining(t, seed, 2+seed%7)
		culprit := tr.dice.IntN(len(tr.job.Ranks))
		// Its extra work is on a line of its own, or on one that every rank runs. Peers wait as under NCCL, or under gloo.
		extra := []*sample.Stack{atAugment, atForward[1]}[seed%2]
		waitsAt := []*sample.Stack{atItem, atBackward, atForward[0]}[seed%3]
		st := tr.follow(2*time.Minute+time.Second, func(rank int, _ time.Duration) ([]spell, int) {
			if rank == culprit {
				return step(0.02, spell{extra, 0.3}), tr.dice.between(68, 80)
			}
			return step(0.02, spell{waitsAt, 0.3}), tr.dice.between(95, 100)
		})
		for _, f := range st.EveryFinding() {
			if f.Kind != "straggler" || f.Where[0].Rank != opt.Of(culprit) || f.Where[0].Site.Or(state.Site{}).Frame != extra.Frames[0] {
				t.Errorf("seed %d: %s", seed, f.Summary)
			}
		}
		if len(st.Findings) == 1 {
			right++
		}
	}
	t.Logf("%d of %d are named", right, jobs)
	if right < jobs*95/100 {
		t.Errorf("only %d of %d are named", right, jobs)
	}
}

func TestStarvedRanksHaveTheirWorkersSite(t *testing.T) {
	for want, isSlow := range map[string]func(rank int) bool{
		"starved! ranks 0-3 GPUs 0-3": func(int) bool { return true },
		"starved! rank 2 GPU 2":       func(rank int) bool { return rank == 2 },
	} {
		tr := newTraining(t, 1, 4)
		tr.busyWorker = isSlow
		st := tr.follow(70*time.Second, func(rank int, _ time.Duration) ([]spell, int) {
			if isSlow(rank) {
				return step(0, spell{atLoader, 1}), 50
			}
			return step(1), 100
		})
		equal(t, "findings", describeFindings(st.Findings), want)
		contains(t, st.Findings[0].Summary, "dataset.py:22")
		equal(t, "site", st.Jobs[0].Ranks[2].MostlyAt().Or(state.Site{}).File, "dataset.py")
		st = tr.follow(70*time.Second, func(int, time.Duration) ([]spell, int) { return step(0.1), 97 })
		equal(t, "findings once it is fed", describeFindings(st.Findings), "")
	}
}

func TestAFindingIsRememberedWithTheRanksThatItLostAsItEnded(t *testing.T) {
	for outlives, want := range map[time.Duration]string{10 * time.Second: "ranks 0-1 spend", 3 * time.Minute: "rank 0 spends"} {
		tr := newTraining(t, 1, 2)
		starving := func(int, time.Duration) ([]spell, int) { return step(0, spell{atLoader, 1}), 50 }
		tr.follow(70*time.Second, starving)
		tr.Kill(tr.job.Ranks[1], tr.workers[1])
		tr.job.Ranks = tr.job.Ranks[:1]
		tr.follow(outlives, starving)
		tr.Kill(append(tr.job.All(), tr.workers[0])...)
		cleared := tr.pass(time.Minute).Cleared
		at := slices.IndexFunc(cleared, func(f state.Finding) bool { return f.Kind == "starved" })
		contains(t, cleared[at].Summary, want)
	}
}

func TestAStallIsNotLaidOnTheRankThatEndedLast(t *testing.T) {
	tr := newTraining(t, 1, 2)
	tr.follow(time.Minute, func(int, time.Duration) ([]spell, int) { return step(0.1), 97 })
	hang := func(rank int, _ time.Duration) ([]spell, int) {
		return only([]*sample.Stack{atItem, atLoader}[rank]), 0
	}
	tr.follow(3*time.Minute, hang)
	tr.Kill(tr.job.Ranks[1], tr.workers[1])
	tr.job.Ranks = tr.job.Ranks[:1]
	tr.follow(2*time.Second, hang)
	tr.Kill(append(tr.job.All(), tr.workers[0])...)
	contains(t, describeFindings(tr.pass(time.Minute).Cleared), "stall rank 1 GPU 1")
}

func TestAWaitForTheLoaderBehindABusyGPUIsNothing(t *testing.T) {
	tr := newTraining(t, 1, 2)
	tr.follow(3*time.Minute, func(int, time.Duration) ([]spell, int) { return step(0, spell{atLoader, 2}), 96 })
	tr.neverRaised()
}

func TestAStallNamesItsSuspectAndLineFromThirtySeconds(t *testing.T) {
	for _, c := range []struct {
		name          string
		ranks         int
		suspect, rest *sample.Stack
		suspectUtil   int
		want, says    string
	}{
		{"in its loader", 4, atLoader, atItem, 0, "stall rank 1 GPU 1", "rank 1 is at dataset.py:22 in f, loading data, while ranks 0, 2-3 are at train.py:131"},
		{"a skipped collective", 3, atBarrier, atItem, 100, "stall rank 1 GPU 1", "rank 1 is at train.py:150"},
		{"of two, the idle one", 2, atSave, atItem, 0, "stall rank 1 GPU 1", "Rank 1 is at train.py:148"},
		{"of two that spin, neither", 2, atBarrier, atItem, 100, "stall ranks 0-1 GPUs 0-1", "train.py:150"},
		{"all in one place", 3, atItem, atItem, 100, "stall ranks 0-2 GPUs 0-2", "anks 0-2 are at train.py:131"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tr := newTraining(t, 1, c.ranks)
			tr.follow(time.Minute, func(int, time.Duration) ([]spell, int) { return step(0.1), 97 })
			tr.busyWorker = func(int) bool { return true }
			hang := func(rank int, _ time.Duration) ([]spell, int) {
				if rank == 1 {
					return only(c.suspect), c.suspectUtil
				}
				return only(c.rest), 100
			}
			equal(t, "findings after 25 s", describeFindings(tr.follow(25*time.Second, hang).Findings), "")
			st := tr.follow(8*time.Second, hang)
			equal(t, "findings", describeFindings(st.Findings), c.want)
			contains(t, describeFindings(tr.follow(3*time.Minute, hang).EveryFinding()), c.want)
			equal(t, "all that was ever found", len(tr.tracker.State().EveryFinding()), 1)
			contains(t, st.Findings[0].Summary, c.says)
			equal(t, "it has a site", st.Findings[0].Where[0].Site.Known(), true)
		})
	}
}

func TestWithoutStacksUtilisationIsGoneByMoreCautiously(t *testing.T) {
	s, _ := warmed(t)
	s.load(100, 600)
	s.Work(2, 60, 400)
	s.expect(150*time.Second, "")
	s.expect(time.Minute, "straggler! rank 2 GPU 2")
	s.Work(2, 90, 600)
	s.expect(time.Minute, "")
	swing := func(elapsed time.Duration) { s.load(90*int(elapsed/time.Second%2), 400) }
	s.play(4*time.Minute, time.Second, swing)
	s.expect(0, "")
	s.play(2*time.Minute, time.Second, swing)
	s.expect(0, "starved ranks 0-3 GPUs 0-3")
}

func TestTwoEqualSitesDoNotTakeTurnsAsWhereARankMostlyIs(t *testing.T) {
	tr := newTraining(t, 1, 2)
	mostlyAt := func(span time.Duration, spells ...spell) state.Site {
		st := tr.follow(span, func(int, time.Duration) ([]spell, int) { return spells, 95 })
		return st.Jobs[0].Ranks[0].MostlyAt().Or(state.Site{})
	}
	even := []spell{{atBackward, 1}, {atItem, 1}}
	shown := mostlyAt(time.Minute, even...)
	changes := 0
	for range 120 {
		if now := mostlyAt(5*time.Second, even...); now != shown {
			shown = now
			changes++
		}
	}
	if changes > 2 {
		t.Errorf("it changed %d times in ten minutes", changes)
	}
	equal(t, "file", mostlyAt(70*time.Second, spell{atAugment, 1}).File, "augment.py")
}

func TestWorkBeforeAStallIsNotTakenForWorkDuringIt(t *testing.T) {
	tr := newTraining(t, 1, 3)
	suspectWorks := func(rank int, _ time.Duration) ([]spell, int) {
		tr.Process(tr.job.Ranks[rank]).Usage.CPUMillis += 500
		return step(0.1), 97
	}
	tr.follow(62*time.Second, suspectWorks)
	st := tr.follow(40*time.Second, func(rank int, _ time.Duration) ([]spell, int) {
		if rank == 1 {
			return only(atSave), 0
		}
		return only(atItem), 100
	})
	equal(t, "findings", describeFindings(st.Findings), "stall rank 1 GPU 1")
	equal(t, "it is said to work", strings.Contains(strings.Join(st.Findings[0].Advice, " "), "still works"), false)
}
