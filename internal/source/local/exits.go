package local

import (
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// A kill that is older than this when a process ends is not why it ended.
const killFreshFor = time.Minute

// Stops is the set of processes that ddptop itself has signalled. It is safe for concurrent use.
type Stops struct{ processes sync.Map }

// Note records that a process is being stopped on purpose.
func (s *Stops) Note(id sample.ProcessID) { s.processes.Store(id, true) }

// exitWatch holds on to what will explain a process's end, since /proc forgets it at that moment.
// A nil exitWatch watches nothing.
type exitWatch struct {
	fs       *proc.FS
	stops    *Stops
	watched  map[sample.ProcessID]watched
	counters map[proc.OOMCounter]killCount
	spent    time.Duration // since takeSpent, for the debug log
}

type watched struct {
	counter proc.OOMCounter
	handle  *proc.Handle
}

type killCount struct {
	total, recent int
	rose          time.Time
}

func newExitWatch(fs *proc.FS, stops *Stops) *exitWatch {
	return &exitWatch{
		fs: fs, stops: stops, watched: map[sample.ProcessID]watched{}, counters: map[proc.OOMCounter]killCount{},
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
		w.watched[f.ProcessID] = one
		if _, counted := counters[one.counter]; !counted {
			counters[one.counter] = w.count(one.counter, now)
		}
	}
	w.counters = counters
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

// ended returns what a watched process left behind, but for its output.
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
	return exit, true
}
