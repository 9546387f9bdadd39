package local

import (
	"bytes"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

const (
	logTimeout   = 300 * time.Millisecond // a log may be on a stalled mount
	logTailBytes = 256 << 10
	// An error or a kill that is older than this when a process ends is not why it ended.
	logFreshFor  = 30 * time.Minute
	killFreshFor = time.Minute
)

// Stops is what ddptop knows of ends at first hand: whom it has signalled, and how its own child ended. It is safe
// for concurrent use.
type Stops struct{ processes, statuses sync.Map }

// NoteExit hands over the status of a child, for its Exit. Call it before the child is reaped or straight after.
func (s *Stops) NoteExit(pid int, status sample.ExitStatus) { s.statuses.Store(pid, status) }

// Note records that a process is being stopped on purpose.
func (s *Stops) Note(id sample.ProcessID) { s.processes.Store(id, true) }

// exitWatch holds on to what will explain a process's end, since /proc forgets it at that moment.
// A nil exitWatch watches nothing.
type exitWatch struct {
	fs       *proc.FS
	stops    *Stops
	watched  map[sample.ProcessID]watched
	counters map[proc.OOMCounter]killCount
	opening  *deadline.Calls[sample.ProcessID, *jobLog]
	stalled  time.Time     // the look in which a log was last read in vain
	spent    time.Duration // since takeSpent, for the debug log
	// The ranks of a job mostly share one log and end together, so its excerpt is made once.
	lastTail    string
	lastExcerpt []string
}

type watched struct {
	log      *jobLog
	answered bool // whether it has a log
	counter  proc.OOMCounter
	handle   *proc.Handle
}

type jobLog struct {
	file *os.File
	from int64 // what was there before may be an earlier run's
}

type killCount struct {
	total, recent int
	rose          time.Time
}

func newExitWatch(fs *proc.FS, stops *Stops) *exitWatch {
	return &exitWatch{
		fs: fs, stops: stops, watched: map[sample.ProcessID]watched{}, counters: map[proc.OOMCounter]killCount{},
		opening: deadline.NewCalls[sample.ProcessID, *jobLog](deadline.NewBudget(logTimeout)),
	}
}

func (w *exitWatch) addSpent(since time.Time) { w.spent += time.Since(since) }

func (w *exitWatch) takeSpent() time.Duration {
	spent := w.spent
	w.spent = 0
	return spent
}

func (w *exitWatch) watch(processes map[int]*followed, now time.Time) {
	if w == nil {
		return
	}
	defer w.addSpent(time.Now())
	counters := map[proc.OOMCounter]killCount{}
	for pid, f := range processes {
		one, known := w.watched[f.ProcessID]
		if !known && !f.vital {
			continue
		}
		if !known {
			one = watched{counter: w.fs.OOMCounter(pid), handle: w.fs.OpenHandle(f.ProcessID)}
		}
		if !one.answered {
			one.log, one.answered = w.openLog(f.Program)
		}
		w.watched[f.ProcessID] = one
		if _, counted := counters[one.counter]; !counted {
			counters[one.counter] = w.count(one.counter, now)
		}
	}
	w.opening.Sweep()
	w.counters = counters
	w.lastTail = ""
	w.lastExcerpt = nil
}

func (w *exitWatch) count(counter proc.OOMCounter, now time.Time) killCount {
	count, known := w.counters[counter]
	total := counter.Kills().Or(count.total)
	if known && total > count.total {
		count.recent = total - count.total
		count.rose = now
	}
	count.total = total
	if now.Sub(count.rose) > killFreshFor {
		count.recent = 0
	}
	return count
}

// withinTimeout does file work, unless some has just stalled: one bad mount must not cost each rank a wait.
func withinTimeout[T any](w *exitWatch, now time.Time, work func() T) (result T, ok bool) {
	if now.Equal(w.stalled) {
		return result, false
	}
	result, ok = deadline.Within(logTimeout, work)
	if !ok {
		slog.Debug("exits", "error", "the log of a job does not answer")
		w.stalled = now
	}
	return result, ok
}

func (w *exitWatch) openLog(p *sample.Program) (log *jobLog, answered bool) {
	return w.opening.Get(p.ProcessID, func() *jobLog {
		file := w.fs.OpenStderr(p.PID)
		if file == nil {
			return nil
		}
		return &jobLog{file, ownPartOf(file, p.Started)}
	})
}

// ownPartOf returns from where a log is surely that of a run: its end, or its last line if that came after the
// run's start. A rank may have failed just before ddptop attached, while its peers still wait for it.
func ownPartOf(file *os.File, started time.Time) int64 {
	const (
		startTolerance = 5 * time.Second
		maxLineBytes   = 4096
	)
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	if info.ModTime().Sub(started) < startTolerance {
		return info.Size()
	}
	from := max(info.Size()-maxLineBytes, 0)
	tail := make([]byte, info.Size()-from)
	n, _ := file.ReadAt(tail, from)
	return from + int64(bytes.LastIndexByte(bytes.TrimRight(tail[:n], "\r\n"), '\n')+1)
}

// ended returns what a watched process left behind.
func (w *exitWatch) ended(id sample.ProcessID, now time.Time) (sample.Exit, bool) {
	if w == nil {
		return sample.Exit{}, false
	}
	defer w.addSpent(time.Now())
	_, stopped := w.stops.processes.LoadAndDelete(id)
	one, known := w.watched[id]
	if !known {
		return sample.Exit{}, false
	}
	delete(w.watched, id)
	exit := sample.Exit{ProcessID: id, Stopped: stopped, HostOOMKills: w.count(one.counter, now).recent}
	exit.Status = one.handle.Finish()
	if status, noted := w.stops.statuses.LoadAndDelete(id.PID); noted {
		exit.Status = opt.Of(status.(sample.ExitStatus))
	}
	if one.log != nil {
		tail, answered := withinTimeout(w, now, func() string { return one.log.finish(now) })
		exit.LogRead = answered
		if tail != w.lastTail {
			w.lastTail = tail
			w.lastExcerpt = joblog.Excerpt(tail) // slow on a busy host, which is no stall
		}
		exit.Log = w.lastExcerpt
	}
	return exit, true
}

// finish closes the log and returns the end of what this run wrote.
func (l *jobLog) finish(now time.Time) string {
	defer l.file.Close()
	info, err := l.file.Stat()
	if err != nil || now.Sub(info.ModTime()) > logFreshFor {
		return ""
	}
	from := l.from
	if info.Size() < from { // rotated
		from = 0
	}
	from = max(from, info.Size()-logTailBytes)
	tail := make([]byte, info.Size()-from)
	n, _ := l.file.ReadAt(tail, from)
	return string(tail[:n])
}
