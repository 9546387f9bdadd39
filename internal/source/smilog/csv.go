package smilog

import (
	"cmp"
	"fmt"
	"slices"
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
	out      *format
	splitter *splitter
	names    names
	calendar calendar
	rounds   rounds

	probe       []line
	probedBytes int
	probed      bool
	layout      *layout
	inferred    []string // the note on a layout that no header gave
	uselessLine int      // of a header with nothing to measure

	rows       []row // read, and not yet in a round
	anyRow     bool
	otherQuery bool      // the latest header is of another query
	afterBreak bool      // no row has come since the latest header or date
	date       time.Time // of the latest line that held nothing but a time
	lastCell   string
	host       string
}

func newCSVReader(out *format, fields []string, location *time.Location) (r *csvReader, err error) {
	r = &csvReader{out: out, splitter: newSplitter(), names: names{}, calendar: calendar{location: location}}
	r.rounds = rounds{out: out, indexes: map[string]int{}}
	if len(fields) > 0 {
		r.layout, err = givenLayout(fields)
	}
	return r, err
}

func (r *csvReader) take(l line) error {
	if r.probed {
		if err := r.read(l); err != nil {
			return err
		}
		return r.gather()
	}
	if len(r.probe) == 0 && r.layout == nil && valueCells(l.text, r.splitter) == nil && headerOf(l, r.splitter) == nil {
		r.readDate(l)
		return nil // a title, or a training log
	}
	r.probe = append(r.probe, l)
	r.probedBytes += len(l.text)
	if len(r.probe) < probeLines && r.probedBytes < probeBytes {
		return nil
	}
	return r.endProbe()
}

// endProbe reads the lines that were held back, or drops them if they are no log.
func (r *csvReader) endProbe() error {
	probe := r.probe
	r.probe, r.probedBytes = nil, 0
	if err := r.findLayout(probe); err != nil || r.layout == nil {
		return err
	}
	r.probed = true
	r.studyTimes(probe)
	r.rounds.ofProcesses = r.layout.has(smifield.PID)
	for _, l := range probe {
		if err := r.read(l); err != nil {
			return err
		}
	}
	if !r.layout.namesGPU() && !r.rounds.ofProcesses {
		if err := r.rounds.countGPUs(r.rows); err != nil {
			return err
		}
	}
	return r.gather()
}

// findLayout takes the first header, which also holds for rows above it, as in the tail of a log that repeats
// its header. Failing that it takes --fields, then a pasted command, then what the values show.
func (r *csvReader) findLayout(probe []line) (err error) {
	for _, l := range probe {
		header := headerOf(l, r.splitter)
		switch {
		case header == nil:
		case !header.measures():
			r.uselessLine = cmp.Or(r.uselessLine, l.number)
		case header.separator != 0:
			r.layout = header
			return nil
		case r.layout == nil:
			r.layout = header
		}
	}
	if r.layout == nil && r.uselessLine == 0 {
		r.layout, r.inferred, err = inferLayout(probe, r.splitter)
	}
	return err
}

func (r *csvReader) studyTimes(probe []line) {
	if r.layout.timeAt < 0 {
		return
	}
	var texts []string
	for _, l := range probe {
		if header := headerOf(l, r.splitter); header != nil && header.timeAt != r.layout.timeAt && len(texts) > 0 {
			break
		}
		if cells := r.split(l.text); len(cells) == len(r.layout.columns) {
			texts = append(texts, r.timeText(cells))
		}
	}
	r.calendar = calendarOf(texts, r.calendar.location)
}

// timeText joins the date and the clock, where each has a column.
func (r *csvReader) timeText(cells []string) string {
	text := cells[r.layout.timeAt]
	if r.layout.dateAt >= 0 && formOf(text) == clockOnly {
		return cells[r.layout.dateAt] + " " + text
	}
	return text
}

// split returns a line's cells: one for each column, if it can be read so.
func (r *csvReader) split(text string) []string {
	separator := r.layout.separator
	if separator == 0 {
		separator = separatorOf(text)
	}
	cells := r.splitter.cells(text, separator)
	width := len(r.layout.columns)
	for len(cells) > width && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for len(cells) < width && r.layout.columns[len(cells)].label == "" {
		cells = append(cells, "")
	}
	// nvidia-smi does not quote a command that has commas. But two lines run together have too many cells as well.
	if from := r.layout.nameAt; from >= 0 && len(cells) > width {
		to := from + len(cells) - width + 1
		if !slices.ContainsFunc(cells[from+1:to], isRowValue) {
			cells = slices.Replace(cells, from, to, strings.Join(cells[from:to], ","))
		}
	}
	return cells
}

func isRowValue(cell string) bool {
	return slices.Contains([]shape{uuidShape, busShape, sizeShape, timeShape}, shapeOf(cell))
}

// read takes a row, a header or a date, and counts any other line as skipped.
func (r *csvReader) read(l line) error {
	if strings.Trim(l.text, separators+`"-: `) == "" || strings.HasPrefix(l.text, "```") || strings.HasPrefix(l.text, "~~~") {
		return nil
	}
	cause, err := r.readRow(l)
	if err != nil {
		return fmt.Errorf("line %d: %w", l.number, err)
	}
	if cause == "" || r.readHeader(l) || r.layout.timeAt < 0 && r.readDate(l) {
		return nil
	}
	isTitle := !r.anyRow && l.number <= r.layout.line
	if !isTitle && l.text[0] != '#' {
		r.out.skipped.add(l.number, 1, cause)
	}
	return nil
}

// readHeader takes a header that comes again, or one of another query.
func (r *csvReader) readHeader(l line) (found bool) {
	header := headerOf(l, r.splitter)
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

// readDate serves loops of `date; nvidia-smi --query-gpu=...`.
func (r *csvReader) readDate(l line) (found bool) {
	if formOf(l.text) != dated {
		return false
	}
	r.date, _ = r.calendar.read(l.text) // an ambiguous date above a log is no reason to refuse it
	r.afterBreak = true
	return true
}

// readRow adds the line to r.rows, or says why it is no row.
func (r *csvReader) readRow(l line) (cause string, err error) {
	if r.otherQuery {
		return "it belongs to another query", nil
	}
	cells := r.split(l.text)
	if len(cells) != len(r.layout.columns) {
		return fmt.Sprintf("it has %s, not %d", humanize.Count(len(cells), "cell"), len(r.layout.columns)), nil
	}
	next := row{line: l.number, time: r.date, afterBreak: r.afterBreak}
	for i, cell := range cells {
		c := &r.layout.columns[i]
		ok := next.set(c, cell, r.names)
		if !ok {
			return fmt.Sprintf("%s is no value of %s", excerpt(cell), c.Spellings()[0]), nil
		}
	}
	if r.layout.timeAt >= 0 {
		next.time, err = r.calendar.read(r.timeText(cells))
		if next.time.IsZero() {
			return excerpt(r.timeText(cells)) + " is no time", err
		}
	}
	last := len(cells) - 1
	above := r.lastCell
	r.lastCell = cells[last]
	if r.layout.columns[last].ID != smifield.None && isCutShort(cells[last], above, l.unended) {
		return "it is cut short", nil
	}
	if at := r.layout.hostAt; at >= 0 && !isMissing(cells[at]) {
		r.host = cmp.Or(r.host, cells[at])
		if r.host != cells[at] {
			return "", fmt.Errorf("the log has rows of hosts %s and %s; give each host a file", excerpt(r.host), excerpt(cells[at]))
		}
	}
	next.gpu.Memory = completed(next.gpu.Memory)
	r.rows = append(r.rows, next)
	r.anyRow = true
	r.afterBreak = false
	return "", nil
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

func (r *csvReader) gather() error {
	for i := range r.rows {
		if err := r.rounds.add(&r.rows[i]); err != nil {
			return err
		}
	}
	r.rows = r.rows[:0]
	return nil
}

func (r *csvReader) finish() error {
	if !r.probed {
		if err := r.endProbe(); err != nil {
			return err
		}
	}
	r.rounds.flush()
	skipped := r.out.skipped
	switch {
	case r.rounds.count > 0:
	case r.layout == nil && r.uselessLine > 0:
		return fmt.Errorf("line %d: the header has %w; add memory.used to the query", r.uselessLine, errNoMeasure)
	case skipped.count > 0 && r.layout.line == 0 && r.inferred == nil:
		return fmt.Errorf("no row fits --fields; line %d: %s", skipped.firstLine, skipped.firstCause)
	case skipped.count > 0:
		return fmt.Errorf("no row fits the header of line %d; line %d: %s", r.layout.line, skipped.firstLine, skipped.firstCause)
	case r.layout != nil && r.layout.line > 0:
		return fmt.Errorf("line %d: the header has no rows under it", r.layout.line)
	}
	return nil
}

func (r *csvReader) notes() []string {
	notes := slices.Concat(r.inferred, r.rounds.notes(), r.calendar.notes())
	if !r.layout.hasMemory() {
		notes = append(notes, "The log does not say how much memory is used, so jobs cannot be found in it: add memory.used to the query.")
	}
	return notes
}
