package trainlog

import (
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/pytorch/progress"
)

// run is one start of a job.
type run struct {
	began, ended time.Time // zero if it dates no line
	progress     opt.Value[sample.Progress]
	errors       []string // a joblog.Excerpt
	hasEnd       bool     // its errors say how it ended
}

func (r run) progressAt(at time.Time) opt.Value[sample.Progress] {
	last, ok := r.progress.Get()
	last.At = at
	return opt.If(last, ok)
}

// log cuts lines into runs. Package joblog judges how each ended, but is too slow to be shown every line,
// so it sees only the text around lines of trouble.
type log struct {
	location    *time.Location
	runs        []run
	droppedRuns int

	// Of the present run:
	reader  progress.Reader
	times   timeSpan
	ending  ending
	trouble trouble
}

// trouble is what has come since the last step.
type trouble struct {
	seen           bool
	launcherGaveUp bool
	times          timeSpan // of the run, up to the last line of trouble
}

// gaveUpWords are printed once the ranks have gone. Slurm's are not among them: a job that it cancels trains on for a while.
var gaveUpWords = []string{"failed (exitcode", "ChildFailedError", "ProcessRaisedException", "ProcessExitedException", "exits with return code"}

// startBanner is in the first lines that torchrun prints.
const startBanner = "Setting OMP_NUM_THREADS"

func containsAny(line string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
}

func (l *log) take(line string) {
	if l.trouble.seen && strings.Contains(line, startBanner) {
		l.endRunInTrouble(l.reader.Latest())
	}
	before := l.reader.Latest()
	l.reader.Read(line, time.Time{})
	now := l.reader.Latest()
	hasMoved := counters(now) != counters(before)
	if hasMoved && (l.trouble.launcherGaveUp || l.trouble.seen && wentBack(before, now)) {
		l.endRunInTrouble(before)
		l.reader.Read(line, time.Time{})
	}
	if hasMoved {
		l.trouble = trouble{}
		l.ending.noteStep()
	}
	l.times.take(line)
	isTrouble := joblog.MayTellOfEnd(line)
	l.ending.add(line, isTrouble)
	if isTrouble {
		l.trouble = trouble{seen: true, launcherGaveUp: l.trouble.launcherGaveUp || containsAny(line, gaveUpWords), times: l.times}
	}
}

func counters(p opt.Value[sample.Progress]) [2]opt.Value[int] {
	known := p.Or(sample.Progress{})
	return [2]opt.Value[int]{known.Epoch, known.Step}
}

// wentBack is true where the counters fell by more than a slow rank's would.
func wentBack(before, now opt.Value[sample.Progress]) bool {
	was := before.Or(sample.Progress{})
	is := now.Or(sample.Progress{})
	if was.Epoch.Known() && is.Epoch.Known() && was.Epoch != is.Epoch {
		return is.Epoch.Or(0) < was.Epoch.Or(0)
	}
	// With no epoch to tell, a bar starts again in each.
	isComparable := was.StepsAreOfRun || was.Epoch.Known() && is.Epoch.Known()
	return isComparable && is.Step.Known() && is.Step.Or(0) < was.Step.Or(0)*9/10
}

// endRunInTrouble starts a new run, unless the trouble was no fatal error. Counters also start again with a new fold or phase.
func (l *log) endRunInTrouble(last opt.Value[sample.Progress]) {
	ended := l.runOf(l.ending.upToTrouble(), l.trouble.times, last)
	l.trouble = trouble{}
	if !ended.hasEnd || !joblog.IsFatal(ended.errors) {
		return
	}
	l.keep(ended)
	l.reader = progress.Reader{}
	l.times = timeSpan{}
	l.ending = ending{}
}

func (l *log) runOf(ending string, times timeSpan, last opt.Value[sample.Progress]) run {
	r := run{progress: last, errors: joblog.Excerpt(ending)}
	r.began, r.ended = times.in(l.location)
	r.hasEnd = joblog.Judge(r.errors).Cause != state.UnknownCause
	return r
}

func (l *log) keep(r run) {
	if len(l.runs) == maxRuns {
		l.runs = slices.Delete(l.runs, 0, 1)
		l.droppedRuns++
	}
	l.runs = append(l.runs, r)
}

func (l *log) hasBegun() bool { return len(l.runs) > 0 || l.reader.Latest().Known() || l.trouble.seen }

// finish returns the runs. Beside a table, which may show the same job, one with no end tells nothing new.
func (l *log) finish(hasTables bool) []run {
	last := l.runOf(l.ending.whole(), l.times, l.reader.Latest())
	if last.hasEnd || last.progress.Known() && (!hasTables || len(l.runs) > 0) {
		l.keep(last)
	}
	return l.runs
}
