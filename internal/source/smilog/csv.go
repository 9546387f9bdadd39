package smilog

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// The start of a log, its probe, is held back and studied for what single rows leave open: what the columns
// are, the order of day and month, and how many GPUs take turns.
const (
	probeLines = 4096
	probeBytes = 2 << 20
)

// csvReader reads the logs of --query-gpu and --query-compute-apps.
type csvReader struct {
	outcome
	names    names
	calendar calendar
	rounds   rounds

	probe       []line
	probedBytes int
	probed      bool
	layout      *layout
	uselessLine int // of a header with nothing to measure

	cells          []string // of the latest line
	rows           []row    // read, and not yet in a round
	otherQuery     bool     // the latest header is of another query
	afterBreak     bool     // no row has come since the latest header or date
	date, clock    string
	dateIsNew      bool
	lastCell, host string
}

func newCSVReader(fields []string, location *time.Location) (r *csvReader, err error) {
	r = &csvReader{outcome: outcome{format: "CSV log"}, names: names{}, calendar: calendar{location: location}}
	r.rounds = rounds{outcome: &r.outcome, indexes: map[string]int{}}
	if len(fields) > 0 {
		r.layout, err = givenLayout(fields)
	}
	return r, err
}

func (r *csvReader) take(l line) {
	switch {
	case r.probed:
		r.read(l)
		r.gather(r.timed())
	case len(r.probe) == 0 && r.layout == nil && valueCells(l.text) == nil && headerOf(l) == nil:
		r.readDate(l.text) // or a title, or a training log
	default:
		r.probe = append(r.probe, l)
		r.probedBytes += len(l.text)
		if len(r.probe) == probeLines || r.probedBytes >= probeBytes {
			r.endProbe()
		}
	}
}

// endProbe reads the lines that were held back, or drops them if they are no log.
func (r *csvReader) endProbe() {
	probe := r.probe
	r.probe, r.probedBytes = nil, 0
	r.findLayout(probe)
	if r.layout == nil {
		return
	}
	r.probed = true
	r.rounds.ofProcesses = r.layout.has(smifield.PID)
	for _, l := range probe {
		r.read(l)
	}
	var stamps []string
	for _, next := range r.rows {
		stamps = append(stamps, next.stamp)
	}
	r.calendar.study(stamps)
	rows := r.timed()
	if !r.layout.namesGPU() && !r.rounds.ofProcesses {
		r.rounds.countGPUs(rows)
	}
	r.gather(rows)
}

// findLayout takes the first header, which also holds for rows above it, as in the tail of a log that repeats
// its header. Failing that it takes --fields, then a pasted command, then what the values show.
func (r *csvReader) findLayout(probe []line) {
	for _, l := range probe {
		header := headerOf(l)
		switch {
		case header == nil:
		case !header.measures():
			r.uselessLine = cmp.Or(r.uselessLine, l.number)
		case header.separator != 0:
			r.layout = header
			return
		case r.layout == nil:
			r.layout = header
		}
	}
	if r.layout == nil && r.uselessLine == 0 {
		r.layout = inferLayout(probe, &r.outcome)
	}
}

// read takes a row, a header or a date, and counts any other line as skipped.
func (r *csvReader) read(l line) {
	isRule := !startsWithDigit(l.text) && strings.Trim(l.text, separators+`"-: `) == ""
	if isRule || strings.HasPrefix(l.text, "```") || strings.HasPrefix(l.text, "~~~") {
		return
	}
	cause := r.readRow(l)
	if cause == "" {
		return
	}
	isDate := r.layout.timeAt < 0 && r.readDate(l.text)
	isHeader := r.readHeader(l) // watch's heading is both
	isTitle := r.lastCell == "" && l.number <= r.layout.line
	if !isDate && !isHeader && !isTitle && l.text[0] != '#' {
		r.skipped.add(l.number, 1, cause)
	}
}

// readHeader takes a header that comes again, or one of another query.
func (r *csvReader) readHeader(l line) (found bool) {
	header := headerOf(l)
	if header == nil || header.separator == 0 {
		return header != nil
	}
	r.otherQuery = !header.measures() || header.has(smifield.PID) != r.rounds.ofProcesses || header.namesGPU() != r.layout.namesGPU()
	if !r.otherQuery {
		r.layout = header
	}
	r.lastCell = ""
	r.afterBreak = true
	return true
}

// readDate serves loops of `date; nvidia-smi --query-gpu=...`. Windows' date /T and time /T write a line each.
func (r *csvReader) readDate(text string) (found bool) {
	text = cmp.Or(stampAtEnd(text), text)
	switch formOf(text) {
	case dated, shortYear, unixTime:
		r.date, r.clock = text, ""
	case dateOnly:
		r.date = text
	case clockOnly:
		r.clock = text
	default:
		return false
	}
	r.dateIsNew = true
	r.afterBreak = true
	return true
}

// readRow adds the line to r.rows, or says why it is no row.
func (r *csvReader) readRow(l line) (cause string) {
	if r.otherQuery {
		return "it belongs to another query"
	}
	columns := r.layout.columns
	r.cells = r.layout.split(r.cells, l.text)
	cells := r.cells
	if len(cells) != len(columns) {
		return fmt.Sprintf("it has %s, not %d", humanize.Count(len(cells), "cell"), len(columns))
	}
	next := row{line: l.number, afterBreak: r.afterBreak, hasOwnTime: r.layout.timeAt >= 0}
	for i, cell := range cells {
		fits := next.set(&columns[i], cell, r.names)
		if !fits {
			return fmt.Sprintf("%s is no value of %s", excerpt(cell), columns[i].Spellings()[0])
		}
	}
	last := len(cells) - 1
	above := r.lastCell
	r.lastCell = cells[last]
	if columns[last].ID != smifield.None && isCutShort(cells[last], above, l.unended) {
		return "it is cut short"
	}
	if next.hasOwnTime {
		next.stamp = cells[r.layout.timeAt]
	} else if r.dateIsNew { // a date holds for one round only
		next.stamp = strings.TrimSpace(r.date + " " + r.clock)
	}
	if at := r.layout.dateAt; at >= 0 && formOf(next.stamp) == clockOnly {
		next.stamp = cells[at] + " " + next.stamp
	}
	if at := r.layout.hostAt; at >= 0 && !isMissing(cells[at]) {
		next.host = cells[at]
	}
	next.gpu.Memory = completed(next.gpu.Memory)
	r.rows = append(r.rows, next)
	r.afterBreak = false
	r.dateIsNew = false
	return ""
}

// isCutShort tells a line that ends in the midst of its last number, by the cell above: "7" under "70.25 W",
// or, where the file ends too, "120" under "12000".
func isCutShort(cell, above string, unended bool) bool {
	number, unit := cutUnit(cell)
	_, unitAbove := cutUnit(above)
	if !startsWithDigit(above) || unit != "" {
		return false
	}
	if number == "" {
		return unended
	}
	return unitAbove != "" || unended && len(cell) < len(above) && cell[0] == above[0]
}

// timed empties r.rows, and returns them with their times, but for those whose own time is none.
func (r *csvReader) timed() []row {
	rows := r.rows[:0]
	for _, next := range r.rows {
		next.time = r.calendar.read(next.stamp)
		if next.hasOwnTime && r.calendar.guessed != "" {
			r.fail(next.line, "the date in %s could have its day or its month first; save the dates as YYYY-MM-DD", excerpt(next.stamp))
		}
		if next.hasOwnTime && next.time.IsZero() {
			r.skipped.add(next.line, 1, excerpt(next.stamp)+" is no time")
			continue
		}
		rows = append(rows, next)
	}
	r.rows = r.rows[:0]
	return rows
}

func (r *csvReader) gather(rows []row) {
	for i := 0; i < len(rows) && r.err == nil; i++ {
		next := &rows[i]
		r.host = cmp.Or(r.host, next.host)
		if next.host != "" && next.host != r.host {
			r.fail(next.line, "the log has rows of hosts %s and %s; give each host a file", excerpt(r.host), excerpt(next.host))
		}
		r.rounds.add(next)
	}
}

func (r *csvReader) finish() {
	if !r.probed {
		r.endProbe()
	}
	r.rounds.finish()
	r.calendar.addNotes(&r.outcome)
	switch {
	case len(r.found) > 0 || r.err != nil:
	case r.layout == nil && r.uselessLine > 0:
		r.fail(r.uselessLine, "the header has %w; add memory.used to the query", errNoMeasure)
	case r.skipped.count > 0 && r.layout.line == 0:
		r.err = fmt.Errorf("no row fits --fields; line %d: %s", r.skipped.firstLine, r.skipped.firstCause)
	case r.skipped.count > 0:
		r.err = fmt.Errorf("no row fits the header of line %d; line %d: %s", r.layout.line, r.skipped.firstLine, r.skipped.firstCause)
	case r.layout != nil && r.layout.line > 0:
		r.fail(r.layout.line, "the header has no rows under it")
	}
}
