package follow

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// backlog is the end of what a place held when an attempt was first seen. Some may be an earlier run's.
type backlog struct {
	text    string
	written time.Time
	isPane  bool
}

const (
	// clockTolerance allows for a file server's clock. No rank gets as far as a GPU and fails sooner.
	clockTolerance = 5 * time.Second
	// terminalTimeStep is how coarsely the kernel notes a write to a terminal.
	terminalTimeStep = 8 * time.Second

	tracebackStart = "Traceback (most recent call last)"
)

var (
	// betweenRuns is what launchers print at a run's start, or at its end.
	betweenRuns = []string{"Setting OMP_NUM_THREADS", "failed (exitcode: ", "death signal", "KeyboardInterrupt", "CANCELLED AT", tracebackStart}
	// typedCommand is a shell's prompt with a command after it.
	typedCommand = regexp.MustCompile(`^[^|]{0,160}?(?:[$#❯➜]|[^\d\s]%| %) +[\w./~]`)
	rankTag      = regexp.MustCompile(`^(?:\d+: +)?(?:\[\w+\]:)*\[rank\d+\]:`)
)

// ownParts returns from where the text counts as the attempt's progress, and from where as its errors. The second
// is the stricter: a wrong step is soon put right by the next, and a wrong cause of death never.
func (b backlog) ownParts(attempt Attempt) (progressFrom, errorsFrom int) {
	if mark := strings.LastIndex(b.text, attempt.After); attempt.After != "" && mark >= 0 {
		progressFrom = mark + len(attempt.After)
	}
	sinceStart := b.written.Sub(attempt.Started)
	errorsFrom = len(b.text)
	if sinceStart >= clockTolerance {
		errorsFrom = progressFrom + lastMessage(b.text[progressFrom:])
	}
	if b.isPane {
		sinceStart += terminalTimeStep
	}
	if sinceStart < 0 {
		return len(b.text), len(b.text)
	}
	at := progressFrom
	for line := range strings.Lines(b.text[progressFrom:errorsFrom]) {
		at += len(line)
		isBoundary := slices.ContainsFunc(betweenRuns, func(sign string) bool { return strings.Contains(line, sign) })
		if isBoundary || b.isPane && typedCommand.MatchString(line) {
			progressFrom = at
		}
	}
	return progressFrom, errorsFrom
}

// lastMessage returns where the last line begins, or the traceback that it belongs to. A rank may have failed
// just before ddptop attached, while its peers still wait for it.
func lastMessage(text string) int {
	lineBefore := func(end int) (start int, line string) {
		trimmed := strings.TrimRight(text[:end], lineEnds)
		start = strings.LastIndexByte(trimmed, '\n') + 1
		return start, trimmed[start:]
	}
	last, line := lineBefore(len(text))
	isTagged := rankTag.MatchString(line)
	for start := last; start > 0; {
		start, line = lineBefore(start)
		if strings.Contains(line, tracebackStart) {
			return start
		}
		continues := strings.HasPrefix(line, " ") || isTagged && rankTag.MatchString(line)
		if !continues {
			break
		}
	}
	return last
}
