package plain

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// CSV writes each rank's figures over time, a row for each rank and look. An unknown figure is an empty cell.
type CSV struct {
	out     *csv.Writer
	figures []*figure.Figure
	started bool
}

// NewCSV writes to w.
func NewCSV(w io.Writer) *CSV { return &CSV{out: csv.NewWriter(w), figures: csvFigures()} }

func csvFigures() []*figure.Figure {
	figures := slices.Concat(figure.All(figure.OfRank), figure.All(figure.OfGPU), figure.All(figure.OfHost), figure.All(figure.OfJob))
	figures = slices.DeleteFunc(figures, func(f *figure.Figure) bool { return f.CSV.Number == 0 })
	slices.SortFunc(figures, func(a, b *figure.Figure) int { return a.CSV.Number - b.CSV.Number })
	return figures
}

// CSVHeadings names the columns. Scripts depend on their order, so a new one goes last.
func CSVHeadings() []string {
	headings := []string{"time", "host", "job", "command", "rank", "pid", "gpus"}
	for _, f := range csvFigures() {
		headings = append(headings, f.CSV.Heading)
	}
	return headings
}

func (c *CSV) start() error {
	if c.started {
		return nil
	}
	c.started = true
	return c.out.Write(CSVHeadings())
}

// Add writes the ranks that were read in a look, given the State that it led to.
func (c *CSV) Add(look []sample.Sample, s *state.State) error {
	readAt := map[string]string{}
	for _, one := range look {
		if one.Err == "" {
			readAt[one.Host.Name] = one.Time.UTC().Format("2006-01-02T15:04:05.000Z")
		}
	}
	if err := c.start(); err != nil {
		return err
	}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		for k := range j.Ranks {
			r := &j.Ranks[k]
			if j.End != nil || r.Gone || readAt[r.Host] == "" {
				continue
			}
			row := append(identityCells(readAt[r.Host], j, r), c.figureCells(s, j, r)...)
			if err := c.out.Write(row); err != nil {
				return err
			}
		}
	}
	return nil
}

func identityCells(when string, j *state.Job, r *state.Rank) []string {
	var job, number, pid string
	if !j.Lone {
		job = j.ID
		number = strconv.Itoa(r.Number)
	}
	if r.PID.Known() {
		pid = strconv.Itoa(r.PID.Or(0))
	}
	var gpus []string
	for _, index := range r.SortedGPUs() {
		gpus = append(gpus, strconv.Itoa(index))
	}
	return []string{when, inert(r.Host), job, inert(j.Title), number, pid, strings.Join(gpus, " ")}
}

func (c *CSV) figureCells(s *state.State, j *state.Job, r *state.Rank) []string {
	cells := make([]string, len(c.figures))
	for i, f := range c.figures {
		if value, known := s.FigureOf(j, r, f.ID).Get(); known {
			cells[i] = strconv.FormatInt(f.Unit.InCSVUnit(value), 10)
		}
	}
	return cells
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
