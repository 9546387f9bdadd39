// Package smilog reads what nvidia-smi wrote, as people save and paste it: its tables and its CSV logs.
//
// Lines (lines.go) go to both readers (table.go, csv.go) until one of them proves to be the right one. Its
// looks are put in order of time (timeline.go) and handed on. Nothing grows with the length of the input.
package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// The limits on an input. The manual states them.
const (
	mostLineBytes = 1 << 20
	mostGPUs      = 256
	mostProcesses = 8192 // in one look
	mostNameBytes = 256  // longer names are cut
	// mostHeldRows bounds what waits to be put in order: a log that runs from its end, or rows of one time.
	mostHeldRows = 100_000
)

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
	host := sanitize.Line(options.Host)
	times := &timeline{location: location, observe: func(s sample.Sample) {
		s.Host.Name = host
		observe(s)
	}}
	choice := &choice{pass: times.add}
	tables, log := &contender{what: "table"}, &contender{what: "CSV log"}
	tables.reader = newTableReader(location, choice.sink(tables))
	if log.reader, err = newCSVReader(options.Fields, location, choice.sink(log)); err != nil {
		return nil, err
	}
	choice.contenders = []*contender{tables, log}

	if err := eachLine(r, choice.take); err != nil {
		return nil, err
	}
	if err := choice.finish(); err != nil {
		return nil, err
	}
	if err := times.finish(); err != nil {
		return nil, err
	}
	return append(choice.notes(), times.notes()...), nil
}

// look is a Sample as the file has it. Its time is zero where the file gives none, and may go back.
type look struct {
	sample.Sample
	line int
}

// reader reads one format.
type reader interface {
	take(line) error
	finish() error
	notes() []string
}

type contender struct {
	reader
	what  string
	first *look
	// err is why it gave up, which matters only if the other finds nothing.
	err error
}

// choice picks the format. A job's output often has one table above a log, or one query above many tables,
// so the first reader to find two looks wins; failing that, a table does, since it has processes.
type choice struct {
	contenders []*contender
	chosen     *contender
	pass       func(look) error
}

func (c *choice) sink(of *contender) func(look) error {
	return func(l look) error {
		if of.first == nil {
			of.first = &look{Sample: l.Sample, line: l.line}
			return nil
		}
		if c.chosen == nil {
			if err := c.choose(of); err != nil {
				return err
			}
		}
		return c.pass(l)
	}
}

func (c *choice) choose(winner *contender) error {
	c.chosen = winner
	if tables, ok := winner.reader.(*tableReader); ok {
		tables.settleOrigin(winner.first)
	}
	return c.pass(*winner.first)
}

func (c *choice) take(l line) error {
	return c.each(func(r reader) error { return r.take(l) })
}

func (c *choice) each(step func(reader) error) error {
	for _, each := range c.contenders {
		if each.err != nil || c.chosen != nil && c.chosen != each {
			continue
		}
		if each.err = step(each.reader); each.err != nil && (c.chosen == each || errors.Is(each.err, errLimit)) {
			return each.err
		}
	}
	return nil
}

func (c *choice) finish() error {
	if err := c.each(reader.finish); err != nil || c.chosen != nil {
		return err
	}
	for _, each := range c.contenders {
		if each.err != nil {
			return each.err
		}
		if each.first != nil {
			return c.choose(each)
		}
	}
	return errors.New("found no nvidia-smi table and no CSV log of --query-gpu or --query-compute-apps")
}

func (c *choice) notes() []string {
	notes := c.chosen.notes()
	for _, each := range c.contenders {
		if each != c.chosen && each.first != nil {
			notes = append(notes, fmt.Sprintf("The %s at line %d was left out: a file is read in one format.", each.what, each.first.line))
		}
	}
	return notes
}

var errLimit = errors.New("the limit")

func pastLimit(lineNumber int, what string, most int) error {
	return fmt.Errorf("line %d: %s is past %w of %d", lineNumber, what, errLimit, most)
}

// skipped counts the lines that could not be read.
type skipped struct {
	count, firstLine int
	firstCause       string
}

func (s *skipped) add(lineNumber, count int, cause string) {
	if s.count == 0 || lineNumber < s.firstLine {
		s.firstLine, s.firstCause = lineNumber, cause
	}
	s.count += count
}

func (s *skipped) notes() []string {
	switch s.count {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("Skipped 1 line, line %d: %s.", s.firstLine, s.firstCause)}
	}
	return []string{fmt.Sprintf("Skipped %s; the first is line %d: %s.", humanize.Count(s.count, "line"), s.firstLine, s.firstCause)}
}

// excerpt makes a piece of the file fit for a message.
func excerpt(text string) string {
	const mostBytes = 40
	return `"` + sanitize.Clip(sanitize.Line(sanitize.Clip(text, mostNameBytes)), mostBytes) + `"`
}

// names cleans the names in a file, each of which comes again in every look.
type names map[string]string

func (n names) clean(raw string) string {
	name, known := n[raw]
	if !known {
		name = sanitize.Clip(sanitize.Line(sanitize.Clip(raw, 4*mostNameBytes)), mostNameBytes)
		if len(n) >= mostProcesses {
			clear(n)
		}
		name = strings.Clone(name) // so that it does not keep its line alive
		if len(raw) <= mostNameBytes {
			n[strings.Clone(raw)] = name
		}
	}
	return name
}

// completed works out the one of used and free that is missing.
func completed(m sample.Memory) sample.Memory {
	rest := func(part opt.Value[int64]) opt.Value[int64] {
		return opt.If(max(m.TotalBytes.Or(0)-part.Or(0), 0), m.TotalBytes.Known() && part.Known())
	}
	if m.TotalBytes.Or(0) == 0 {
		m.TotalBytes = opt.Value[int64]{}
	}
	switch {
	case !m.FreeBytes.Known():
		m.FreeBytes = rest(m.UsedBytes)
	case !m.UsedBytes.Known():
		m.UsedBytes = rest(m.FreeBytes)
	case !m.TotalBytes.Known() && m.UsedBytes.Or(0)+m.FreeBytes.Or(0) > 0:
		m.TotalBytes = opt.Sum(m.UsedBytes, m.FreeBytes)
	}
	return m
}
