// Package joblog finds, in the tail of a job's stderr, why it ended.
package joblog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	maxLines     = 200
	maxLineBytes = 600
	// A job that prints this many ordinary lines after an error has lived through it.
	survivalLines = 3
	// The peers of a failed rank print fewer than this before their launcher gives up.
	maxPeerLines = 30
)

var (
	colour  = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	prefix  = regexp.MustCompile(`^(?:\[[\w,]+\](?:<stderr>)?: ?|\d+: )+`) // [rank1]: [default1]: and srun --label
	rankTag = regexp.MustCompile(`\[rank(\d+)\]|\[Rank (\d+)\]`)
	// PyTorch puts this before each line of an uncaught exception, and of its own log.
	torchTag  = regexp.MustCompile(`\[rank\d+\]:`)
	exception = anyOf(`^[\w.]*(Error|Exception|Interrupt)(:|$)`, `^\s*what\(\): `, `^Cuda failure`)
	// An exception may have any name, such as StopIteration. Only its place after a traceback's frames marks it.
	anyName = regexp.MustCompile(`^[A-Za-z_][\w.<>]*(: |$)`)
	// What launchers print only when they give a job up.
	gaveUp = anyOf(`failed \(exitcode: `, `^[\w.]*(ChildFailedError|ProcessRaisedException|ProcessExitedException)`,
		`exits with return code = -?[1-9]`, `^(mpirun|mpiexec|prterun) (detected|noticed) that`,
		`^srun: error: .*Exited with exit code`, `Child process with PID \d+ terminated with code`)
	// Who failed first, by torchrun's root cause and by mp.spawn's or Lightning's report.
	firstFailed = anyOf(`^\s*rank\s+: (\d+)`, `-- Process (\d+) terminated`, `process (\d+) terminated with`, `^\[rank: (\d+)\] Child process`)
	lostPeer    = anyOf(`Connection (closed|reset) by peer`, `remote process exited`)
	cudaOOM     = anyOf(`CUDA out of memory`, `CUDA error: out of memory`, `(CUBLAS|CUDNN)_STATUS_ALLOC_FAILED`, `Cuda failure.*out of memory`)
	hostOOM     = anyOf(`oom[-_]kill event`, `DefaultCPUAllocator: (can't|not enough)`, `^MemoryError`)
	ncclTimeout = anyOf(`Watchdog caught collective operation timeout`, `NCCL.*(timed out|[Tt]imeout.*ran for)`)
	cancelled   = regexp.MustCompile(`\*\*\* (JOB|STEP) .*CANCELLED AT`)
	signalled   = anyOf(`^[\w.]*SignalException`, `^KeyboardInterrupt`, `Received .*death signal`, `Detected KeyboardInterrupt`,
		`failed \(exitcode: -(2|15)\)`, `terminated with signal SIG(INT|TERM)`, cancelled.String())
	// What a dying job prints around its errors. It is no sign of life.
	errorNoise = anyOf(`^\s`, `^$`, `^[-=]{5}`, `^Traceback`, `^During handling`, `^The above`, `^Original Traceback`, `^Failures:`,
		`^\[?[WEI]\d{3,4} `, `^frame #`, `^Exception `, `^terminate called`, `FAILED$`, `[Ww]arn`, `WARN`, `^wandb:`, `^srun:`,
		`^slurmstepd:`, `^\[\d+\]:`, `^CUDA kernel errors`, `^For debugging`, `^Compile with`, `^Search for`, `Killing subprocess`)
)

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

const rootCause = "Root Cause"

// Excerpt reduces the tail of a log to its errors, masked. A line of ordinary output becomes an empty string,
// so that what a job prints is never stored.
func Excerpt(tail string) []string {
	var kept []string
	ordinary := 0     // lines of ordinary output since the last error
	ignored := 0      // exceptions still to come that Python said it ignores
	inFrames := false // of a traceback
	// A progress bar redraws itself after a carriage return, and each redraw is a sign of life.
	for line := range strings.FieldsFuncSeq(tail, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = colour.ReplaceAllString(line, "")
		tag := torchTag.FindStringIndex(line)
		if tag != nil && !exception.MatchString(line) { // maybe after a progress bar that left no newline
			line = line[tag[0]:]
		}
		bare := prefix.ReplaceAllString(line, "")
		raised := exception.MatchString(bare) || (inFrames && anyName.MatchString(bare))
		inFrames = strings.HasPrefix(bare, "Traceback") || (inFrames && strings.HasPrefix(bare, " "))
		switch {
		case strings.HasPrefix(bare, "Exception ignored"): // by Python itself, in a destructor or at exit
			ignored++
		case ignored > 0 && raised:
			ignored--
		case raised || isClue(bare):
			kept = append(kept, sanitize.Clip(sanitize.Line(line), maxLineBytes))
			ordinary = 0
		case tag == nil && !errorNoise.MatchString(bare):
			ignored = 0
			if len(kept) > 0 && ordinary < maxPeerLines {
				kept = append(kept, "")
				ordinary++
			}
		}
	}
	return slices.Clone(kept[max(len(kept)-maxLines, 0):])
}

// isClue reports whether a line that is no exception still says how a job ended.
func isClue(line string) bool {
	return strings.HasPrefix(line, rootCause) || slices.ContainsFunc(
		[]*regexp.Regexp{gaveUp, firstFailed, hostOOM, ncclTimeout, signalled},
		func(pattern *regexp.Regexp) bool { return pattern.MatchString(line) })
}

// Judge reads an Excerpt. Its cause is Unknown where the log shows no fatal error.
func Judge(excerpt []string) state.Verdict {
	lines := fatalLines(excerpt)
	culprit := firstToFail(lines)
	best := state.Verdict{Cause: state.UnknownCause}
	for _, line := range lines {
		bare := strings.TrimSpace(prefix.ReplaceAllString(line, ""))
		if best.Cause != state.UnknownCause && cancelled.MatchString(bare) {
			break // Slurm cancels a step because a task has failed, and the rest follows from that
		}
		v := state.Verdict{Cause: causeOf(bare), Rank: firstNumber(rankTag, line), Evidence: bare}
		if v.Outweighs(best) || (v.Cause == best.Cause && isBetterEvidence(v, best, culprit)) {
			best = v
		}
	}
	switch {
	case best.Cause == state.UnknownCause:
		return state.Verdict{Cause: state.UnknownCause}
	case best.Cause == state.Stopped:
		best.Rank = opt.Value[int]{}
	case culprit.Known() && (!best.Rank.Known() || best.Cause == state.Exception):
		best.Rank = culprit
	case lostPeer.MatchString(best.Evidence): // the rank that says so is the one that did not fail
		best.Rank = opt.Value[int]{}
	}
	return best
}

// isBetterEvidence compares a line with an earlier one of the same cause.
func isBetterEvidence(v, earlier state.Verdict, culprit opt.Value[int]) bool {
	switch {
	case gaveUp.MatchString(v.Evidence):
		return false
	case gaveUp.MatchString(earlier.Evidence):
		return true
	case v.Rank == earlier.Rank: // of a chain of exceptions, the last is the fatal one
		return v.Cause == state.Exception
	case !culprit.Known():
		return lostPeer.MatchString(earlier.Evidence)
	}
	return v.Rank == culprit
}

// fatalLines drops the errors that the job lived through. Peers may print on after a fatal one, so where a
// launcher then gives up, the errors just before that output count too.
func fatalLines(excerpt []string) []string {
	start := 0    // where the last group of errors begins
	previous := 0 // and the group before it, while that may still be the cause
	ordinary := 0
	for i, line := range excerpt {
		if line != "" {
			ordinary = 0
			continue
		}
		ordinary++
		switch ordinary {
		case survivalLines:
			previous = start
			start = i + 1
		case maxPeerLines:
			previous = start
		}
	}
	last := excerpt[start:]
	explains := func(line string) bool {
		bare := prefix.ReplaceAllString(line, "")
		return !gaveUp.MatchString(bare) && !cancelled.MatchString(bare) && causeOf(bare) != state.UnknownCause
	}
	givesUp := func(line string) bool { return gaveUp.MatchString(prefix.ReplaceAllString(line, "")) }
	if slices.ContainsFunc(last, givesUp) && !slices.ContainsFunc(last, explains) {
		return excerpt[previous:]
	}
	return last
}

func causeOf(line string) state.Cause {
	switch {
	case signalled.MatchString(line):
		return state.Stopped
	case hostOOM.MatchString(line):
		return state.HostOOM
	case ncclTimeout.MatchString(line):
		return state.NCCLTimeout
	case !exception.MatchString(line) && !anyName.MatchString(line) && !gaveUp.MatchString(line):
		return state.UnknownCause
	case cudaOOM.MatchString(line):
		return state.CUDAOOM
	}
	return state.Exception
}

func firstToFail(lines []string) opt.Value[int] {
	if at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, rootCause) }); at >= 0 {
		lines = lines[at:]
	}
	for _, line := range lines {
		if rank := firstNumber(firstFailed, prefix.ReplaceAllString(line, "")); rank.Known() {
			return rank
		}
	}
	return opt.Value[int]{}
}

func firstNumber(pattern *regexp.Regexp, line string) opt.Value[int] {
	for _, group := range pattern.FindStringSubmatch(line) {
		if n, err := strconv.Atoi(group); err == nil {
			return opt.Of(n)
		}
	}
	return opt.Value[int]{}
}
