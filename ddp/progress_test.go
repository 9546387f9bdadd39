package ddp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// printer is a job of two ranks that prints to a file.
type printer struct {
	*scene
	job    sim.Job
	output sample.Output
}

func newPrinter(t *testing.T) *printer {
	s := newScene(t, 2)
	job := s.torchrun(2, 20000)
	return &printer{s, job, sample.Output{PIDs: job.All(), Source: sample.FromFile, Path: "/runs/train.log"}}
}

func (p *printer) print(progress sample.Progress) {
	before, _ := p.output.Progress.Get()
	progress.At = before.At
	if progress.Epoch != before.Epoch || progress.Step != before.Step {
		progress.At = p.Now
	}
	p.output.Progress = opt.Of(progress)
}

// train takes a Sample each second, after telling change how many have gone by.
func (p *printer) train(seconds int, change func(second int)) *state.State {
	for second := range seconds {
		change(second)
		taken := p.Sample()
		taken.Outputs = []sample.Output{p.output}
		p.tracker.Observe(taken)
		p.Now = p.Now.Add(time.Second)
	}
	return p.tracker.State()
}

func (p *printer) wait(seconds int) *state.State { return p.train(seconds, func(int) {}) }

// inEpochs is a run whose epochs, from 1, take 100 steps of 2 s and then 40 s of validation.
func inEpochs(second, epochs int) sample.Progress {
	return sample.Progress{Epoch: opt.Of(1 + second/240), Epochs: opt.Of(epochs), Step: opt.Of(min(second%240/2, 100)), Steps: opt.Of(100)}
}

func inSteps(step, steps int) sample.Progress {
	return sample.Progress{Step: opt.Of(step), Steps: opt.Of(steps), StepsAreOfRun: true}
}

func factsOf(st *state.State) string {
	progress, _ := st.Jobs[0].Progress.Get()
	return strings.Join(humanize.ProgressFacts(progress), ", ")
}

func epochsOf(st *state.State) string {
	var all []string
	for _, e := range st.Jobs[0].Epochs {
		all = append(all, fmt.Sprint(e.Number, ":", e.PeakBytes.Or(0)/sample.MiB))
	}
	return strings.Join(all, " ")
}

func findingOfKind(t *testing.T, st *state.State, kind state.Kind) state.Finding {
	t.Helper()
	for _, f := range st.Findings {
		if f.Kind == kind {
			return f
		}
	}
	t.Fatalf("no %s among %q", kind, describeFindings(st.Findings))
	return state.Finding{}
}

func TestTheRateIsMeasuredWithoutValidationAndTheTimeLeftWithIt(t *testing.T) {
	p := newPrinter(t)
	st := p.train(3*240+11, func(second int) {
		p.print(inEpochs(second, 20))
		p.Hold(p.job.Ranks[1], 1, 20000+400*(second/240))
	})
	equal(t, "facts", factsOf(st), "epoch 4/20, step 5/100, 2.00 s/it, done in ~67 min")
	equal(t, "epochs", epochsOf(st), "1:20000 2:20400 3:20800 4:21200")

	past := st.At(start.Add(300 * time.Second))
	contains(t, factsOf(past), "epoch 2/20, step 30/100, 2.00 s/it")
	equal(t, "epochs then", epochsOf(past), "1:20000 2:20400")

	p.Hold(p.job.Ranks[0], 0, 22000)
	equal(t, "epochs later", epochsOf(p.wait(1)), "1:20000 2:20400 3:20800 4:22000")
	equal(t, "epochs of the earlier State", epochsOf(st), "1:20000 2:20400 3:20800 4:21200")
}

func TestTheRateIsThePrintedOneAndNoneIsMeasuredAcrossAGap(t *testing.T) {
	p := newPrinter(t)
	p.train(2, func(second int) { p.print(inSteps(second, 900)) })
	p.Now = p.Now.Add(time.Hour)
	equal(t, "after a gap", factsOf(p.train(2, func(second int) { p.print(inSteps(10+second, 900)) })), "step 11/900")
	printed := inSteps(12, 900)
	printed.SecondsPerStep = opt.Of(0.25)
	printed.Loss = opt.Of(0.67612)
	p.print(printed)
	equal(t, "printed", factsOf(p.wait(1)), "step 12/900, 4.00 it/s, loss 0.676, done in ~4 min")
}

func TestANewAttemptStartsAfreshAndAnEndedJobKeepsItsLastCounters(t *testing.T) {
	p := newPrinter(t)
	p.train(250, func(second int) { p.print(inEpochs(second, 20)) })
	p.Kill(p.job.Ranks...)
	p.wait(2)
	p.job.Ranks = p.place(21000, p.pair(p.job.Launcher, func(i int) sim.Process {
		return sim.Process{Command: "python train.py", Vars: vars("RANK=%d LOCAL_RANK=%[1]d WORLD_SIZE=2 TORCHELASTIC_RESTART_COUNT=1", i)}
	})...)
	st := p.wait(2)
	equal(t, "restarts", st.Jobs[0].Restarts, 1)
	equal(t, "the last attempt's counters", factsOf(st), "")

	p.train(10, func(second int) { p.print(inEpochs(240+second, 20)) })
	p.print(inEpochs(260, 20))
	p.Kill(p.job.All()...)
	p.wait(1)
	st = p.look()
	equal(t, "phase", st.Jobs[0].Phase, state.Ended)
	contains(t, factsOf(st), "epoch 2/20, step 10/100")
	equal(t, "epochs", epochsOf(st), "1:20000 2:21000")
	equal(t, "the run has a rate", st.Runs[0].SecondsPerStep.Known(), true)
}

func TestTheListOfEpochsIsBounded(t *testing.T) {
	p := newPrinter(t)
	epochs := p.train(5000, func(second int) { p.print(sample.Progress{Epoch: opt.Of(second)}) }).Jobs[0].Epochs
	equal(t, "count, first and last", fmt.Sprint(len(epochs), epochs[0].Number, epochs[len(epochs)-1].Number), "3976 0 4999")
}

func TestACreepIsToldInTheJobsOwnTime(t *testing.T) {
	for _, c := range []struct {
		progress func(second int) sample.Progress
		severity state.Severity
		want     string
	}{
		{func(second int) sample.Progress { return inEpochs(second, 200) }, state.Warning,
			"grows 960 MiB an epoch, steadily: GPU 1 is full near epoch 64, in ~2.8 h"},
		{func(second int) sample.Progress { return inSteps(second/2, 90000) }, state.Warning,
			"grows 80 MiB every 10 steps, steadily: GPU 1 is full near step 76"},
		{func(second int) sample.Progress { return inEpochs(second, 30) }, state.Info,
			"grows 960 MiB an epoch, steadily, but the run should end before GPU 1 is full near epoch 64."},
		{func(second int) sample.Progress { return inSteps(min(second/2, 2600), 2600) }, state.Info, "the run should end before"},
		{func(second int) sample.Progress { return inSteps(min(second/2, 50), 60) }, state.Warning, "grows 240 MiB/min"},
	} {
		p := newPrinter(t)
		f := findingOfKind(t, p.train(5400, func(second int) {
			p.print(c.progress(second))
			p.Hold(p.job.Ranks[1], 1, 20000+4*second)
		}), "creep")
		contains(t, f.Summary, c.want)
		equal(t, f.Summary, f.Severity, c.severity)
	}
}

func TestAStepInMemoryIsToldInTheJobsOwnTime(t *testing.T) {
	epochs := func(second int) sample.Progress { return inEpochs(second, 20) }
	for _, c := range []struct {
		progress   func(second int) sample.Progress
		atSecond   int
		skew, jump string
	}{
		{epochs, 210, "since it stepped up at the end of epoch 1.", ""},
		{epochs, 3*240 + 210, "since it stepped up at the end of epoch 4.", "at the end of epoch 4 (22:15), and stayed"},
		{epochs, 4 * 240, "at the end of epoch 4.", "at the end of epoch 4"},
		{epochs, 3*240 + 100, "since it stepped up in epoch 4.", "in epoch 4 (22:13)"},
		{func(second int) sample.Progress { return inSteps(second/100*100, 9000) }, 850, "near step 800.", "near step 800 (22:14)"},
	} {
		p := newPrinter(t)
		st := p.train(c.atSecond+200, func(second int) {
			p.print(c.progress(second))
			if second == c.atSecond {
				p.Hold(p.job.Ranks[0], 0, 29000)
			}
		})
		contains(t, findingOfKind(t, st, "skew").Summary, c.skew)
		if c.jump != "" {
			contains(t, findingOfKind(t, st, "jump").Summary, c.jump)
		}
	}
}

func TestAStallIsJudgedByTheCounterToo(t *testing.T) {
	p := newPrinter(t)
	p.print(inSteps(1, 9000))
	equal(t, "silent and at work", describeFindings(p.wait(900).Findings), "")

	p.Work(0, 0, 70)
	p.Work(1, 0, 70)
	p.train(900, func(second int) { p.print(inSteps(2+second/100, 9000)) })
	p.neverRaised()

	f := findingOfKind(t, p.wait(320), "stall")
	equal(t, "severity", f.Severity, state.Warning)
	contains(t, f.Summary, "Its counter has stood at step 10 for 7 min.")

	recorder := p.tracker
	p.handOver()
	contains(t, findingOfKind(t, p.wait(1), "stall").Summary, "stood at step 10 for 7 min")
	p.tracker = recorder
	p.handOver()
	p.print(inSteps(11, 9000))
	equal(t, "one look, once it has moved", describeFindings(p.wait(1).Findings), "")
}

func TestOneLookHasTheRateThatARecorderMeasured(t *testing.T) {
	p := newPrinter(t)
	recorded := factsOf(p.train(500, func(second int) { p.print(inEpochs(second, 20)) }))
	p.handOver()
	equal(t, "facts", factsOf(p.wait(1)), recorded)
}

func TestOnlyYourOwnUnreadableOutputIsALimit(t *testing.T) {
	limitsOf := func(st *state.State) string { return strings.Join(st.Hosts[0].Limits, " ") }
	p := newPrinter(t)
	p.Host.ViewerUID = p.Process(p.job.Launcher).UID
	equal(t, "with no outputs", limitsOf(p.look()), "")
	equal(t, "in a file", limitsOf(p.wait(1)), "")
	p.output = sample.Output{PIDs: p.job.All()}
	contains(t, limitsOf(p.wait(1)), "The output of job A cannot be read")
	p.Host.ViewerUID++
	equal(t, "another user's", limitsOf(p.wait(1)), "")
}

func TestAJobThatHasLostItsRanksIsNeitherStartingNorDoneSoon(t *testing.T) {
	p := newPrinter(t)
	st := p.train(120, func(second int) { p.print(inSteps(second, 1000)) })
	equal(t, "time left is known", st.ProgressOf(&st.Jobs[0]).Left.Known(), true)
	p.Kill(p.job.Ranks...)
	st = p.wait(1)
	equal(t, "status", humanize.JobStatus(&st.Jobs[0], st.Time), "ending or restarting")
	equal(t, "time left is known", st.ProgressOf(&st.Jobs[0]).Left.Known(), false)
}
