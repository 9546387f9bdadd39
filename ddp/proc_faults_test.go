package ddp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func (s *scene) rewriteProgram(pid int, change func(*sample.Program)) {
	p := s.Process(pid)
	program := *p.Program
	change(&program)
	p.Program = &program
}

func makeDefunct(p *sample.Program) { p.Defunct = true }

func TestDefunctLoneProcessIsAnOrphan(t *testing.T) {
	s := newScene(t, 2)
	pid := s.place(40000, s.run(s.Shell, "python train.py"))[0]
	s.rewriteProgram(pid, makeDefunct)
	st := s.expect(time.Second, "orphan! GPU 0 40000")
	equal(t, "pid", st.Findings[0].Where[0].PID, opt.Of(pid))
	equal(t, "phase", st.Jobs[0].Phase, state.Orphaned)
	contains(t, st.Findings[0].Summary, "a defunct process still holds")
}

func TestDefunctRankIsAnOrphanOnceItLasts(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 30000)
	s.pass(time.Minute)
	s.rewriteProgram(job.Ranks[1], makeDefunct)
	s.expect(5*time.Second, "")
	st := s.expect(15*time.Second, "orphan! rank 1 GPU 1 30000")
	equal(t, "phase", st.Jobs[0].Phase, state.Running)
	contains(t, st.Findings[0].Advice[0], "main thread")
}

func TestRankThatDoesNotAnswerStaysInItsJob(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 30000)
	s.rewriteProgram(job.Ranks[0], func(p *sample.Program) {
		p.Args, p.Vars, p.VarsAccess = nil, nil, sample.VarsUnavailable
	})
	taken := s.Sample()
	taken.Blocked = job.Ranks[:1]
	s.tracker.Observe(taken)
	st := s.tracker.State()
	equal(t, "jobs", describeJobs(st), "torchrun 0?@0 1@1")
	equal(t, "findings", describeFindings(st.Findings), "")
	contains(t, st.Jobs[0].Title, "train.py")
	equal(t, "limits", len(st.Hosts[0].Limits), 1)
	contains(t, st.Hosts[0].Limits[0], "/proc does not answer for pid")
}

func TestMemoryInNoRowOfAFullCard(t *testing.T) {
	for _, c := range []struct {
		origin      sample.Origin
		inContainer bool
		severity    state.Severity
		summary     string
	}{
		{sample.FromSimulation, false, state.Info, "likely its managed memory"},
		{sample.FromSimulation, true, state.Warning, "unlisted processes"},
		{sample.FromTable, false, state.Info, "no listed process"},
	} {
		s := newScene(t, 1)
		s.origin = c.origin
		s.Host.InContainer = c.inContainer
		s.place(70000, s.run(s.Shell, "python train.py"))
		s.UnlistedMiB[0] = 10500
		found := s.look().Findings
		if len(found) != 1 {
			t.Fatalf("%+v: got %q", c, describeFindings(found))
		}
		equal(t, "severity", found[0].Severity, c.severity)
		contains(t, found[0].Summary, c.summary)
	}
}

func TestMemoryOfWindowsIsNotBlamedOnAContainer(t *testing.T) {
	for _, inContainer := range []bool{false, true} {
		s := newScene(t, 1)
		s.Host.OnWSL = true
		s.Host.InContainer = inContainer
		s.UnlistedMiB[0] = 1500
		limits := strings.Join(s.look().Hosts[0].Limits, " ")
		contains(t, limits, "Windows")
		equal(t, "advises --pid=host", strings.Contains(limits, "--pid=host"), false)
	}
}
