package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// The start of a log is held back and studied for what single rows leave open: the order of day and month,
// how many GPUs take turns, and what the columns are where there is no header.
const (
	probeLines = 4096
	probeBytes = 2 << 20
)

var errNoMeasure = errors.New("no column of used or free memory, utilisation, power or temperature")

// csvReader reads the logs of --query-gpu and --query-compute-apps.
type csvReader struct {
	words    vocabulary
	layout   *layout
	given    bool // the layout is from --fields
	foreign  bool // the rows under the latest header are of another query
	calendar calendar
	rounds   rounds
	names    names

	probe      []line
	probedSize int
	probed     bool

	cells     []string
	lastCell  string
	dateLine  time.Time // the latest line that held nothing but a time
	host      string
	rows      int
	skipped   skipped
	assumed   []string
	emptyLine int // of a header with nothing to measure
}

func newCSVReader(fields []string, location *time.Location, sink func(look) error) (*csvReader, error) {
	r := &csvReader{words: newVocabulary(), calendar: calendar{location: location}, names: names{}, given: len(fields) > 0}
	r.rounds = rounds{sink: sink, skipped: &r.skipped, numbers: map[string]int{}}
	var err error
	if r.given {
		r.layout, err = r.words.given(fields)
	}
	return r, err
}

func (r *csvReader) take(l line) error {
	if r.probed {
		return r.read(l)
	}
	if len(r.probe) == 0 && r.layout == nil && !looksLikeRow(l.text) && r.words.header(l) == nil {
		if parseStamp(l.text).form == dated {
			return r.readDate(l)
		}
		return nil // a title, or a training log
	}
	r.probe, r.probedSize = append(r.probe, l), r.probedSize+len(l.text)
	if len(r.probe) < probeLines && r.probedSize < probeBytes {
		return nil
	}
	return r.endProbe()
}

func (r *csvReader) endProbe() error {
	probe := r.probe
	r.probe, r.probedSize = nil, 0
	for _, l := range probe {
		if header := r.words.header(l); header != nil && header.measures() && (header.separator != 0 || r.layout == nil) {
			// Rows above the first header belong to it, as in the tail of a log that repeats its header.
			if r.layout, r.given = header, false; header.separator != 0 {
				break
			}
		} else if header != nil && !header.measures() {
			r.emptyLine = cmp.Or(r.emptyLine, l.number)
		}
	}
	if r.layout == nil && r.emptyLine == 0 {
		var err error
		if r.layout, err = r.infer(probe); err != nil {
			return err
		}
	}
	if r.layout == nil {
		return nil
	}
	r.probed = true
	if err := r.study(probe); err != nil {
		return err
	}
	for _, l := range probe {
		if err := r.read(l); err != nil {
			return err
		}
	}
	return nil
}

// study reads the probe once on trial.
func (r *csvReader) study(probe []line) error {
	if r.layout.timeAt >= 0 {
		var stamps []string
		for _, l := range probe {
			if header := r.words.header(l); header != nil && len(stamps) > 0 && !header.sameAs(r.layout) {
				break
			}
			if r.split(l.text) && strings.ContainsAny(r.stampText(), "0123456789") {
				stamps = append(stamps, r.stampText())
			}
		}
		r.calendar = calendar{location: r.calendar.location}
		r.calendar.study(stamps)
	}
	r.rounds.ofProcesses = r.layout.ofProcesses()
	if r.layout.namesGPU() || r.layout.ofProcesses() {
		return nil
	}
	var rows []row
	trial := *r
	trial.rounds = rounds{trial: &rows}
	for _, l := range probe {
		if err := trial.read(l); err != nil {
			return err
		}
	}
	return r.rounds.countGPUs(rows)
}

func (r *csvReader) stampText() string {
	text := r.cells[r.layout.timeAt]
	if r.layout.dateAt >= 0 && len(text) <= len("11:59:59.999999 PM") && strings.Contains(text, ":") && !strings.ContainsAny(text, "/-") {
		return r.cells[r.layout.dateAt] + " " + text
	}
	return text
}

// split fills r.cells, and reports whether the line has one for each column.
func (r *csvReader) split(text string) bool {
	l := r.layout
	if l.separator == 0 {
		for _, separator := range []byte(separators) {
			if l.separator = separator; r.split(text) {
				return true
			}
		}
		l.separator = 0
		return false
	}
	r.cells = splitCells(r.cells[:0], text, l.separator)
	width := len(l.columns)
	for len(r.cells) > width && r.cells[len(r.cells)-1] == "" {
		r.cells = r.cells[:len(r.cells)-1]
	}
	for len(r.cells) < width && l.columns[len(r.cells)].label == "" {
		r.cells = append(r.cells, "")
	}
	// nvidia-smi does not quote a command that has commas. But two lines run together have too many cells as well.
	if extra := len(r.cells) - width; extra > 0 && l.nameAt >= 0 {
		if name := r.cells[l.nameAt : l.nameAt+extra+1]; !slices.ContainsFunc(name[1:], looksLikeValue) {
			r.cells = slices.Replace(r.cells, l.nameAt, l.nameAt+extra+1, strings.Join(name, ","))
		}
	}
	return len(r.cells) == width
}

func looksLikeValue(cell string) bool {
	return strings.HasPrefix(cell, "GPU-") || strings.HasSuffix(cell, "MiB") || isBusID(cell) || parseStamp(cell).form == dated
}

func (r *csvReader) read(l line) error {
	if strings.Trim(l.text, separators+`"-: `) == "" || strings.HasPrefix(l.text, "```") || strings.HasPrefix(l.text, "~~~") {
		return nil
	}
	next, cause, err := r.parse(l)
	if err != nil {
		return fmt.Errorf("line %d: %w", l.number, err)
	}
	if cause == "" {
		r.rows++
		return r.rounds.add(next)
	}
	if header := r.words.header(l); header != nil {
		return r.follow(header)
	}
	if r.layout.timeAt < 0 && parseStamp(l.text).form == dated {
		return r.readDate(l)
	}
	if l.text[0] != '#' && (r.rows > 0 || l.number > r.layout.line) {
		r.skipped.add(l.number, 1, cause)
	}
	return nil
}

// readDate serves loops of `date; nvidia-smi --query-gpu=...`.
func (r *csvReader) readDate(l line) error {
	r.dateLine, _ = r.calendar.read(l.text) // an ambiguous date above a log is no reason to refuse it
	return r.rounds.divide()
}

// follow takes a header that comes again, or one of another query.
func (r *csvReader) follow(header *layout) error {
	if header.separator == 0 {
		return nil
	}
	r.foreign = !header.measures() || header.ofProcesses() != r.layout.ofProcesses() || header.namesGPU() != r.layout.namesGPU()
	if !r.foreign && !header.sameAs(r.layout) {
		r.layout = header
	}
	r.lastCell = ""
	return r.rounds.divide()
}

// parse returns a row, or why the line is none.
func (r *csvReader) parse(l line) (next row, cause string, err error) {
	if r.foreign {
		return next, "it belongs to another query", nil
	}
	if !r.split(l.text) {
		return next, fmt.Sprintf("it has %s, not %d", humanize.Count(len(r.cells), "cell"), len(r.layout.columns)), nil
	}
	next.line, next.time = l.number, r.dateLine
	for i := range r.layout.columns {
		if c := &r.layout.columns[i]; !r.readCell(&next, c, r.cells[i]) {
			return next, fmt.Sprintf("%s is no value of %s", excerpt(r.cells[i]), c.Spellings()[0]), nil
		}
	}
	if r.layout.timeAt >= 0 {
		if next.time, err = r.calendar.read(r.stampText()); next.time.IsZero() {
			return next, excerpt(r.stampText()) + " is no time", err
		}
	}
	if r.cutShort(l) {
		return next, "it is cut short", nil
	}
	if at := r.layout.hostAt; at >= 0 && !isMissing(r.cells[at]) {
		if r.host = cmp.Or(r.host, r.cells[at]); r.host != r.cells[at] {
			return next, "", fmt.Errorf("the log has rows of hosts %s and %s; give each host a file", excerpt(r.host), excerpt(r.cells[at]))
		}
	}
	next.gpu.Memory = completed(next.gpu.Memory)
	return next, "", nil
}

// cutShort tells a line that ends in the midst of its last number, by the line before it.
func (r *csvReader) cutShort(l line) bool {
	cell, before := r.cells[len(r.cells)-1], r.lastCell
	r.lastCell = cell
	if before == "" || !isDigit(before[0]) || r.layout.columns[len(r.cells)-1].ID == smifield.None {
		return false
	}
	if cell == "" {
		return l.open
	}
	if !isDigit(cell[len(cell)-1]) {
		return false
	}
	return !isDigit(before[len(before)-1]) || l.open && len(cell) < len(before) && cell[0] == before[0]
}

func (r *csvReader) readCell(into *row, c *column, cell string) bool {
	g := &into.gpu
	switch c.ID {
	case smifield.Name, smifield.UUID, smifield.BusID, smifield.Serial, smifield.DriverVersion, smifield.ProcessName:
		return r.readText(into, c.ID, cell)
	case smifield.Reasons:
		if bits, err := strconv.ParseUint(cell, 0, 64); err == nil && c.Bit == 0 {
			g.ClockReasons |= sample.ClockReasons(bits)
		} else if strings.EqualFold(cell, "Active") {
			g.ClockReasons |= sample.ClockReasons(c.Bit)
		}
		return true
	case smifield.Index, smifield.PID, smifield.MemoryTotal, smifield.MemoryUsed, smifield.MemoryFree,
		smifield.ProcessMemory, smifield.UtilGPU, smifield.Temperature, smifield.Fan, smifield.ECCUncorrected,
		smifield.PowerDraw, smifield.PowerAverage, smifield.PowerInstant, smifield.PowerLimit, smifield.PowerEnforced:
	default:
		return true
	}
	value, ok := quantity(cell, c.Form, c.unit)
	switch c.ID {
	case smifield.Index:
		into.index = small(value)
		return value.Known()
	case smifield.PID:
		into.process.PID = int(value.Or(0))
		return into.process.PID > 0
	case smifield.MemoryTotal:
		g.TotalBytes = value
	case smifield.MemoryUsed:
		g.UsedBytes = value
		if cell == "[GPU is lost]" || cell == "[GPU requires reset]" || cell == "[Unknown Error]" {
			g.Err = r.names.clean(strings.Trim(cell, "[]"))
		}
	case smifield.MemoryFree:
		g.FreeBytes = value
	case smifield.ProcessMemory:
		into.process.Bytes = value
	case smifield.UtilGPU:
		g.UtilPercent = small(value)
		return ok && value.Or(0) <= 100
	case smifield.Temperature:
		g.TemperatureC = small(value)
	case smifield.Fan:
		g.FanPercent = small(value)
	case smifield.ECCUncorrected:
		g.UncorrectedECC = small(value)
	case smifield.PowerDraw, smifield.PowerAverage, smifield.PowerInstant:
		g.PowerMilliW = preferred(g.PowerMilliW, small(value), c.ID == smifield.PowerDraw)
	case smifield.PowerLimit, smifield.PowerEnforced:
		g.PowerCapMilliW = preferred(g.PowerCapMilliW, small(value), c.ID == smifield.PowerEnforced)
	}
	return ok
}

func preferred(old, other opt.Value[int], otherIsBetter bool) opt.Value[int] {
	if other.Known() && (otherIsBetter || !old.Known()) {
		return other
	}
	return old
}

func (r *csvReader) readText(into *row, id smifield.ID, cell string) bool {
	if isMissing(cell) {
		return true
	}
	text := r.names.clean(cell)
	switch id {
	case smifield.Name:
		into.gpu.Name = text
	case smifield.UUID:
		into.gpu.UUID = text
		return strings.HasPrefix(text, "GPU-") || strings.HasPrefix(text, "MIG-")
	case smifield.BusID:
		into.gpu.BusID = text
		return isBusID(text)
	case smifield.Serial:
		into.serial = text
	case smifield.DriverVersion:
		into.driver = text
	case smifield.ProcessName:
		into.process.Name = text
	}
	return true
}

func (r *csvReader) finish() error {
	if !r.probed {
		if err := r.endProbe(); err != nil {
			return err
		}
	}
	if err := r.rounds.flush(); err != nil {
		return err
	}
	switch {
	case r.rounds.looks > 0:
	case r.layout == nil && r.emptyLine > 0:
		return fmt.Errorf("line %d: the header has %w; add memory.used to the query", r.emptyLine, errNoMeasure)
	case r.given && r.skipped.count > 0:
		return fmt.Errorf("no row fits --fields; line %d: %s", r.skipped.firstLine, r.skipped.firstCause)
	case r.skipped.count > 0:
		return fmt.Errorf("no row fits the header of line %d; line %d: %s", r.layout.line, r.skipped.firstLine, r.skipped.firstCause)
	case r.layout != nil && !r.given:
		return fmt.Errorf("line %d: the header has no rows under it", r.layout.line)
	}
	return nil
}

func (r *csvReader) notes() []string {
	notes := slices.Concat(r.skipped.notes(), r.assumed, r.rounds.notes(), r.calendar.notes())
	if !r.layout.hasMemory() {
		notes = append(notes, "The log does not say how much memory is used, so jobs cannot be found in it: add memory.used to the query.")
	}
	return notes
}
