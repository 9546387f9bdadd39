package ddp_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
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
		{"exit code 1 and a rise to the top", 80500, exited(1), state.LikelyOOM, "job_died! rank 2 GPU 2"},
		{"exit code 0 and a rise to the top", 80500, exited(0), state.Finished, ""},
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

func TestADeathsAdviceClaimsNoMoreThanItsEvidence(t *testing.T) {
	const (
		mayHaveFinished = "did not catch the error"
		notTheAllocator = "not from PyTorch's allocator"
	)
	for _, c := range []struct {
		exit  sample.Exit
		words string
		want  bool
	}{
		{logged("KeyError: 1\nsaved\n"), mayHaveFinished, true},
		{logged("KeyError: 1\n"), mayHaveFinished, false},
		{withLog(exited(1), "KeyError: 1\nsaved\n"), mayHaveFinished, false},
		{logged("RuntimeError: CUDA error: out of memory\n"), notTheAllocator, true},
		{logged("RuntimeError: CUDA out of memory.\n"), notTheAllocator, false},
	} {
		s, job := warmed(t)
		s.Crash(c.exit, job.All()...)
		advice := strings.Join(findingOfKind(t, s.look(), "job_died").Advice, " ")
		equal(t, advice, strings.Contains(advice, c.words), c.want)
	}
}

func exited(code int) sample.Exit { return sample.Exit{Status: opt.Of(sample.ExitStatus{Code: code})} }

func killed(signal syscall.Signal) sample.Exit {
	return sample.Exit{Status: opt.Of(sample.ExitStatus{Signal: int(signal)})}
}

func withLog(exit sample.Exit, tail string) sample.Exit {
	exit.LogRead = true
	exit.Log = joblog.Excerpt(tail)
	return exit
}

func TestExitStatuses(t *testing.T) {
	const (
		lostPeer = "[rank0]: RuntimeError: Connection closed by peer\n"
		caught   = "RuntimeError: CUDA out of memory.\nusing a smaller batch\n"
	)
	term := killed(syscall.SIGTERM)
	for _, c := range []struct {
		name                   string
		rank1, peers, launcher sample.Exit
		want                   string // cause, rank, signal and exit code
	}{
		{"all 0", exited(0), exited(0), exited(0), "finished -1  0"},
		{"only one rank's 0 is seen", exited(0), sample.Exit{}, sample.Exit{}, "unknown -1  -1"},
		{"a rank's code, and its peers' TERM", exited(3), term, exited(1), "exception 1  3"},
		{"SIGKILL", killed(syscall.SIGKILL), term, exited(1), "signal 1 SIGKILL -1"},
		{"SIGSEGV, and peers that notice", killed(syscall.SIGSEGV), withLog(exited(1), lostPeer), exited(1), "signal 1 SIGSEGV -1"},
		{"TERM to the launcher", term, term, exited(1), "stopped -1 SIGTERM -1"},
		{"Ctrl-C", killed(syscall.SIGINT), exited(1), exited(1), "stopped -1 SIGINT -1"},
		{"a shell's 143", exited(143), exited(143), exited(143), "stopped -1 SIGTERM 143"},
		{"the output outranks a status", withLog(exited(0), oomLog), term, exited(0), "cuda_oom 1  -1"},
		{"a caught error, then 0", withLog(exited(0), caught), exited(0), exited(0), "finished -1  0"},
		{"a log for each rank", withLog(exited(1), "KeyError: 1\n"), withLog(term, lostPeer), exited(1), "exception 1  1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, 3)
			job := s.torchrun(3, 20000)
			s.look()
			s.Crash(c.peers, job.Ranks[0], job.Ranks[2])
			s.Crash(c.rank1, job.Ranks[1])
			s.Crash(c.launcher, job.Launcher)
			end := s.look().Jobs[0].End
			equal(t, "end", fmt.Sprintf("%s %d %s %d", end.Cause, end.Rank.Or(-1), end.Signal, end.ExitCode.Or(-1)), c.want)
		})
	}
}

func TestTheLastRankDidNotTimeOut(t *testing.T) {
	s := newScene(t, 3)
	job := s.torchrun(3, 20000)
	s.look()
	for rank, pid := range job.Ranks[:2] { // each has a log of its own
		s.Crash(logged(fmt.Sprintf("[rank%d]:[E ProcessGroupNCCL.cpp:607] Watchdog caught collective operation timeout\n", rank)), pid)
	}
	s.Kill(job.Ranks[2], job.Launcher)
	contains(t, s.expect(time.Second, "job_died!! rank 2 GPU 2").Findings[0].Summary, "every rank but rank 2 was waiting")
}

func TestOutOfMemoryNamesTheLineAndTheNeighbour(t *testing.T) {
	const frames = "[rank1]: Traceback (most recent call last):\n[rank1]:   File \"/w/model.py\", line 41, in forward\n"
	for name, figures := range map[string]string{
		"listed": ". GPU 1 has a total capacity of 80.00 GiB of which 1.00 GiB is free. Process PID has 50.00 GiB memory in use. " +
			"Including non-PyTorch memory, this process has 29.00 GiB memory in use. Of the allocated memory 28.00 GiB is allocated by " +
			"PyTorch, and 12.00 MiB is reserved by PyTorch but unallocated.",
		"not listed": " (GPU 1; 80.00 GiB total capacity; 27.00 GiB already allocated; 1.00 GiB free; 27.50 GiB reserved in total by PyTorch)",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 2)
			job := s.torchrun(2, 20000)
			neighbour := s.run(s.Shell, "python3 serve.py")
			s.Hold(neighbour, 1, 51200)
			s.look()
			message := "[rank1]: RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB" + strings.ReplaceAll(figures, "PID", strconv.Itoa(neighbour))
			s.Crash(logged(frames+message), job.All()...)
			f := s.look().Findings[0]
			contains(t, f.Summary, ": rank 1, at model.py:41.")
			contains(t, f.Advice[0], fmt.Sprintf("It asked for 2.0 GiB while other processes held 50.0 GiB: pid %d (", neighbour))
			contains(t, f.Advice[0], "serve.py")
			equal(t, "lines of advice, with the message", len(f.Advice), 2)
		})
	}
}

func TestDeathBeforeAnyRankHeldAGPU(t *testing.T) {
	s := newScene(t, 2)
	job := s.Torchrun(sim.Launch{Ranks: 2, Agent: sim.Process{OpensGPU: true}})
	equal(t, "jobs", len(s.look().Jobs), 1)
	s.Crash(logged("[rank1]: ModuleNotFoundError: No module named 'timm'\n"), job.All()...)
	f := s.look().Findings[0]
	contains(t, f.Summary, "rank 1 failed first")
	contains(t, f.Advice[0], "No module named 'timm'")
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
