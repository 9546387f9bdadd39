// Package smilog reads what nvidia-smi wrote, as people save and paste it: its tables and its CSV logs.
//
//	bytes → lines.go ┬→ table.go ───────────┬→ lost.go → timeline.go → Samples
//	                 └→ csv.go → rounds.go ─┘
//
// Each line goes to both readers until one proves to be the right one. columns.go and infer.go name a log's
// columns, cells.go reads numbers, and stamp.go and calendar.go times. Nothing grows with the length of the input.
package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// The limits on an input. The manual states them.
const (
	maxLineBytes = 1 << 20
	maxGPUs      = 256
	maxProcesses = 8192    // in one snapshot
	maxHeldRows  = 100_000 // waiting to be put in order: a log that runs from its end, or rows of one time
)

var errLimit = errors.New("the limit")

// Options holds what a file cannot say for itself.
type Options struct {
	// Fields names the columns of a CSV log that has no header.
	Fields []string
	// Host is the name that the Samples' host gets.
	Host string
	// Location is the zone of times that name none. Nil means the local one.
	Location *time.Location
}

// Read streams Samples to observe, in order of time. The notes are sentences on what was skipped or assumed.
func Read(r io.Reader, options Options, observe func(sample.Sample)) (notes []string, err error) {
	location := cmp.Or(options.Location, time.Local)
	log, err := newCSVReader(options.Fields, location)
	if err != nil {
		return nil, err
	}
	in := input{readers: []reader{newTableReader(location), log}}
	in.timeline = &timeline{location: location, host: sanitize.Line(options.Host), observe: observe}
	if err := eachLine(r, in.take); err != nil {
		return nil, err
	}
	return in.finish()
}

// snapshot is a Sample as the file has it. Its time is zero where the file gives none, and may go back.
type snapshot struct {
	sample.Sample
	line int
}

func (s *snapshot) find(index int) (at int, found bool) {
	return sort.Find(len(s.GPUs), func(i int) int { return index - s.GPUs[i].Index })
}

// gpu returns the GPU of this index, which it adds in its place if need be.
func (s *snapshot) gpu(index int) *sample.GPU {
	at, found := s.find(index)
	if !found {
		s.GPUs = slices.Insert(s.GPUs, at, sample.GPU{Index: index})
	}
	return &s.GPUs[at]
}

// outcome is what has come of a stage. Its first error stays, so that the steps need not hand errors up.
type outcome struct {
	format  string
	found   []snapshot // not yet handed on
	notes   []string
	skipped tally
	err     error
}

func (o *outcome) result() *outcome { return o }

func (o *outcome) note(applies bool, format string, args ...any) {
	if applies {
		o.notes = append(o.notes, fmt.Sprintf(format, args...))
	}
}

func (o *outcome) fail(lineNumber int, format string, args ...any) {
	o.err = cmp.Or(o.err, fmt.Errorf("line %d: %w", lineNumber, fmt.Errorf(format, args...)))
}

func (o *outcome) failPastLimit(lineNumber int, what string, limit int) {
	o.fail(lineNumber, "the count of %s is past %w of %d", what, errLimit, limit)
}

// tally counts mishaps of one kind, and keeps the first as an example.
type tally struct {
	count, firstLine int
	firstCause       string
}

func (t *tally) add(lineNumber, count int, cause string) {
	if t.count == 0 || lineNumber < t.firstLine {
		t.firstLine, t.firstCause = lineNumber, cause
	}
	t.count += count
}

// reader reads one format.
type reader interface {
	take(line)
	finish()
	result() *outcome
}

// input picks the format. A job's output often has one table above a log, or one query above many tables,
// so the first format to show two snapshots wins; failing that, a table does, since it has processes.
type input struct {
	readers  []reader // one, once it is chosen
	otherErr error    // names the tool whose file this seems to be
	losses   losses
	timeline *timeline
}

func (in *input) take(l line) error {
	isLoss := in.losses.take(l)
	if isLoss {
		return nil
	}
	if len(in.readers) > 1 && in.otherErr == nil {
		in.otherErr = otherTool(l)
	}
	for _, r := range in.readers {
		out := r.result()
		if out.err == nil {
			r.take(l)
		}
		if len(in.readers) == 1 || len(out.found) > 1 || errors.Is(out.err, errLimit) {
			return in.use(r, 1)
		}
	}
	return nil
}

// use drops any other reader, and hands on what this one has found, but for the last few.
func (in *input) use(chosen reader, keep int) error {
	out := chosen.result()
	for _, r := range in.readers {
		if other := r.result(); other != out && len(other.found) > 0 {
			out.note(true, "The %s at line %d was left out: a file is read in one format.", other.format, other.found[0].line)
		}
	}
	in.readers = append(in.readers[:0], chosen)
	ready := max(len(out.found)-keep, 0)
	for i := range ready {
		in.losses.pass(out.found[i], i == len(out.found)-1, in.timeline.add)
	}
	out.found = slices.Delete(out.found, 0, ready)
	return cmp.Or(in.timeline.err, out.err)
}

func (in *input) finish() (notes []string, err error) {
	chosen := in.readers[0]
	for _, r := range in.readers {
		out, best := r.result(), chosen.result()
		if out.err == nil && (r == chosen || len(best.found) < 2) {
			r.finish()
		}
		if min(len(out.found), 2) > len(best.found) || len(best.found) == 0 && out.err != nil {
			chosen = r
		}
	}
	out := chosen.result()
	switch {
	case len(out.found) > 0:
	case len(in.losses.waiting) > 0 && out.err == nil:
		out.found = []snapshot{{Sample: sample.Sample{Origin: sample.FromTable}}}
	default:
		return nil, cmp.Or(in.otherErr, out.err, errors.New("found no nvidia-smi table and no CSV log of --query-gpu or --query-compute-apps"))
	}
	if err := in.use(chosen, 0); err != nil {
		return nil, err
	}
	in.timeline.finish()
	skipped := out.skipped
	out.note(skipped.count == 1, "Skipped 1 line, line %d: %s.", skipped.firstLine, skipped.firstCause)
	out.note(skipped.count > 1, "Skipped %s; the first is line %d: %s.", humanize.Count(skipped.count, "line"), skipped.firstLine, skipped.firstCause)
	return slices.Concat(out.notes, in.losses.notes, in.timeline.notes), in.timeline.err
}
