// Package joblog finds, in the tail of a job's stderr, why it ended.
package joblog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/opt"
	"github.com/ddptop/ddptop/internal/safetext"
)

// Cause is why a job ended.
type Cause string

// The causes, as JSON spells them. A log can show all but LikelyOOM.
const (
	CUDAOOM     Cause = "cuda_oom"
	HostOOM     Cause = "host_oom"
	NCCLTimeout Cause = "nccl_timeout"
	Exception   Cause = "exception"
	Stopped     Cause = "stopped"
	LikelyOOM   Cause = "likely_oom"
	Unknown     Cause = "unknown"
)

// Failed reports whether the cause is worth a finding.
func (c Cause) Failed() bool { return c != Stopped && c != Unknown && c != "" }

const (
	mostLines     = 200
	mostLineBytes = 600
	// A job that prints this many ordinary lines after an error has lived through it.
	linesOfLife = 3
)

var (
	colour    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	prefix    = regexp.MustCompile(`^(?:\[[\w,]+\](?:<stderr>)?: ?|\d+: )+`) // [rank1]: [default1]: and srun --label
	rankTag   = regexp.MustCompile(`\[rank(\d+)\]|\[Rank (\d+)\]`)
	exception = regexp.MustCompile(`^(?:[\w.]*(?:Error|Exception|Interrupt)(?::|$)|\s*what\(\): )`)
	// What torchrun and mp.spawn print only when they give a job up.
	gaveUp = regexp.MustCompile(`failed \(exitcode: |ChildFailedError|ProcessRaisedException|ProcessExitedException`)
	// Who failed first, by torchrun's root cause and by mp.spawn's report.
	firstFailed = regexp.MustCompile(`^\s*rank\s+: (\d+)|-- Process (\d+) terminated|process (\d+) terminated with`)
	cudaOOM     = regexp.MustCompile(`CUDA out of memory|CUDA error: out of memory|CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED|Cuda failure.*out of memory`)
	hostOOM     = regexp.MustCompile(`oom[-_]kill event|DefaultCPUAllocator: (can't|not enough)|^MemoryError`)
	ncclTimeout = regexp.MustCompile(`Watchdog caught collective operation timeout|NCCL.*(timed out|[Tt]imeout.*ran for)`)
	signalled   = regexp.MustCompile(`SignalException|^KeyboardInterrupt|Received .*death signal|\*\*\* (JOB|STEP) .*CANCELLED AT`)
	// What a dying job prints around its errors. It is no sign of life.
	wreckage = regexp.MustCompile(`^\s|^$|^[-=]{5}|^Traceback|^During handling|^The above|^Original Traceback|^Failures:|^\[?[WEI]\d{3,4} |` +
		`^frame #|^Exception |^terminate called|FAILED$|[Ww]arn|WARN|^wandb:|^srun:|^slurmstepd:|^\[\d+\]:|^CUDA kernel errors|^For debugging|^Compile with|^Search for`)
)

const rootCause = "Root Cause"

// Excerpt reduces the tail of a log to its errors, masked. A line of ordinary output becomes an empty string,
// so that what a job prints is never stored.
func Excerpt(tail string) []string {
	var kept []string
	ordinary := 0
	for line := range strings.Lines(tail) {
		line = strings.TrimRight(line, "\r\n")
		line = colour.ReplaceAllString(line[strings.LastIndex(line, "\r")+1:], "")
		if tag := strings.Index(line, "[rank"); tag > 0 { // after a progress bar that left no newline
			line = line[tag:]
		}
		bare := prefix.ReplaceAllString(line, "")
		switch {
		case telling(bare):
			kept, ordinary = append(kept, safetext.Clip(safetext.Line(line), mostLineBytes)), 0
		case len(kept) > 0 && ordinary < linesOfLife && !wreckage.MatchString(bare):
			kept, ordinary = append(kept, ""), ordinary+1
		}
	}
	return slices.Clone(kept[max(len(kept)-mostLines, 0):])
}

func telling(line string) bool {
	return strings.HasPrefix(line, rootCause) || slices.ContainsFunc(
		[]*regexp.Regexp{exception, gaveUp, firstFailed, hostOOM, ncclTimeout, signalled},
		func(pattern *regexp.Regexp) bool { return pattern.MatchString(line) })
}

// Verdict is what an excerpt says.
type Verdict struct {
	Cause    Cause
	Rank     opt.Value[int] // the one that failed first
	Evidence string
}

// Outweighs reports whether v explains more than other. Peers of a failed rank raise errors of their own.
func (v Verdict) Outweighs(other Verdict) bool {
	order := []Cause{Exception, NCCLTimeout, Stopped, HostOOM, CUDAOOM}
	return slices.Index(order, v.Cause) > slices.Index(order, other.Cause)
}

// Judge reads an Excerpt. Its cause is Unknown where the log shows no fatal error.
func Judge(excerpt []string) Verdict {
	lines := lastWords(excerpt)
	best, culprit := Verdict{Cause: Unknown}, firstToFail(lines)
	for _, line := range lines {
		bare := strings.TrimSpace(prefix.ReplaceAllString(line, ""))
		v := Verdict{Cause: causeOf(bare), Rank: firstNumber(rankTag, line), Evidence: bare}
		byCulprit := v.Cause == best.Cause && culprit.Known() && v.Rank == culprit && !gaveUp.MatchString(bare)
		if v.Outweighs(best) || byCulprit || v.Cause == best.Cause && gaveUp.MatchString(best.Evidence) && !gaveUp.MatchString(bare) {
			best = v
		}
	}
	switch {
	case best.Cause == Unknown:
		return Verdict{Cause: Unknown}
	case best.Cause == Stopped:
		best.Rank = opt.Value[int]{}
	case culprit.Known() && (!best.Rank.Known() || best.Cause == Exception):
		best.Rank = culprit
	}
	return best
}

// lastWords drops the errors that the job lived through. Peers may print on after a fatal one, so where a
// launcher then gives up, the errors just before that output count too.
func lastWords(excerpt []string) []string {
	start, previous, ordinary := 0, 0, 0
	for i, line := range excerpt {
		if ordinary++; line != "" {
			ordinary = 0
		}
		if ordinary == linesOfLife {
			start, previous = i+1, start
		}
	}
	last := excerpt[start:]
	if slices.ContainsFunc(last, gaveUp.MatchString) && !slices.ContainsFunc(last, func(line string) bool {
		return !gaveUp.MatchString(line) && causeOf(prefix.ReplaceAllString(line, "")) != Unknown
	}) {
		return excerpt[previous:]
	}
	return last
}

func causeOf(line string) Cause {
	switch {
	case signalled.MatchString(line):
		return Stopped
	case hostOOM.MatchString(line):
		return HostOOM
	case ncclTimeout.MatchString(line):
		return NCCLTimeout
	case !exception.MatchString(line) && !gaveUp.MatchString(line):
		return Unknown
	case cudaOOM.MatchString(line):
		return CUDAOOM
	}
	return Exception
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
