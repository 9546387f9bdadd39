// Package follow reads one place that a job prints to, in bounded work however fast the job prints.
package follow

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/progress"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	// maxReadBytes is how far from the end a read starts. Whatever came before that is skipped.
	maxReadBytes = 64 << 10
	// glanceBytes are read first. In a flood they mostly have the latest step, which is all that is wanted.
	glanceBytes = 8 << 10
	// EndingBytes is how much text explains an exit.
	EndingBytes = 256 << 10
	// markBytes of text are enough to recognise a position by.
	markBytes = 256
)

// text is what a job has printed. Its offsets only grow, whatever is truncated or has scrolled away.
type text interface {
	// update looks for more. A thorough one also looks further back, where that costs more.
	update(thorough bool) (end int64, written time.Time, err error)
	// slice returns as much as is still there of the end of a range.
	slice(from, to int64) string
	// shown returns the end of the text as a person would see it.
	shown(end int64) string
	path() string
	close()
}

// Attempt is one start of a job's ranks.
type Attempt struct {
	// Number rises with each that prints to the same place.
	Number  int
	Started time.Time
	// After is the Mark that an earlier attempt left there, if one was seen.
	After string
}

// Reading is what was last read of a place.
type Reading struct {
	Attempt int
	// Failed is true where the last try to read it did.
	Failed   bool
	Path     string
	Progress opt.Value[sample.Progress]
	Tail     []string
	End      int64
}

// Ending is the last of what an attempt printed.
type Ending struct {
	Text string
	// End is the offset after Text.
	End     int64
	Written time.Time
	// Complete is false where more may have been printed that could not be read.
	Complete bool
	Mark     string
}

// Place follows one Outlet. It is safe for concurrent use, and all but Latest may block for good.
type Place struct {
	latest atomic.Pointer[Reading]

	lock     sync.Mutex
	text     text
	isPane   bool
	tail     *tail // nil where nobody would see it
	reading  Reading
	written  time.Time
	own      int64 // where the attempt's own text surely begins
	next     int64 // the start of the first line that progress has not had whole
	progress progress.Reader
}

// New takes over an Outlet that can be read.
func New(outlet proc.Outlet, keepTail bool) *Place {
	p := &Place{isPane: outlet.Source == sample.FromTmux}
	if p.isPane {
		p.text = &pane{Pane: outlet.Pane, terminal: outlet.ID}
	} else {
		p.text = &file{File: outlet.File, isNamed: outlet.Source == sample.FromFile}
	}
	if keepTail {
		p.tail = &tail{}
	}
	p.latest.Store(&Reading{})
	return p
}

// Latest returns the last Reading. Its Attempt is 0 before there is one.
func (p *Place) Latest() Reading { return *p.latest.Load() }

// Close releases the place.
func (p *Place) Close() {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.text.close()
}

// Read takes in what is new.
func (p *Place) Read(attempt Attempt, now time.Time) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.read(attempt, now, false)
}

// Finish is Read for when a process has ended.
func (p *Place) Finish(attempt Attempt, now time.Time) Ending {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.read(attempt, now, true)
	if p.reading.Attempt != attempt.Number {
		return Ending{}
	}
	end := p.reading.End
	return Ending{
		Text: p.text.slice(max(p.own, end-EndingBytes), end), End: end, Written: p.written, Complete: !p.reading.Failed,
		Mark: p.text.slice(end-markBytes, end),
	}
}

func (p *Place) read(attempt Attempt, now time.Time, isFinal bool) {
	defer func() {
		reading := p.reading
		p.latest.Store(&reading)
	}()
	end, written, err := p.text.update(isFinal)
	p.reading.Failed = err != nil
	if err != nil {
		return
	}
	p.written = written
	p.reading.Path = sanitize.Line(p.text.path())
	switch {
	case attempt.Number > p.reading.Attempt:
		p.begin(attempt, end, now)
	case end == p.reading.End:
		return
	case isFinal: // its last words may have pushed its last step far up
		p.readProgress(end, EndingBytes, now)
	default:
		p.readProgress(end, maxReadBytes, now)
	}
	p.reading.End = end
	p.reading.Progress = p.progress.Latest()
	if p.tail != nil {
		p.reading.Tail = p.tail.of(p.text.shown(end))
	}
}

// begin decides how much of what is there already is the attempt's.
func (p *Place) begin(attempt Attempt, end int64, now time.Time) {
	found := backlog{text: p.text.slice(end-maxReadBytes, end), written: p.written, isPane: p.isPane}
	progressFrom, errorsFrom := found.ownParts(attempt)
	start := end - int64(len(found.text))
	p.own = start + int64(errorsFrom)
	p.next = start + int64(progressFrom)
	if progressFrom == 0 && len(found.text) == maxReadBytes {
		p.next += int64(strings.IndexAny(found.text, lineEnds) + 1)
	}
	p.progress = progress.Reader{}
	p.reading.Attempt = attempt.Number
	if p.written.Before(now) && p.written.After(attempt.Started) {
		now = p.written
	}
	p.readProgress(end, maxReadBytes, now)
}

const lineEnds = "\r\n"

func (p *Place) readProgress(end, maxBytes int64, at time.Time) {
	next := p.next
	before := p.progress.Latest()
	// A glance needs a step to go on from, as what it skips may name the epoch or the total.
	if end-next > maxBytes && before.Known() {
		p.readLines(end, glanceBytes, at)
		if p.progress.Latest() != before {
			return
		}
		p.next = next
	}
	p.readLines(end, maxBytes, at)
}

func (p *Place) readLines(end, maxBytes int64, at time.Time) {
	from := max(p.next, end-maxBytes)
	lines := p.text.slice(from, end)
	if from > p.next {
		lines = afterFirstLine(lines)
	}
	last := strings.LastIndexAny(lines, lineEnds)
	if last < 0 {
		return
	}
	p.next = end - int64(len(lines)-last)
	// A bar is written whole, and its line ends only when the next is drawn. Any other line may be cut in a number.
	if lines[last] == '\n' {
		lines = lines[:last+1]
		p.next++
	}
	p.progress.Read(lines, at)
}

// afterFirstLine drops a line whose start may be missing. What ended it stays, as that tells a bar.
func afterFirstLine(text string) string {
	end := strings.IndexAny(text, lineEnds)
	if end < 0 {
		return ""
	}
	return text[end:]
}
