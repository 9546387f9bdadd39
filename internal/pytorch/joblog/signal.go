package joblog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

type signal struct {
	number      int // on Linux, whatever machine reads the log
	name, words string
}

var signals = []signal{
	{1, "SIGHUP", "Hangup"},
	{2, "SIGINT", "Interrupt"},
	{3, "SIGQUIT", "Quit"},
	{4, "SIGILL", "Illegal instruction"},
	{6, "SIGABRT", "Aborted"},
	{7, "SIGBUS", "Bus error"},
	{8, "SIGFPE", "Floating point exception"},
	{9, "SIGKILL", "Killed"},
	{10, "SIGUSR1", "User defined signal 1"},
	{11, "SIGSEGV", "Segmentation fault"},
	{12, "SIGUSR2", "User defined signal 2"},
	{13, "SIGPIPE", "Broken pipe"},
	{14, "SIGALRM", "Alarm clock"},
	{15, "SIGTERM", "Terminated"},
	{24, "SIGXCPU", "CPU time limit exceeded"},
	{25, "SIGXFSZ", "File size limit exceeded"},
}

// signalNamed takes a number, a name, or the C library's words.
func signalNamed(text string) string {
	at := slices.IndexFunc(signals, func(s signal) bool {
		return text == strconv.Itoa(s.number) || text == s.name || strings.EqualFold(text, s.words)
	})
	switch {
	case at >= 0:
		return signals[at].name
	case strings.HasPrefix(text, "SIG"):
		return text
	}
	return "signal " + text
}

func bySignal(text string) state.Verdict {
	name := signalNamed(text)
	if name == "SIGINT" || name == "SIGTERM" {
		return state.Verdict{Cause: state.Stopped, Signal: name}
	}
	return state.Verdict{Cause: state.Signalled, Signal: name}
}

// OfStatus says what an exit status alone shows.
func OfStatus(status sample.ExitStatus) state.Verdict {
	// A shell adds this to the signal that killed its command.
	const shellBase = 128
	verdict := state.Verdict{Cause: state.Exception}
	switch {
	case status.Signal != 0:
		return bySignal(strconv.Itoa(status.Signal))
	case status.Code == 0:
		verdict.Cause = state.Finished
	case slices.Contains([]int{1, 2, 6, 7, 9, 11, 15}, status.Code-shellBase):
		verdict = bySignal(strconv.Itoa(status.Code - shellBase))
	}
	verdict.ExitCode = opt.Of(status.Code)
	return verdict
}

// ofReport reads a status as a launcher prints it. Python's negative codes are signals.
func ofReport(status string) state.Verdict {
	code, err := strconv.Atoi(status)
	switch {
	case status == "" || err == nil && code == 0:
		return state.Verdict{Cause: state.Exception}
	case err != nil:
		return bySignal(strings.TrimPrefix(status, "signal "))
	case code < 0:
		return bySignal(status[1:])
	}
	return OfStatus(sample.ExitStatus{Code: code})
}
