package joblog

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// kind is what a line says of a job's end.
type kind int

const (
	nothing kind = iota
	exception
	gpuFull
	hostFull
	timedOut  // a rank waited too long in a collective
	gotStuck  // NCCL's watchdog itself hung
	gotSignal // a process says which signal reached it or its worker
	interrupted
	aftermath // what a rank raises because something else has failed

	// What a launcher or a shell says of a process that has ended.
	reported
	relayed // mp.spawn's, which the rank's own error follows

	// What Slurm says.
	cancelled
	expired // a time limit, or pre-emption
	taskFailed
	oomKilled
	nodeFailed

	// Parts of torchrun's report.
	rootCause
	listedRank
	listedStatus
	closedPeer

	// exiting is what Hydra prints after an error that it has caught, before it exits with 1.
	exiting
)

func (k kind) isSlurms() bool { return cancelled <= k && k <= nodeFailed }

// form is one way to say something. The word is in every such line, and spares most lines the pattern.
type form struct {
	kind    kind
	word    string
	pattern pattern // may be nil; its group is a signal or an exit status
}

const (
	trainer    = `(?:python|torchrun|deepspeed|accelerate|srun|mpirun)`
	signalWord = `(Killed|Segmentation fault|Bus error|Aborted|Terminated|Hangup|Illegal instruction|Floating point exception)`
)

// A shell also tells of monitors that a script kills as it ends, so a command must look like training.
var shellReport = anyOf(`^`+signalWord+`(?: \(core dumped\))?\s*$`,
	`^(?:\S+: line \d+: +\d+ |\[\d+\][+-]? +)?`+signalWord+`(?:  | +\(core dumped\)).*(?:`+trainer+`|\$)`)

// forms stand on a line of their own, or in an exception's message. The first that fits counts.
var forms = []form{
	{nodeFailed, "DUE TO NODE FAILURE", nil},
	{nodeFailed, "Node failure on", anyOf(`error: Node failure on`)},
	{taskFailed, "DUE TO TASK FAILURE", nil},
	{expired, "CANCELLED AT", anyOf(`\*\*\* (?:JOB|STEP) .* DUE TO (?:TIME LIMIT|PREEMPTION|JOB REQUEUE)`)},
	{cancelled, "CANCELLED AT", anyOf(`\*\*\* (?:JOB|STEP) `)},
	{oomKilled, "kill event", anyOf(`oom[-_]kill event`)},
	{oomKilled, "Out Of Memory", anyOf(`^srun: error: .*tasks? [\d,-]+: Out Of Memory`)},
	{oomKilled, " memory limit", anyOf(`error: (?:(?:Job|Step) \S+ exceeded memory limit|Exceeded job memory limit\s*$)`)},

	{reported, "failed (exitcode: ", anyOf(`failed \(exitcode: (-?\d+)`)},
	{reported, "ChildFailedError", anyOf(`^[\w.]*ChildFailedError`)},
	{reported, "exits with return code", anyOf(`exits with return code = (-?[1-9]\d*)`)},
	{reported, "terminated with", anyOf(`process \d+ terminated with (?:signal (SIG\w+)|exit code (\d+))`, `PID \d+ terminated with code (-?\d+)`)},
	{reported, "CalledProcessError", anyOf(`^[\w.]*CalledProcessError: .*` + trainer + `.*(?:<Signals\.(SIG\w+)|exit status (\d+))`)},
	{reported, " that ", anyOf(`^(?:mpirun|mpiexec|prterun) (?:detected|noticed) that(?:.* exited on (signal \d+))?`)},
	{reported, "srun: error: ", anyOf(`tasks? [\d,-]+: (?:Exited with exit code (\d+)|` + signalWord + `)`)},
	{reported, "Killed", shellReport},
	{reported, "Segmentation fault", shellReport},
	{reported, "Bus error", shellReport},
	{reported, "Aborted", shellReport},
	{reported, "Terminated", shellReport},
	{reported, "Hangup", shellReport},
	{reported, "(core dumped)", shellReport},
	{relayed, "ProcessRaisedException", anyOf(`^[\w.]*ProcessRaisedException`)},
	{relayed, "-- Process ", anyOf(`^-- Process \d+ terminated`)},
	{rootCause, "Root Cause", anyOf(`^Root Cause`)},
	{listedRank, "rank ", anyOf(`^\s*rank\s+: (\d+)`)},
	{listedStatus, "exitcode ", anyOf(`^\s*exitcode\s+: (-?\d+)`)},
	{closedPeer, "closing signal", anyOf(`Sending process \d+ closing signal`)},
	{exiting, "Set the environment variable HYDRA_FULL_ERROR=1", nil},

	{gotSignal, "death signal", anyOf(`Received (?:Signals\.)?(\w+) death signal`)},
	{gotSignal, "SignalException", anyOf(`^[\w.]*SignalException.*got signal: (\d+)`)},
	{gotSignal, "is killed by signal", anyOf(`DataLoader worker .* is killed by signal: ` + signalWord)},
	{gotSignal, "ERROR: Unexpected ", anyOf(`Unexpected (bus error|segmentation fault) encountered in worker`)},
	{gotSignal, "Fatal Python error", anyOf(`^Fatal Python error: ` + signalWord)},
	{gotSignal, "Caught signal", anyOf(`\] Caught signal (\d+) \(`)},
	{gotSignal, "eceived SIG", anyOf(`Main process received (SIG[A-Z]+)`, `^\[rank: \d+\] Received (SIGTERM)`)},
	{interrupted, "KeyboardInterrupt", anyOf(`^KeyboardInterrupt`, `Detected KeyboardInterrupt`)},
	{interrupted, "Exception", anyOf(`^[\w.]*(?:Signal|SIGTERM)Exception`)},
	{interrupted, controlC, anyOf(`^\^C$`)},

	{timedOut, "Watchdog caught collective operation timeout", nil},
	{timedOut, "ran for", anyOf(`NCCL.*[Tt]imeout.*ran for`)},
	{timedOut, "Timed out waiting", anyOf(`Timed out waiting \d+ms for (?:send|recv) operation`)},
	{timedOut, "retrieving ncclUniqueId", anyOf(`[Tt]imeout`)},
	{gotStuck, "watchdog got stuck for", nil},
	{gotStuck, "Heartbeat monitor timed out", nil},
	{aftermath, "NCCL operations have failed or timed out", nil},
	{aftermath, "Tried to allocate more than 1EB", nil}, // a size that was read from an aborted collective

	{hostFull, "DefaultCPUAllocator: ", anyOf(`DefaultCPUAllocator: (?:can't|not enough)`)},
	{gpuFull, "Failed to CUDA calloc", nil},
	{gpuFull, "out of memory", anyOf(`Cuda failure.*out of memory`, `^(?i:CUDA (?:runtime |driver )?error).*out of memory`,
		`^Error out of memory at line`, `^[: ]*CUDA out of memory\. Tried to allocate`)},
}

var (
	exceptionLine = beginsWith(`[\w.]*(?:Error|Exception|Interrupt)(?:\([\w.]+\))?(?::|$)`, `\s*what\(\): `, `Cuda failure`)
	// An exception may have any name, such as StopIteration. Only its place after a traceback's frames marks it.
	anyException = anyOf(`^(?:[A-Z]\w*|[A-Za-z_]\w*\.[\w.<>]+)(?:: |:?$)`)

	// These are looked for in exceptions only, since a job that warns of them lives on.
	saysHostFull = anyOf(`running low on memory`, `HOST_ALLOCATION_FAILED`, `Cannot allocate memory`,
		`^(?:numpy\S*)?MemoryError(?::? *$|: Unable)`, `std::bad_alloc\s*$`, `java\.lang\.OutOfMemoryError`)
	saysGPUFull = anyOf(`(?i:(?:cuda|cudnn|cublas|hip|triton|gpu|nccl|cupy|device).*(?:out[ _]?of[ _]?memory|(?-i:\bOOM\b)))`,
		`(?i:out[ _]of[ _]memory.*(?:cuda|gpu|device))`, `OutOfMemoryError`, `CU[A-Z]+_\w*ALLOC(?:ATION)?_FAILED`, `cudaErrorMemoryAllocation`,
		`(?:RESOURCE_EXHAUSTED|Resource ?[Ee]xhausted).*(?:OOM|memory|allocat)`, `Failed to allocate memory for requested buffer`,
		`No available memory for the cache blocks`, `Free memory on device .* less than desired`, `larger than the available KV cache`,
		`can be stored in KV cache`, `Workspace can't be allocated`, `No executable batch size found`)
	saysAftermath = anyOf(`Connection (?:closed|reset) by (?:remote )?peer`, `remote process exited`, `ncclRemoteError`, `Broken pipe`,
		`NCCL communicator was aborted`, `Rendezvous(?:Connection|Closed)Error`, `[Ff]ailed to recv`, `Connection was likely closed`,
		`exited unexpectedly`, `^EOFError:? *$`, `BrokenProcessPool`, `has abruptly died`, `Engine core initialization failed`, `EngineDeadError`)
	// The peer that these lose is a server, and no rank.
	ofWebClient = anyOf(`^(?:requests|urllib3?|http|httpx|httpcore|aiohttp|botocore|huggingface_hub)\.`)
)

// errorWords are in every line that can begin an error, but for those of the forms.
var errorWords = []string{"Error", "Exception", "Interrupt", "Traceback", `File "`, "what()", "Cuda failure", "Logging error"}

// mayBeginError is a quick test, which nearly all of a job's output fails.
func mayBeginError(line string) bool {
	return hasErrorWord(line) || slices.ContainsFunc(forms, func(f form) bool { return strings.Contains(line, f.word) })
}

func hasErrorWord(line string) bool {
	return slices.ContainsFunc(errorWords, func(word string) bool { return strings.Contains(line, word) })
}

// classify takes a line without its prefix. The detail is a signal or an exit status, as the line spells it.
func classify(bare string, raised bool) (k kind, detail string) {
	for _, f := range forms {
		switch {
		case !strings.Contains(bare, f.word):
		case f.pattern == nil:
			return f.kind, ""
		case f.pattern.matches(bare):
			return f.kind, f.pattern.capture(bare)
		}
	}
	switch {
	case !raised:
		return nothing, ""
	case saysHostFull.matches(bare):
		return hostFull, ""
	case saysGPUFull.matches(bare):
		return gpuFull, ""
	case strings.HasPrefix(bare, "MemoryError"):
		return hostFull, ""
	case saysAftermath.matches(bare) && !ofWebClient.matches(bare):
		return aftermath, ""
	}
	return exception, ""
}

// prefix is what launchers and log collectors put before each line.
var prefix = anyOf(`^(?:` + strings.Join([]string{
	`\[[\w,]+\](?:<std(?:err|out)>)?: ?`, // [rank1]: [default1]: and mpirun --tag-output
	` {0,3}\d+: `,                        // srun --label
	`[a-z\d][a-z\d.-]*\d: `,              // pdsh's host
	`\([^()]*pid=\d+[^()]*\) `,           // Ray and vLLM
	`ERROR \d\d-\d\d [\d:]+ \[?[\w./]+:\d+\] `,
	`\[?\d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?\]? `,
}, "|") + `)+`)

func cutPrefix(line string) (head, bare string) {
	head = prefix().FindString(line)
	return head, line[len(head):]
}

var (
	// PyTorch puts this before each line of an uncaught exception, and of its own log.
	torchTag = anyOf(`\[rank(\d+)\]:`)
	// NCCL's own count is within a process group, so it is the second choice.
	groupRank = anyOf(`[\[ ]Rank (\d+)\]`)
)

func rankOf(line string) opt.Value[int] {
	if rank := torchTag.number(line); rank.Known() {
		return rank
	}
	return groupRank.number(line)
}
