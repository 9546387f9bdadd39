package plain

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// CSV writes each rank's memory over time, a row for each rank and look. An unknown figure is an empty cell.
type CSV struct {
	out     *csv.Writer
	started bool
}

// NewCSV writes to w.
func NewCSV(w io.Writer) *CSV { return &CSV{out: csv.NewWriter(w)} }

func (c *CSV) start() error {
	if c.started {
		return nil
	}
	c.started = true
	return c.out.Write([]string{"time", "host", "job", "command", "rank", "pid", "gpus", "memory_mib", "stray_mib"})
}

// Add writes the ranks that were read in a look, given the State that it led to.
func (c *CSV) Add(look []sample.Sample, s *state.State) error {
	readAt := map[string]string{}
	for _, one := range look {
		if one.Err == "" {
			readAt[one.Host.Name] = one.Time.UTC().Format("2006-01-02T15:04:05.000Z")
		}
	}
	err := c.start()
	for i := range s.Jobs {
		j := &s.Jobs[i]
		for k := 0; err == nil && j.End == nil && k < len(j.Ranks); k++ {
			if r := &j.Ranks[k]; !r.Gone && readAt[r.Host] != "" {
				err = c.out.Write(csvRow(readAt[r.Host], j, r))
			}
		}
	}
	return err
}

func csvRow(when string, j *state.Job, r *state.Rank) []string {
	cell := func(text string) string { return strings.TrimPrefix(text, humanize.Unknown) }
	job, number := j.ID, strconv.Itoa(r.Number)
	if j.Lone {
		job, number = "", ""
	}
	var gpus []string
	for _, index := range r.SortedGPUs() {
		gpus = append(gpus, strconv.Itoa(index))
	}
	return []string{
		when, inert(r.Host), job, inert(j.Title), number, cell(humanize.Maybe(r.PID, strconv.Itoa)), strings.Join(gpus, " "),
		cell(mib(r.Bytes)), cell(mib(r.StrayBytes)),
	}
}

// Close writes what is left.
func (c *CSV) Close() error {
	if err := c.start(); err != nil {
		return err
	}
	c.out.Flush()
	return c.out.Error()
}

// inert keeps a spreadsheet from running text as a formula, also one that splits cells at semicolons.
func inert(cell string) string {
	const formulaStarts = "=+-@"
	parts := strings.Split(cell, ";")
	for i, part := range parts {
		if start := strings.TrimLeft(part, ` "`); start != "" && strings.ContainsRune(formulaStarts, rune(start[0])) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
