package joblog_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

const (
	oom        = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.50 GiB."
	peerClosed = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [127.0.0.1]:57518."
	watchdog   = "[rank2]:[E302 22:10:00.1 ProcessGroupNCCL.cpp:616] [Rank 2] Watchdog caught collective operation timeout: " +
		"WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600021 milliseconds before timing out.\n"
	cancelled = "slurmstepd: error: *** STEP 812.0 ON node7 CANCELLED AT 2026-03-02T22:10:00 ***\n"
)

func traceback(prefix, last string) (text string) {
	const frames = "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    step()\n"
	for line := range strings.Lines(frames + last + "\n") {
		text += prefix + line
	}
	return text
}

func steps(count int) string { return strings.Repeat("step 100 loss 0.53\n", count) }

func torchrunGivesUp(rank, code int) string {
	return strings.NewReplacer("RANK", strconv.Itoa(rank), "CODE", strconv.Itoa(code)).Replace(`
W0302 22:10:00.512000 16015 torch/distributed/elastic/multiprocessing/api.py:1028] Sending process 16248 closing signal SIGTERM
E0302 22:10:00.544000 16015 torch/distributed/elastic/multiprocessing/api.py:1002] failed (exitcode: CODE) local_rank: RANK (pid: 16249)
Traceback (most recent call last):
    raise ChildFailedError(
torch.distributed.elastic.multiprocessing.errors.ChildFailedError: 
============================================================
train.py FAILED
------------------------------------------------------------
Failures:
[1]:
  rank      : 7 (local_rank: 7)
  exitcode  : -15 (pid: 16248)
------------------------------------------------------------
Root Cause (first observed failure):
[0]:
  rank      : RANK (local_rank: RANK)
  exitcode  : CODE (pid: 16249)
============================================================
`)
}

const none = -1

type logCase struct {
	name, log string
	cause     state.Cause
	rank      int
	evidence  string
}

func TestJudge(t *testing.T) {
	check(t, slices.Concat(plainCases(), firstErrorCases(), outlivedCases(), outsideCases()))
}

func plainCases() []logCase {
	return []logCase{
		{"clean", steps(9), state.UnknownCause, none, ""},
		{
			"OOM under torchrun", traceback("[rank0]: ", peerClosed) + traceback("[rank1]: ", oom) + torchrunGivesUp(1, 1),
			state.CUDAOOM, 1, oom,
		},
		{"OOM while peers print on", traceback("[rank1]: ", oom) + steps(8) + torchrunGivesUp(1, 1), state.CUDAOOM, 1, oom},
		{"OOM with no rank tags", traceback("", oom) + torchrunGivesUp(3, 1), state.CUDAOOM, 3, oom},
		{"OOM after a progress bar", "\r 10%|#| 1/10\r 20%|##| 2/10\x1b[31m[rank1]: " + oom + "\x1b[0m\r\n", state.CUDAOOM, 1, oom},
		{
			"OOM in NCCL", traceback("[rank1]: ", "DistBackendError: NCCL error\nLast error:\nCuda failure 2 'out of memory'"),
			state.CUDAOOM, 1, "Cuda",
		},
		{
			"the root cause, not its peers", traceback("[rank0]: ", peerClosed) + traceback("[rank1]: ", "ValueError: bad") + torchrunGivesUp(1, 1),
			state.Exception, 1, "ValueError: bad",
		},
		{"a message of several lines", traceback("[rank1]: ", "ValueError: bad\nsecond\nthird\nfourth"), state.Exception, 1, "ValueError"},
		{"an exception of any name", traceback("", "StopIteration"), state.Exception, none, "StopIteration"},
		{"an exception of its own", traceback("[rank1]: ", "__main__.Diverged: nan") + torchrunGivesUp(1, 1), state.Exception, 1, "Diverged"},
		{"only a peer speaks", traceback("[rank0]: ", peerClosed), state.Exception, none, "closed by peer"},
		{"a peer speaks first", traceback("[rank0]: ", peerClosed) + traceback("[rank1]: ", "KeyError: 1"), state.Exception, 1, "KeyError"},
		{"Lightning", "[rank: 1] Child process with PID 4982 terminated with code -9. Forcefully terminating\n", state.Signalled, 1, "code -9"},
		{"a name with no traceback", "Loss: 0.53\n", state.UnknownCause, none, ""},
		{"a message that names a rank", traceback("", "RuntimeError: [rank3]: bad"), state.Exception, 3, "RuntimeError"},
		{
			"chained", traceback("", "KeyError: 1") + "\nDuring handling of the above exception:\n\n" + traceback("", "OSError: 2"),
			state.Exception, none, "OSError",
		},
		{
			"mp.spawn", traceback("", "torch.multiprocessing.spawn.ProcessRaisedException: ") +
				"\n-- Process 1 terminated with the following error:\n" + traceback("", oom),
			state.CUDAOOM, 1, oom,
		},
		{
			"DeepSpeed", traceback("[rank1]: ", oom) + steps(4) + "[2026-03-02] [ERROR] [launch.py:325] ['train.py'] exits with return code = 1\n",
			state.CUDAOOM, 1, oom,
		},
		{"NCCL timeout", watchdog + "terminate called after throwing\n" + torchrunGivesUp(2, -6), state.NCCLTimeout, 2, "Watchdog"},
		{"killed", steps(9) + torchrunGivesUp(1, -9), state.Signalled, 1, "exitcode: -9"},
		{"Slurm's OOM killer", "slurmstepd: error: Detected 1 oom_kill event in StepId=812.0.\n", state.HostOOM, none, "oom_kill"},
		{"Slurm cancels a failed step", traceback("1: ", "ValueError: bad") + cancelled, state.Exception, none, "ValueError"},
		{"scancel", steps(9) + cancelled + traceback("", peerClosed), state.Stopped, none, "CANCELLED"},
		{"Ctrl-C", traceback("[rank0]: ", peerClosed) + traceback("[rank1]: ", "KeyboardInterrupt"), state.Stopped, none, "Keyboard"},
		{"TERM", traceback("", "torch.distributed.elastic.multiprocessing.api.SignalException: got signal: 15"), state.Stopped, none, "15"},
		{"TERM to a rank", torchrunGivesUp(1, -15), state.Stopped, none, "-15"},
		{"survived OOM", traceback("", oom) + steps(3), state.UnknownCause, none, ""},
		{"survived OOM under a progress bar", traceback("", oom) + "\r1/3\r2/3\r3/3\n", state.UnknownCause, none, ""},
		{"survived OOM, then Ctrl-C", traceback("", oom) + steps(5) + traceback("", "KeyboardInterrupt"), state.Stopped, none, "Keyboard"},
		{"survived OOM, killed much later", traceback("", oom) + steps(500) + torchrunGivesUp(1, -9), state.Signalled, 1, "exitcode: -9"},
		{"a warning about OOM", "WARNING: CUDA out of memory, skipping the batch\n", state.UnknownCause, none, ""},
		{"error in a destructor", "Exception ignored in: <function __del__>\n" + traceback("", "AttributeError: x"), state.UnknownCause, none, ""},
	}
}

func judge(log string) state.Verdict { return joblog.Judge(joblog.Excerpt(log)) }

func check(t *testing.T, cases []logCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			v := judge(c.log)
			if v.Cause != c.cause || v.Rank.Or(none) != c.rank || !strings.Contains(v.Evidence, c.evidence) {
				t.Errorf("got %s of rank %d by %q, want %s of rank %d by %q", v.Cause, v.Rank.Or(none), v.Evidence, c.cause, c.rank, c.evidence)
			}
		})
	}
}

func TestExcerptKeepsOnlyMaskedErrors(t *testing.T) {
	excerpt := joblog.Excerpt("patient 4711\nOSError: \x1b]0;x\x07cannot fetch https://bob:hunter2@example.org\npatient 4712\n")
	text := strings.Join(excerpt, "\n")
	for _, unwanted := range []string{"patient", "hunter2", "\x1b", "\x07"} {
		if !strings.Contains(text, "OSError") || strings.Contains(text, unwanted) {
			t.Errorf("%q should hold the error, without %q", text, unwanted)
		}
	}
}

func TestExcerptIsBounded(t *testing.T) {
	excerpt := joblog.Excerpt(strings.Repeat("ValueError: "+strings.Repeat("x", 900)+"\n", 250))
	if len(excerpt) > 200 || len(excerpt[0]) > 610 {
		t.Errorf("%d lines of %d bytes", len(excerpt), len(excerpt[0]))
	}
}
