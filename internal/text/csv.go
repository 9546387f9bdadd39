package text

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/opt"
	"github.com/ddptop/ddptop/internal/state"
	"github.com/ddptop/ddptop/internal/words"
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

// Add writes the ranks that were read in this look.
func (c *CSV) Add(s *state.State) error {
	fresh := map[string]bool{}
	for _, h := range s.Hosts {
		fresh[h.Name] = h.Err == "" && s.Time.Sub(h.SampledAt).Seconds() < 1
	}
	cell := func(value opt.Value[int64]) string { return strings.TrimPrefix(mib(value), words.Unknown) }
	when := s.Time.UTC().Format("2006-01-02T15:04:05.000Z")
	err := c.start()
	for _, j := range s.Jobs {
		for _, r := range j.Ranks {
			if err != nil || r.Gone || !fresh[r.Host] {
				continue
			}
			job, number, pid := j.ID, strconv.Itoa(r.Number), strings.TrimPrefix(words.Maybe(r.PID, strconv.Itoa), words.Unknown)
			if j.Lone {
				job, number = "", ""
			}
			gpus := make([]string, len(r.GPUs))
			for i, index := range r.SortedGPUs() {
				gpus[i] = strconv.Itoa(index)
			}
			err = c.out.Write([]string{when, inert(r.Host), job, inert(j.Title), number, pid, strings.Join(gpus, " "), cell(r.Bytes), cell(r.StrayBytes)})
		}
	}
	return err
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
