package ddp_test

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const oomLog = "[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.50 GiB.\n"

func logged(tail string) sample.Exit { return sample.Exit{LogRead: true, Log: joblog.Excerpt(tail)} }

func TestEndCauses(t *testing.T) {
	for _, c := range []struct {
		name    string
		lastMiB int // of rank 2
		exit    sample.Exit
		cause   state.Cause
		want    string
	}{
		{"clean", 20000, logged("done\n"), state.UnknownCause, ""},
		{"no log", 20000, sample.Exit{}, state.UnknownCause, ""},
		{"the log names the rank", 22000, logged(oomLog), state.CUDAOOM, "job_died!! rank 1 GPU 1"},
		{"the log names none", 22000, logged("ValueError: bad batch\n"), state.Exception, "job_died!! rank 2 GPU 2"},
		{"a rank of another host", 20000, logged("[rank9]: ValueError: bad batch\n"), state.Exception, "job_died!! rank 9"},
		{"the cgroup counts a kill", 22000, sample.Exit{HostOOMKills: 1}, state.HostOOM, "job_died!! rank 2 GPU 2"},
		{"no log and a rise to the top", 80500, sample.Exit{}, state.LikelyOOM, "job_died! rank 2 GPU 2"},
		{"a clean log and a rise to the top", 80500, logged(""), state.UnknownCause, ""},
		{"Ctrl-C on a full card", 80500, logged("KeyboardInterrupt\n"), state.Stopped, ""},
		{"the stop key", 80500, sample.Exit{Stopped: true}, state.Stopped, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, job := warmed(t)
			s.Hold(job.Ranks[2], 2, c.lastMiB)
			s.pass(3 * time.Second)
			s.Crash(c.exit, job.All()...)
			s.expect(time.Second, c.want)
			equal(t, "cause", s.expect(time.Hour, c.want).Jobs[0].End.Cause, c.cause)
		})
	}
}

func TestCardThatWasAlwaysFullIsNoLikelyOOM(t *testing.T) {
	s := newScene(t, 2)
	job := s.torchrun(2, 80500)
	s.pass(time.Minute)
	s.Kill(job.All()...)
	equal(t, "cause", s.look().Jobs[0].End.Cause, state.UnknownCause)
}

func TestDeathBeforeARestartIsOneFinding(t *testing.T) {
	s, job := warmed(t)
	restart := func(attempt int) {
		s.pass(3 * time.Second)
		job.Ranks = s.place(20000, s.StartRanks(job.Launcher, sim.Launch{Ranks: 4}, attempt)...)
	}
	s.Crash(logged(oomLog), job.Ranks...)
	restart(1)
	equal(t, "findings ever", len(s.expect(time.Second, "job_died! rank 1 GPU 1").EveryFinding()), 1)
	s.expect(time.Hour, "")

	s.Crash(logged(""), job.Ranks...) // a change of membership
	restart(1)
	s.expect(time.Second, "")

	s.Crash(logged(""), job.Ranks...)
	s.Crash(logged(oomLog), job.Launcher)
	st := s.expect(time.Second, "")
	equal(t, "cause", st.Jobs[0].End.Cause, state.UnknownCause)
	equal(t, "findings ever", describeFindings(st.EveryFinding()), "job_died! rank 1 GPU 1")
}

func TestDeathThatTurnsOutToBeAStop(t *testing.T) {
	s, job := warmed(t)
	s.Crash(logged("RuntimeError: DataLoader worker (pid 7) is killed by signal: Terminated.\n"), job.Ranks...)
	s.look()
	s.Crash(logged("torch.distributed.elastic.multiprocessing.api.SignalException: Process 1 got signal: 15\n"), job.Launcher)
	equal(t, "cause", s.look().Jobs[0].End.Cause, state.Stopped)
	s.neverRaised()
}

func TestLoneProcessDies(t *testing.T) {
	s := newScene(t, 1)
	pid := s.place(80900, s.run(s.Shell, "python3 train.py"))[0]
	s.look()
	s.Crash(logged("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED\n"), pid)
	contains(t, s.expect(time.Minute, "job_died!! GPU 0").Findings[0].Advice[1], "likely lack of memory")
}
