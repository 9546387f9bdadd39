// Package smilog reads what nvidia-smi wrote, as people save and paste it: its tables and its CSV logs.
//
//	bytes → lines.go ┬→ table.go ───────────┬→ timeline.go → Samples
//	                 └→ csv.go → rounds.go ─┘
//
// Each line goes to both readers until one proves to be the right one. columns.go and infer.go name a log's
// columns, and cells.go and stamp.go read numbers and times. Nothing grows with the length of the input.
package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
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

func pastLimit(lineNumber int, what string, limit int) error {
	return fmt.Errorf("line %d: %s is past %w of %d", lineNumber, what, errLimit, limit)
}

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
	tables := &format{name: "table"}
	tables.reader = &tableReader{out: tables, calendar: calendar{location: location, form: dated}, names: names{}}
	log := &format{name: "CSV log"}
	log.reader, err = newCSVReader(log, options.Fields, location)
	if err != nil {
		return nil, err
	}
	in := input{
		formats:  []*format{tables, log},
		timeline: timeline{location: location, host: sanitize.Line(options.Host), observe: observe},
	}
	if err := eachLine(r, in.take); err != nil {
		return nil, err
	}
	if err := in.finish(); err != nil {
		return nil, err
	}
	chosen := in.formats[0]
	return slices.Concat(chosen.skipped.notes(), chosen.reader.notes(), in.leftOut, in.timeline.notes()), nil
}

// snapshot is a Sample as the file has it. Its time is zero where the file gives none, and may go back.
type snapshot struct {
	sample.Sample
	line int
}

type reader interface {
	take(line) error
	finish() error
	notes() []string
}

// format is one way to read the input, and what has come of it.
type format struct {
	name    string
	reader  reader
	found   []snapshot // not yet handed on
	skipped tally
	err     error // why the reader gave up, which matters only if the other finds nothing
}

// input picks the format. A job's output often has one table above a log, or one query above many tables,
// so the first format to show two snapshots wins; failing that, a table does, since it has processes.
type input struct {
	formats  []*format // one, once it is chosen
	leftOut  []string
	timeline timeline
}

func (in *input) take(l line) error {
	return in.step(func(r reader) error { return r.take(l) })
}

func (in *input) step(do func(reader) error) error {
	for _, f := range in.formats {
		if f.err == nil {
			f.err = do(f.reader)
		}
		if len(in.formats) == 1 || len(f.found) > 1 || errors.Is(f.err, errLimit) {
			return in.use(f)
		}
	}
	return nil
}

// use drops any other format, and hands on what this one has found.
func (in *input) use(chosen *format) error {
	for _, f := range in.formats {
		if f != chosen && len(f.found) > 0 {
			in.leftOut = []string{fmt.Sprintf("The %s at line %d was left out: a file is read in one format.", f.name, f.found[0].line)}
		}
	}
	in.formats = append(in.formats[:0], chosen)
	for _, s := range chosen.found {
		if err := in.timeline.add(s); err != nil {
			return err
		}
	}
	chosen.found = chosen.found[:0]
	return chosen.err
}

func (in *input) finish() error {
	if err := in.step(reader.finish); err != nil {
		return err
	}
	for _, f := range in.formats {
		if len(in.formats) == 1 || len(f.found) > 0 || f.err != nil {
			if err := in.use(f); err != nil {
				return err
			}
			return in.timeline.finish()
		}
	}
	return errors.New("found no nvidia-smi table and no CSV log of --query-gpu or --query-compute-apps")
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

// notes words a tally of skipped lines.
func (t *tally) notes() []string {
	switch t.count {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("Skipped 1 line, line %d: %s.", t.firstLine, t.firstCause)}
	}
	return []string{fmt.Sprintf("Skipped %s; the first is line %d: %s.", humanize.Count(t.count, "line"), t.firstLine, t.firstCause)}
}
