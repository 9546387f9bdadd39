package joblog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	bar       = "\rEpoch 3:  30%|###       | 18/60 [00:03<00:08,  4.00it/s, loss=0.125]"
	chained   = "\nThe above exception was the direct cause of the following exception:\n\n"
	term      = "torch.distributed.elastic.multiprocessing.api.SignalException: Process 100 got signal: 15"
	torchFile = "/opt/lib/python3.12/site-packages/torch/nn/linear.py"
)

func timeouts(ranks ...int) (text string) {
	for _, rank := range ranks {
		text += strings.ReplaceAll(strings.Replace(watchdog, "rank2", fmt.Sprint("rank", rank), 1), "Rank 2", "Rank 0")
	}
	return text
}

func prose(lines int) string { return strings.Repeat("Results are under runs/\n", lines) }

func slurmEnds(reason string) string {
	return strings.Replace(cancelled, "00 ***", "00 DUE TO "+reason+" ***", 1)
}

func firstErrorCases() []logCase {
	const stuck = "[rank3]:[F ProcessGroupNCCL.cpp:1169] [PG 0 Rank 3] ProcessGroupNCCL's watchdog got stuck for 480 seconds\n"
	chatter := strings.Repeat("node7:101:150 [1] NCCL INFO comm 0x55 rank 1 nranks 2 - Abort COMPLETE\n", 400)
	var crowd strings.Builder
	for rank := range 300 {
		crowd.WriteString(traceback(fmt.Sprintf("[rank%d]: ", rank+2), peerClosed))
	}
	return []logCase{
		{"a sweep's summary", traceback("", oom) + torchrunGivesUp(1, 1) + prose(100) + "seed 1 loss 2.5\n", state.CUDAOOM, 1, oom},
		{"a long message", traceback("", "hub.NotFoundError: 401\n"+prose(20)), state.Exception, none, "401"},
		{"NCCL's chatter", traceback("", oom) + chatter, state.CUDAOOM, none, oom},
		{"bars that close", bar + traceback("", oom) + strings.Repeat(bar+"\n", 8), state.CUDAOOM, none, oom},
		{"hundreds of peers", traceback("[rank1]: ", oom) + crowd.String() + torchrunGivesUp(1, 1), state.CUDAOOM, 1, oom},
		{"an error, then a peer's OOM", traceback("[rank1]: ", "KeyError: 1") + traceback("[rank0]: ", oom), state.Exception, 1, "KeyError"},
		{"an error, then peers time out", traceback("", oom) + prose(1) + timeouts(0, 2), state.CUDAOOM, none, oom},
		{"an error, then Ctrl-C", traceback("[rank1]: ", oom) + "^C" + traceback("", "KeyboardInterrupt"), state.CUDAOOM, 1, oom},
		{"OOM wrapped in another", traceback("", oom) + chained + traceback("", "RuntimeError: step failed"), state.CUDAOOM, none, oom},
		{"ranks' letters mixed", "RuntimeErrorRuntimeError: : CUDA out of memory. Tried to allocate 2.00 GiB\n", state.CUDAOOM, none, "2.00"},
		{"under Ray", traceback("\x1b[36m(Worker pid=7)\x1b[0m ", oom), state.CUDAOOM, none, oom},
		{"with times", traceback("2026-03-02T22:10:00.123Z ", oom), state.CUDAOOM, none, oom},
		{"behind a logger's words", traceback("trainer | ERROR | ", oom), state.CUDAOOM, none, oom},
		{"only in torchrun's report", torchrunGivesUp(1, 1) + "  traceback : " + traceback("  ", oom), state.CUDAOOM, 1, oom},
		{"an absurd size", timeouts(1) + traceback("[rank1]: ", "OutOfMemoryError: Tried to allocate more than 1EB"), state.NCCLTimeout, 1, "Watchdog"},
		{"OOM after a timeout", timeouts(1) + traceback("[rank1]: ", oom), state.NCCLTimeout, 1, "Watchdog"},
		{"one rank did not time out", timeouts(3, 0, 3, 1), state.NCCLTimeout, 2, "Watchdog"},
		{"all timed out", timeouts(1, 0, 2), state.NCCLTimeout, 1, "Watchdog"},
		{"two did not", timeouts(3, 1), state.NCCLTimeout, 3, "Watchdog"},
		{"the heartbeat monitor", stuck + torchrunGivesUp(3, -6), state.NCCLTimeout, 3, "stuck"},
		{"the stuck watchdog is the one", timeouts(0, 1, 2) + stuck, state.NCCLTimeout, 3, "Watchdog"},
		{
			"Gloo", traceback("[rank0]: ", "RuntimeError: Timed out waiting 5000ms for recv operation to complete") +
				"W0302 api.py:1] Sending process 8 closing signal SIGTERM\n", state.NCCLTimeout, 1, "5000ms",
		},
		{"a peer's unknown error", traceback("[rank0]: ", "RuntimeError: odd") + torchrunGivesUp(1, -9), state.Signalled, 1, "-9"},
		{"an error, then SIGABRT", traceback("", "RuntimeError: odd") + torchrunGivesUp(1, -6), state.Exception, 1, "odd"},
	}
}

func tidyingFails(file, function string) string {
	return "Traceback (most recent call last):\n  File \"/usr/lib/python3.10/multiprocessing/" + file + "\", line 300, in " + function +
		"\n    finalizer()\nOSError: [Errno 16] Device or resource busy: '.nfs0001'\n"
}

func outlivedCases() []logCase {
	died := traceback("[rank1]: ", oom) + torchrunGivesUp(1, 1)
	caught := "Traceback (most recent call last):\n  File \"train.py\", line 9, in probe\n    step()\n" + oom + "\n"
	return []logCase{
		{"the last run, then progress", died + steps(3), state.UnknownCause, none, ""},
		{"the last run, then a silent failure", died + steps(5) + torchrunGivesUp(0, 2), state.Exception, 0, "exitcode: 2"},
		{"the last run, then a launcher", died + "W0302 run.py:1] Setting OMP_NUM_THREADS environment variable for each process\n", state.UnknownCause, none, ""},
		{"the last run, then a command", died + "(env) u@node7:~/w$ CUDA_VISIBLE_DEVICES=0 python train.py\n", state.UnknownCause, none, ""},
		{"the last run, then another error", died + traceback("[rank1]: ", "KeyError: 1") + torchrunGivesUp(1, 1), state.Exception, 1, "KeyError"},
		{"a prompt after the death", died + "u@node7:~$ nvidia-smi\nu@node7:~$ ^C\n", state.CUDAOOM, 1, oom},
		{"a search for the batch size", caught + "trying 32\n" + caught + "trying 16\n" + steps(3), state.UnknownCause, none, ""},
		{"caught, then other output", caught + prose(8), state.UnknownCause, none, ""},
		{"caught, then another error", caught + "trying 32\n" + traceback("", "KeyError: 1"), state.Exception, none, "KeyError"},
		{"caught, then Ctrl-C", caught + "trying 32\n^C", state.Stopped, none, "^C"},
		{"caught, then Megatron's steps", caught + strings.Repeat(" iteration   5/ 50 | lm loss: 8\n", 3), state.UnknownCause, none, ""},
		{"another thread's", "Exception in thread Thread-1:\n" + traceback("", "OSError: 1") + chained + traceback("", "KeyError: 1"), state.UnknownCause, none, ""},
		{"a stack in a warning", "  File \"a.py\", line 1, in f\n" + prose(9) + "got ConnectionError: retrying\n", state.UnknownCause, none, ""},
		{"a metric", "Error: 0.034\nMeanAbsoluteError: 1.2e-3, R2: 0.9\n", state.UnknownCause, none, ""},
		{"an error that is a number", traceback("", "KeyError: 0.5"), state.Exception, none, "KeyError"},
		{"caught, then the end", caught + "Training complete.\n", state.UnknownCause, none, ""},
		{"not caught, then a script's last words", traceback("", oom) + "Training finished\n", state.CUDAOOM, none, oom},
		{"caught, then a bad end", caught + "Training finished with exit code 1\n", state.CUDAOOM, none, oom},
		{"caught by Hydra", caught + "Set the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.\nTraining done\n", state.CUDAOOM, none, oom},
		{"a folder on NFS is left at exit", tidyingFails("util.py", "_run_finalizers"), state.UnknownCause, none, ""},
		{"shared memory is left at exit", tidyingFails("resource_tracker.py", "main"), state.UnknownCause, none, ""},
		{"an error after one in tidying", tidyingFails("util.py", "_run_finalizers") + traceback("", oom), state.CUDAOOM, none, oom},
		{"a script kills its monitor", "job.sh: line 9: 77 Killed                  nvidia-smi -l 1\n", state.UnknownCause, none, ""},
	}
}

func outsideCases() []logCase {
	const oomKill = "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=812.0 cgroup.\n"
	return []logCase{
		{"Ctrl-C in a pane", bar + "^C\n", state.Stopped, none, "^C"},
		{"Ctrl-C before torchrun's words", "^CW0302 api.py:1] Received 2 death signal, shutting down workers\n", state.Stopped, none, ""},
		{"Ctrl-C in Lightning", "Detected KeyboardInterrupt, attempting graceful shutdown ...\n" + traceback("", "NameError: exit"), state.Stopped, none, "Detected"},
		{"Ctrl-C in mp.spawn", traceback("", "spawn.ProcessExitedException: process 1 terminated with signal SIGINT"), state.Stopped, none, "SIGINT"},
		{"the time limit", traceback("", term) + slurmEnds("TIME LIMIT") + steps(5), state.Stopped, none, "TIME LIMIT"},
		{"a node fails", timeouts(0, 2) + slurmEnds("NODE FAILURE"), state.NodeFailure, none, "NODE FAILURE"},
		{"a task fails", slurmEnds("TASK FAILURE") + traceback("", term), state.Exception, none, "TASK FAILURE"},
		{"Slurm explains a kill", torchrunGivesUp(1, -9) + oomKill + cancelled, state.HostOOM, 1, "oom-kill"},
		{"an error before Slurm's kill", traceback("", oom) + oomKill, state.CUDAOOM, none, oom},
		{"a failure before the time limit", torchrunGivesUp(1, -11) + slurmEnds("TIME LIMIT"), state.Signalled, 1, "-11"},
	}
}

func TestSignals(t *testing.T) {
	worker := func(words string) string {
		return traceback("", "RuntimeError: DataLoader worker (pid 7) is killed by signal: "+words+". ") + chained +
			traceback("", "RuntimeError: DataLoader worker (pid(s) 7) exited unexpectedly") + torchrunGivesUp(0, 1)
	}
	for log, want := range map[string]string{
		worker("Killed"):                   "SIGKILL",
		worker("Bus error"):                "SIGBUS",
		torchrunGivesUp(1, -6):             "SIGABRT",
		bar + "Killed\n":                   "SIGKILL",
		"Segmentation fault (core dumped)": "SIGSEGV",
		"Fatal Python error: Bus error":    "SIGBUS",
		"job.sh: line 28:  8156 Killed                  python3 main.py":                               "SIGKILL",
		"srun: error: node7: tasks 0-3: Segmentation fault (core dumped)":                              "SIGSEGV",
		"Received Signals.SIGHUP death signal, shutting down workers":                                  "SIGHUP",
		traceback("", strings.TrimSuffix(term, "5")):                                                   "SIGHUP",
		traceback("", peerClosed) + torchrunGivesUp(1, -11):                                            "SIGSEGV",
		"[ERROR] ['python', " + strings.Repeat("'--flag', ", 200) + "] exits with return code = -9":    "SIGKILL",
		"mpirun noticed that process rank 1 with PID 0 on node n exited on signal 9 (Killed).":         "SIGKILL",
		"subprocess.CalledProcessError: Command '['python', 'a.py']' died with <Signals.SIGSEGV: 11>.": "SIGSEGV",
	} {
		if v := judge(log); v.Cause != state.Signalled || v.Signal != want {
			t.Errorf("got %s %s, want %s, from %s", v.Cause, v.Signal, want, log)
		}
	}
}

func TestWordsForOutOfMemory(t *testing.T) {
	for want, messages := range map[state.Cause][]string{
		state.CUDAOOM: {
			"RuntimeError: CUDA driver error: out of memory", "torch.AcceleratorError: CUDA error: out of memory",
			"RuntimeError: Triton Error [CUDA]: out of memory", "RuntimeError: cuda runtime error (2) : out of memory at THCStorage.cu:58",
			"RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED",
			"DistBackendError: NCCL error\nncclUnhandledCudaError: Call failed.\nLast error:\nFailed to CUDA calloc 10485760 bytes",
			"cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 1,024 bytes", "Error out of memory at line 380 in file ops.cu",
			"jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.",
			"ValueError: No available memory for the cache blocks.", "MemoryError: std::bad_alloc: out_of_memory: CUDA error",
		},
		state.HostOOM: {
			"MemoryError", "numpy.core._exceptions._ArrayMemoryError: Unable to allocate 9 GiB", "OSError: [Errno 12] Cannot allocate memory",
			"ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.", "  what():  std::bad_alloc",
			"py4j.protocol.Py4JJavaError: java.lang.OutOfMemoryError: Java heap space",
		},
		state.Exception: {"triton.runtime.errors.OutOfResources: out of resource: shared memory", "RuntimeError: CUDA error: an illegal memory access",
			"FileNotFoundError: /data/gpu/oom/a.json"},
	} {
		for _, message := range messages {
			if got := judge(traceback("[rank1]: ", message)).Cause; got != want {
				t.Errorf("got %s, want %s, from %s", got, want, message)
			}
		}
	}
}

func TestOOMArithmetic(t *testing.T) {
	const own = "Including non-PyTorch memory, this process has %d.00 GiB memory in use. "
	recent := func(holders string, allocated, unused int) string {
		return fmt.Sprintf(". GPU 1 has a total capacty of 80.00 GiB of which 1024.00 MiB is free. %sOf the allocated memory %d.00 GiB is "+
			"allocated by PyTorch, and %d.00 GiB is reserved by PyTorch but unallocated.", holders, allocated, unused)
	}
	old := func(allocated int, last string) string {
		return fmt.Sprintf(" (GPU 0; 24.00 GiB total capacity; %d.00 GiB already allocated; 0 bytes free; %s)", allocated, last)
	}
	other := func(gib int) string { return fmt.Sprintf("Process %d has %d.00 GiB memory in use. ", 700+gib, gib) }
	for _, c := range []struct {
		figures    string
		reason     state.OOMReason
		neighbours int
	}{
		{recent(fmt.Sprintf(own, 79), 60, 18), state.Fragmentation, 0},
		{recent(fmt.Sprintf(own, 79), 71, 7), state.Demand, 0},
		{recent(other(30)+fmt.Sprintf(own, 49), 38, 10), state.Others, 1},
		{recent(other(10)+fmt.Sprintf(own, 69), 48, 20), state.Fragmentation, 1},
		{recent(strings.Repeat(other(1), 20)+fmt.Sprintf(own, 59), 57, 1), state.Others, 20},
		{recent(other(79), 75, 1), state.Demand, 0}, // in a container, it lists itself
		{recent(other(50)+other(29), 27, 1), state.Others, 1},
		{recent(fmt.Sprintf(own, 20), 18, 1), state.Others, 0},
		{old(15, "23.00 GiB reserved in total by PyTorch"), state.Fragmentation, 0},
		{old(21, "21.50 GiB reserved in total by PyTorch"), state.Demand, 0},
		{old(4, "4.50 GiB reserved in total by PyTorch"), state.Others, 0},
		{old(18, "5.00 GiB cached"), state.Fragmentation, 0},
		{". GPU ", "", 0},
	} {
		v := judge("RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB" + c.figures)
		got, _ := v.OOM.Get()
		if got.Reason != c.reason || got.RequestedBytes.Or(0) != 2*sample.GiB || len(joblog.Neighbours(v.Evidence)) != c.neighbours {
			t.Errorf("got %+v and %v, want %q, from %s", got, joblog.Neighbours(v.Evidence), c.reason, c.figures)
		}
	}
}

func TestAWrappedMessageKeepsItsArithmetic(t *testing.T) {
	const message = oom + " GPU 0 has a total capacity of 23.65 GiB of which 1.10 GiB is free. Including non-PyTorch memory, this process " +
		"has 22.50 GiB memory in use. Of the allocated memory 11.00 GiB is allocated by PyTorch, and 10.25 GiB is reserved by PyTorch but " +
		"unallocated. If reserved but unallocated memory is large try setting PYTORCH_CUDA_ALLOC_CONF"
	want := judge(traceback("", message)).OOM
	if got, _ := want.Get(); got.Reason != state.Fragmentation {
		t.Fatalf("on one line it gives %+v", got)
	}
	wrapped := []string{strings.Replace(message, "10.25", "1\n0.25", 1)}
	for width := 50; width <= 200; width += 10 {
		wrapped = append(wrapped, ansi.Wordwrap(message, width, ""))
	}
	for _, text := range wrapped {
		if got := judge(traceback("", text)).OOM; got != want {
			t.Errorf("got %+v from %s", got, text)
		}
	}
	if got := judge(traceback("", oom) + "patient 7 has 2.00 GiB of scans\n").Evidence; got != oom {
		t.Errorf("other output is joined: %s", got)
	}
}

func TestADroppedDownloadIsTheJobsOwnError(t *testing.T) {
	v := judge(traceback("[rank1]: ", "requests.exceptions.ConnectionError: Connection reset by peer"))
	if v.Basis != state.FirstHand || v.Rank.Or(none) != 1 || !v.Site.Known() {
		t.Errorf("got %+v", v)
	}
}

func frames(prefix string, files ...string) string {
	text := prefix + "Traceback (most recent call last):\n"
	for i, file := range files {
		text += fmt.Sprintf("%s  File %q, line %d, in f\n%[1]s    raise SignalException(patient)\n", prefix, file, i+1)
	}
	return text
}

func TestSites(t *testing.T) {
	const image = "/opt/lib/python3.12/site-packages/PIL/Image.py"
	for log, want := range map[string]string{
		frames("", "train.py", "model.py", torchFile) + oom:                                              "model.py:2",
		frames("", "train.py", "data.py", image, image) + "OSError: truncated":                           "Image.py:4, from data.py:2",
		frames("[rank1]: ", "a.py") + frames("[rank0]: ", "b.py") + "[rank1]: " + oom:                    "a.py:1",
		frames("", "a.py") + "KeyError: Caught KeyError\nOriginal " + frames("", "b.py") + "KeyError: 1": "b.py:1",
		"╭─ Traceback (most recent call last) ─╮\n│ /w/model.py:41 in forward │\n╰──╯\n" + oom:           "model.py:41",
		frames("[rank0]: ", "a.py") + "[rank0]: " + peerClosed:                                           "-",
	} {
		if got := humanize.Maybe(judge(log).Site, humanize.Site); got != want {
			t.Errorf("got %s, want %s, from %s", got, want, log)
		}
		if text := strings.Join(joblog.Excerpt(log), "\n"); strings.Contains(text, "patient") {
			t.Errorf("a source line is kept: %s", text)
		}
	}
}

// Older excerpts have no tracebacks, and an empty string for each ordinary line.
func TestExcerptsOfOlderRecordings(t *testing.T) {
	const gaveUp = "E0302 api.py:1002] failed (exitcode: 1) local_rank: 1 (pid: 16249)"
	for want, excerpt := range map[string][]string{
		oom:          {"[rank0]: " + peerClosed, "[rank1]: " + oom, "", "", "", "", gaveUp, "Root Cause", "  rank      : 1 (local_rank: 1)"},
		"OSError: 2": {"KeyError: 1", "OSError: 2", ""},
		"":           {oom, "", "", ""},
	} {
		if got := joblog.Judge(excerpt).Evidence; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzExcerptAndJudge(f *testing.F) {
	for _, c := range slices.Concat(plainCases(), firstErrorCases(), outlivedCases(), outsideCases()) {
		f.Add(sanitize.Clip(c.log, 2000))
	}
	f.Fuzz(func(t *testing.T, log string) {
		excerpt := joblog.Excerpt(log)
		isUnfit := func(line string) bool { return len(line) > 1600 || sanitize.Clean(line) != line }
		if len(excerpt) > 200 || slices.ContainsFunc(excerpt, isUnfit) {
			t.Errorf("the excerpt is %q", excerpt)
		}
		// A recording may hold any lines.
		for _, v := range []state.Verdict{joblog.Judge(excerpt), joblog.Judge(strings.Split(log, "\n"))} {
			if v.Cause == "" || v.Rank.Or(0) < 0 || (v.Cause == state.UnknownCause) != (v.Evidence == "") {
				t.Errorf("the verdict is %+v", v)
			}
		}
	})
}

func BenchmarkExcerpt(b *testing.B) {
	const tailBytes = 256 << 10
	for name, unit := range map[string]string{"steps": steps(1), "bars": bar, "errors": traceback("[rank1]: ", peerClosed)} {
		tail := strings.Repeat(unit, tailBytes/len(unit)) + traceback("[rank1]: ", oom) + torchrunGivesUp(1, 1)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				joblog.Judge(joblog.Excerpt(tail))
			}
		})
	}
}
