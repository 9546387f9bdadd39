package stop

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestMain(m *testing.M) { testnode.Main(m) }

func program(pid int, name string) *sample.Program {
	return &sample.Program{ProcessID: sample.ProcessID{PID: pid, StartTicks: 7}, Name: name, Args: []string{name}}
}

func TestPlan(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*state.Job)
		only   []int
		want   []int // nil for a refusal
	}{
		"launcher, ranks, workers": {want: []int{20, 30, 31, 40, 41}},
		"tagged ranks":             {only: []int{1}, want: []int{31, 41}},
		"a shared launcher":        {change: func(j *state.Job) { j.Helpers[2].Dedicated = false }, want: []int{30, 31, 40, 41}},
		"a shell":                  {change: func(j *state.Job) { j.Helpers[2].Program = program(20, "bash") }, want: []int{30, 31, 40, 41}},
		"pid 1":                    {change: func(j *state.Job) { j.Helpers[2].Program = program(1, "python") }, want: []int{30, 31, 40, 41}},
		"a rank that is gone":      {change: func(j *state.Job) { j.Ranks[0].Gone = true }, want: []int{20, 31, 40, 41}},
		"a guessed pid":            {change: func(j *state.Job) { j.Ranks[1].PIDInferred = true }},
		"an unseen rank":           {change: func(j *state.Job) { j.Ranks[1].Program = nil }},
		"nothing left":             {only: []int{9}},
		"the outer launcher first": {want: []int{19, 20, 30, 31, 40, 41}, change: func(j *state.Job) {
			j.Helpers = append(j.Helpers, state.Helper{Program: program(19, "python"), Role: state.JobLauncher, Dedicated: true})
		}},
	} {
		job := &state.Job{
			Ranks: []state.Rank{{Number: 0, Program: program(30, "python")}, {Number: 1, Program: program(31, "python")}},
			Helpers: []state.Helper{
				{Program: program(40, "pt_data_worker"), Role: state.LoaderWorker, Rank: opt.Of(0), Dedicated: true},
				{Program: program(41, "pt_data_worker"), Role: state.LoaderWorker, Rank: opt.Of(1), Dedicated: true},
				{Program: program(20, "pt_elastic"), Role: state.JobLauncher, Dedicated: true},
			},
		}
		if test.change != nil {
			test.change(job)
		}
		targets, err := Plan(job, test.only)
		var got []int
		for _, target := range targets {
			got = append(got, target.PID)
		}
		if !slices.Equal(got, test.want) || (err != nil) != (test.want == nil) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, test.want)
		}
	}
}

func openProc(t *testing.T, root string) *proc.FS {
	t.Helper()
	fs, err := proc.Open(root)
	if err != nil {
		t.Fatal(err)
	}
	return fs
}

func targetsOf(t *testing.T, pids ...int) (targets []Target) {
	t.Helper()
	for _, pid := range pids {
		stat, err := openProc(t, "/").Stat(pid)
		if err != nil {
			t.Fatal(err)
		}
		targets = append(targets, Target{ProcessID: stat.ProcessID})
	}
	return targets
}

func expectSent(t *testing.T, targets []Target, signal syscall.Signal, want ...int) {
	t.Helper()
	var got []int
	err := Send(openProc(t, "/"), targets, signal, func(id sample.ProcessID) { got = append(got, id.PID) })
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("signalled %v, %v; want %v", got, err, want)
	}
}

func awaitTERM(t *testing.T, p *testnode.Proc) {
	t.Helper()
	testnode.Eventually(t, func() error {
		if !p.GotTERM() {
			return fmt.Errorf("pid %d got no TERM", p.PID)
		}
		return nil
	})
}

func TestSendSignalsInOrderOnlyWhatIsStillTheSameProcess(t *testing.T) {
	node := testnode.New(t, 0)
	job := node.Start(testnode.Torchrun(3, "train.py"))
	ended, reused, rank := job.Children[0], job.Children[1], job.Children[2]
	targets := targetsOf(t, job.PID, ended.PID, reused.PID, rank.PID)
	node.Kill(ended)
	targets[2].StartTicks--
	expectSent(t, targets, syscall.SIGTERM, job.PID, rank.PID)
	awaitTERM(t, job)
	awaitTERM(t, rank)
	if reused.GotTERM() || !reused.Alive() {
		t.Error("a process with another start time was signalled")
	}
}

func TestSendReachesASuspendedProcess(t *testing.T) {
	p := testnode.New(t, 0).Start(testnode.Python("train.py"))
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	testnode.Eventually(t, func() error {
		if stat, _ := openProc(t, "/").Stat(p.PID); !stat.Usage.Suspended {
			return errors.New("it is not suspended")
		}
		return nil
	})
	expectSent(t, targetsOf(t, p.PID), syscall.SIGTERM, p.PID)
	awaitTERM(t, p)
}

// Signal 0 delivers nothing, so this harms nobody if the guard fails.
func TestSendSparesItself(t *testing.T) {
	expectSent(t, append(targetsOf(t, os.Getpid()), Target{}), 0)
}

func TestSendRefusesTheProcOfAnotherNamespace(t *testing.T) {
	p := testnode.New(t, 0).Start(testnode.Python("train.py"))
	root := testnode.NewFixture(t)
	root.Link("proc/self", "5000000")
	root.Add(testnode.Entry{PID: p.PID, StartTicks: 7})
	err := Send(openProc(t, root.Root), []Target{{ProcessID: program(p.PID, "").ProcessID}}, 0, func(sample.ProcessID) { t.Error("it was signalled") })
	if err == nil {
		t.Error("no error")
	}
}
