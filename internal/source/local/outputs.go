package local

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/source/local/follow"
)

const (
	// A look waits this long for a place's first and last reading. A log may be on a stalled mount.
	firstReadTimeout = 300 * time.Millisecond
	lastReadTimeout  = time.Second
	// relayDelay lets a process's last words get through tee, srun or tmux.
	relayDelay = 50 * time.Millisecond

	filePeriod = 500 * time.Millisecond
	panePeriod = 5 * time.Second

	// An error that is older than this when a process ends is not why it ended.
	logFreshFor = 30 * time.Minute
	maxMarks    = 64
)

// outputWatch follows what GPU holders and their launchers print. A nil outputWatch follows nothing.
type outputWatch struct {
	routes    *routeFinder
	keepTails bool
	printers  map[sample.ProcessID]*printer
	places    map[proc.FileID]*place
	// marks say where the last attempt ended in each place.
	marks  map[proc.FileID]string
	reader *slowReader[*place, struct{}]
	first  *deadline.Calls[*place, struct{}]
	last   *deadline.Calls[*place, follow.Ending]
	// delayed is the look that last waited for relays.
	delayed time.Time
}

// printer is a process whose output is followed.
type printer struct {
	holds bool
	ended bool
	// streams are its stderr and its stdout.
	streams [2]printed
	// searched is true once it is known where both go, or that they cannot be read.
	searched bool
}

type printed struct {
	place *place // nil where it cannot be read
	// from is where the place's text ended before the process started.
	from int64
}

// place is a follow.Place with what only the look's goroutine touches.
type place struct {
	*follow.Place
	id      proc.FileID
	source  sample.OutputSource
	relayed bool
	attempt follow.Attempt
	begun   time.Time // the look in which the attempt was first seen
	// vacated is true from the end of its last GPU holder to the start of the next.
	vacated bool

	// The ranks of a job mostly end together, so a look reads their ending and makes its excerpt once.
	finished time.Time
	ending   follow.Ending
	excerpts map[int64][]string
}

// ReadOutputs makes Samples say where jobs print, and how far they have come. Tails are dear, and only a view shows them.
func (c *Collector) ReadOutputs(keepTails bool) {
	prompt := deadline.NewBudget(firstReadTimeout)
	c.outputs = &outputWatch{
		routes: newRouteFinder(c.fs, prompt), keepTails: keepTails,
		printers: map[sample.ProcessID]*printer{}, places: map[proc.FileID]*place{}, marks: map[proc.FileID]string{},
		reader: newSlowReader[*place, struct{}]("output", cpuBudget{perSecond: 2500 * time.Microsecond, allowance: 100 * time.Millisecond}),
		first:  deadline.NewCalls[*place, struct{}](prompt),
		last:   deadline.NewCalls[*place, follow.Ending](deadline.NewBudget(lastReadTimeout)),
	}
}

// find learns where processes print. It is called whenever the process tree has been read.
func (w *outputWatch) find(all map[int]*followed, now time.Time) {
	if w == nil {
		return
	}
	var vital []*followed
	for _, f := range all {
		if f.vital {
			vital = append(vital, f)
		}
	}
	slices.SortFunc(vital, func(a, b *followed) int {
		return cmp.Or(cmp.Compare(a.StartTicks, b.StartTicks), cmp.Compare(a.PID, b.PID))
	})
	for _, f := range vital {
		if w.printers[f.ProcessID] == nil {
			w.printers[f.ProcessID] = &printer{}
		}
		p := w.printers[f.ProcessID]
		p.holds = f.holds
		routes, found := w.routes.of(f.Program, now)
		if !found {
			continue
		}
		p.searched = true
		for i, r := range routes {
			if r.key.start != (proc.FileID{}) { // a process closes its streams on its way out
				w.connect(p, &p.streams[i], w.placeOf(r), f, now)
			}
		}
	}
	w.routes.sweep()
}

// placeOf returns nil for a route that leads nowhere.
func (w *outputWatch) placeOf(r *route) *place {
	outlet := r.outlet
	known := w.places[outlet.ID]
	switch {
	case outlet.Source == "":
		return nil
	case known == nil:
		known = &place{Place: follow.New(outlet, w.keepTails), id: outlet.ID, source: outlet.Source}
		w.places[outlet.ID] = known
	case !r.taken && outlet.File != nil:
		crash.Go(func() { _ = outlet.File.Close() })
	}
	r.taken = true
	known.relayed = known.relayed || outlet.Relayed
	return known
}

func (w *outputWatch) connect(p *printer, stream *printed, to *place, f *followed, now time.Time) {
	if to == nil {
		*stream = printed{}
		return
	}
	isRestart := to.vacated && f.holds
	if isRestart && to.finished.Equal(now) { // this Sample must still tell how far the last attempt came
		p.searched = false
		return
	}
	if to.attempt.Number == 0 || isRestart {
		to.attempt = follow.Attempt{Number: to.attempt.Number + 1, Started: f.Started, After: w.marks[to.id]}
		to.begun = now
		to.vacated = false
	}
	if stream.place != to {
		*stream = printed{place: to}
		if f.Started.After(to.begun) && !to.begun.Equal(now) {
			stream.from = to.Latest().End
		}
	}
}

// ended returns the errors that a process printed last, and whether all of its stderr was read.
func (w *outputWatch) ended(id sample.ProcessID, now time.Time) (log []string, wasRead bool) {
	if w == nil || w.printers[id] == nil {
		return nil, false
	}
	p := w.printers[id]
	p.ended = true
	for _, stream := range p.streams {
		if stream.place == nil {
			continue
		}
		w.finish(stream.place, now)
		if p.holds && !w.hasHolder(stream.place) {
			stream.place.vacated = true
		}
		if len(log) == 0 { // the order of two streams' lines is lost, so stdout counts only where stderr has no error
			log = stream.place.excerpt(stream.from, now)
		}
	}
	stderr := p.streams[0].place
	return log, stderr != nil && stderr.ending.Complete
}

func (w *outputWatch) hasHolder(at *place) bool {
	for _, p := range w.printers {
		if p.holds && !p.ended && (p.streams[0].place == at || p.streams[1].place == at) {
			return true
		}
	}
	return false
}

func (w *outputWatch) finish(p *place, now time.Time) {
	if p.finished.Equal(now) {
		return
	}
	if p.relayed && !w.delayed.Equal(now) {
		w.delayed = now
		time.Sleep(relayDelay)
	}
	attempt := p.attempt
	p.finished = now
	p.ending, _ = w.last.GetFresh(p, func() follow.Ending { return p.Finish(attempt, now) })
	p.excerpts = map[int64][]string{}
	if len(w.marks) >= maxMarks {
		clear(w.marks)
	}
	w.marks[p.id] = p.ending.Mark
}

func (p *place) excerpt(from int64, now time.Time) []string {
	if now.Sub(p.ending.Written) > logFreshFor {
		return nil
	}
	skipped := min(max(from-p.ending.End+int64(len(p.ending.Text)), 0), int64(len(p.ending.Text)))
	if _, made := p.excerpts[skipped]; !made {
		p.excerpts[skipped] = joblog.Excerpt(p.ending.Text[skipped:])
	}
	return p.excerpts[skipped]
}

// look returns a Sample's Outputs, has the next readings made, and lets go of what has ended.
func (w *outputWatch) look(now time.Time) []sample.Output {
	if w == nil {
		return nil
	}
	w.schedule(now)
	outputs := w.outputs()
	maps.DeleteFunc(w.printers, func(_ sample.ProcessID, p *printer) bool { return p.ended })
	return outputs
}

func (w *outputWatch) schedule(now time.Time) {
	tasks := make(map[*place]slowTask[struct{}], len(w.places))
	inUse := make(map[*place]bool, len(w.places))
	for _, p := range w.printers {
		for _, stream := range p.streams {
			inUse[stream.place] = inUse[stream.place] || !p.ended
		}
	}
	for id, p := range w.places {
		p.ending = follow.Ending{}
		p.excerpts = nil
		if !inUse[p] {
			delete(w.places, id)
			w.routes.forget(id)
			crash.Go(p.Close)
			continue
		}
		attempt := p.attempt
		task := slowTask[struct{}]{period: filePeriod, urgent: true, read: func() struct{} {
			p.Read(attempt, now)
			return struct{}{}
		}}
		if p.source == sample.FromTmux {
			task.period = panePeriod
		}
		switch {
		case p.begun.Equal(now):
			w.first.GetFresh(p, task.read)
		case now.Sub(p.begun) >= task.period:
			tasks[p] = task
		}
	}
	w.first.Sweep()
	w.last.Sweep()
	w.reader.schedule(now, tasks)
}

// outputs are in the order of their first pids, with a process's stderr before its stdout.
func (w *outputWatch) outputs() []sample.Output {
	var outputs []sample.Output
	index := map[*place]int{}
	add := func(at *place, output sample.Output, pid int) {
		if _, listed := index[at]; !listed {
			index[at] = len(outputs)
			outputs = append(outputs, output)
		}
		pids := &outputs[index[at]].PIDs
		if !slices.Contains(*pids, pid) {
			*pids = append(*pids, pid)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(w.printers), func(a, b sample.ProcessID) int { return cmp.Compare(a.PID, b.PID) }) {
		p := w.printers[id]
		isUnreadable := p.holds && p.searched
		for _, stream := range p.streams {
			if stream.place == nil {
				continue
			}
			reading := stream.place.Latest()
			isUnreadable = isUnreadable && reading.Failed && reading.Attempt == 0
			if reading.Attempt == stream.place.attempt.Number {
				add(stream.place, sample.Output{Source: stream.place.source, Path: reading.Path, Progress: reading.Progress, Tail: reading.Tail}, id.PID)
			}
		}
		if isUnreadable {
			add(nil, sample.Output{}, id.PID)
		}
	}
	return outputs
}
