package smilog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

const (
	// dateReach is how many lines above a table its date may stand.
	dateReach = 6
	// unlistedBytes on a card, with no process to hold them, show that the processes are hidden.
	unlistedBytes = 512 * sample.MiB
	maxInstances  = 64
)

// The rows of a table, with their spaces collapsed: columns move with every few drivers, and are lost on a web page.
// A row starts at a bar, which leaves out a logger's prefix, or at the start of a line whose bars are lost.
const rowStart = `(?:^|\|) ?(\d{1,9}) `

var (
	// | 0 NVIDIA L40S On | 00000000:18:00.0 Off | 2 |
	gpuRow = regexp.MustCompile(rowStart + `(?:([^|]*) )?[^ |]+[ |]+(` + busIDPattern + `) (?:On|Off|N/A|ERR!)[ |]*(\d*)`)
	// | 0 2 0 0 | 3000MiB / 20096MiB | ...
	instanceRow = regexp.MustCompile(rowStart + `(\d{1,9}) \S+ \S+[ |]+(\S+) / ([^ |]+)`)
	// | 0 N/A N/A 48602 C python 10481MiB |, with no instance ids before driver 450
	processRow = regexp.MustCompile(rowStart + `(?:(\S+) \S+ )?([1-9]\d{0,8}) ([CGMO](?:\+[CGMO])*) (?:([^|]*) )?(\d\S* ?MiB|N/A) ?(?:\|[^|]*)?$`)

	versions = regexp.MustCompile(`^(?:.*?(?:Driver|KMD)\s+Version:\s+(\d[^\s|]*))?(?:.*?(?:CUDA|UMD)\s+Version:\s+(\d[^\s|]*))?`)

	// lineBreaks mends a table that a web page or a JSON log has run into one line.
	lineBreaks = strings.NewReplacer(`\r\n`, "\n", `\n`, "\n", "| |", "|\n|", "+ |", "+\n|", "| +", "|\n+", " +--", "\n+--")

	kindOfLetter = map[rune]sample.Kinds{'C': sample.Compute, 'G': sample.Graphics, 'O': sample.Graphics, 'M': sample.MPSClient}

	// figureFields names the figures in "53% 75C P2 223W / 250W | 10807MiB / 11178MiB | 98% Default" by their
	// units, and by a slash before them.
	figureFields = map[string]smifield.Field{
		"%":    {ID: smifield.UtilGPU, Form: smifield.Percent},
		"C":    {ID: smifield.Temperature, Form: smifield.Whole},
		"W":    {ID: smifield.PowerDraw, Form: smifield.Watts},
		"/W":   {ID: smifield.PowerLimit, Form: smifield.Watts},
		"MiB":  {ID: smifield.MemoryUsed, Form: smifield.MiB},
		"/MiB": {ID: smifield.MemoryTotal, Form: smifield.MiB},
	}
)

// section is how far a table has come.
type section int

const (
	outside section = iota
	inGPUs
	inMIG
	inProcesses
	closed
)

// table is one table, as far as it has been read.
type table struct {
	snapshot
	section   section
	lastLine  int
	processes int
	ruled     bool        // the rule under the processes' heading has passed
	awaited   *sample.GPU // whose row of figures comes next
}

// tableReader reads nvidia-smi's tables.
type tableReader struct {
	outcome
	calendar calendar
	names    names

	recent          [dateReach]string // the latest lines outside a table, newest first
	table, previous table
	count           int
	listed          bool // some table lists a compute process
	hidden          bool // some table has memory that no process holds
}

func newTableReader(location *time.Location) *tableReader {
	return &tableReader{outcome: outcome{format: "table"}, calendar: calendar{location: location, form: dated}, names: names{}}
}

func (r *tableReader) take(l line) {
	text := l.text
	if strings.Count(text, "|") > 8 && strings.Contains(text, "MiB") {
		text = lineBreaks.Replace(text)
	}
	for piece := range strings.SplitSeq(text, "\n") {
		r.read(strings.TrimSpace(piece), l.number)
	}
}

func (r *tableReader) read(text string, lineNumber int) {
	t := &r.table
	has := func(part string) bool { return strings.Contains(text, part) }
	switch {
	case has("=====") || has("-----") || has("———"):
		if t.section == inProcesses && (t.ruled || t.processes > 0) && has("+") {
			t.section = closed
		}
		t.ruled = true
	case has("NVIDIA-SMI ") && has("Version:"):
		r.begin(inGPUs, lineNumber)
		parts := versions.FindStringSubmatch(text)
		t.Host = sample.Host{Driver: r.names.clean(parts[1]), CUDA: r.names.clean(parts[2])}
	case has("Processes:") && (has("|") || t.section != outside):
		r.enterProcesses(lineNumber)
		t.ruled = false
	case has("MIG devices:") && t.section == inGPUs:
		t.section = inMIG
	case !strings.ContainsFunc(text, isDigit): // a heading
		r.remember(text)
	case has("%|") && strings.HasSuffix(text, "]") && !has("MiB"): // a progress bar, of which a log may have millions
		r.remember(text)
	case has("|") || t.section == inGPUs || t.section == inProcesses || strings.HasSuffix(text, "MiB"):
		r.readRow(strings.Join(strings.Fields(text), " "), lineNumber)
	default:
		r.remember(text)
	}
}

func (r *tableReader) remember(text string) {
	copy(r.recent[1:], r.recent[:])
	r.recent[0] = text
}

func (r *tableReader) readRow(text string, lineNumber int) {
	t := &r.table
	var ofGPU []string
	if strings.Contains(text, ":") { // far quicker than the pattern
		ofGPU = gpuRow.FindStringSubmatch(text)
	}
	if ofGPU != nil {
		r.addGPU(ofGPU, lineNumber)
	} else if t.awaited != nil && strings.Contains(text, " / ") {
		r.readFigures(text)
	} else if parts := processRow.FindStringSubmatch(text); parts != nil {
		r.addProcess(parts, lineNumber)
	} else if parts := instanceRow.FindStringSubmatch(text); parts != nil && t.section == inMIG {
		r.addInstance(parts)
	} else {
		r.remember(text)
		if t.section == inProcesses && strings.HasPrefix(text, "|") && strings.ContainsFunc(text, isDigit) {
			r.skipped.add(lineNumber, 1, "it is no whole row of the table")
		}
		return
	}
	t.lastLine = lineNumber
}

// enterProcesses moves on to the processes, in a new table if this one is past them.
func (r *tableReader) enterProcesses(lineNumber int) {
	if r.table.section != inGPUs && r.table.section != inMIG {
		r.begin(inProcesses, lineNumber)
	}
	r.table.section = inProcesses
	r.table.awaited = nil
}

func (r *tableReader) begin(first section, lineNumber int) {
	r.flush()
	r.table = table{section: first, lastLine: lineNumber}
	r.table.snapshot = snapshot{line: lineNumber, Sample: sample.Sample{Origin: sample.FromTable}}
	// The table's time is in the lines above it: nvidia-smi's own, or that of watch or date.
	for _, text := range r.recent {
		if r.table.Time.IsZero() {
			r.table.Time = r.calendar.read(stampAtEnd(text))
		}
	}
	clear(r.recent[:])
}

// integer is unknown for N/A and the like.
func integer(word string) opt.Value[int] {
	value, err := strconv.Atoi(word)
	return opt.If(value, err == nil && value >= 0)
}

func size(word string) opt.Value[int64] { return quantity(word, smifield.MiB, "") }

func (r *tableReader) addGPU(parts []string, lineNumber int) {
	index := integer(parts[1]).Or(0)
	if index >= maxGPUs {
		r.failPastLimit(lineNumber, "GPUs", maxGPUs)
		return
	}
	if _, again := r.table.find(index); again || r.table.section != inGPUs {
		r.begin(inGPUs, lineNumber)
	}
	r.table.awaited = r.table.gpu(index)
	*r.table.awaited = sample.GPU{Index: index, Name: r.names.clean(parts[2]), BusID: r.names.clean(parts[3]), UncorrectedECC: integer(parts[4])}
}

func (r *tableReader) readFigures(text string) {
	figures := row{gpu: *r.table.awaited}
	words := strings.Fields(strings.ReplaceAll(text, "|", " "))
	slash := slices.Index(words, "/")
	before := ""
	for i, word := range words {
		_, unit := cutUnit(word)
		field := cmp.Or(figureFields[before+unit], figureFields[unit])
		if field.ID == smifield.UtilGPU && i < slash {
			field.ID = smifield.Fan
		}
		figures.set(&column{Field: field}, word, r.names)
		before = word
	}
	figures.gpu.Memory = completed(figures.gpu.Memory)
	*r.table.awaited = figures.gpu
	r.table.awaited = nil
}

func (r *tableReader) addInstance(parts []string) {
	at, found := r.table.find(integer(parts[1]).Or(0))
	if !found {
		return
	}
	g := &r.table.GPUs[at]
	next := sample.Instance{ID: integer(parts[2]).Or(0), Memory: completed(sample.Memory{UsedBytes: size(parts[3]), TotalBytes: size(parts[4])})}
	// The compute instances of one GPU instance have a row each, but share its memory.
	if len(g.Instances) < maxInstances && !slices.ContainsFunc(g.Instances, func(old sample.Instance) bool { return old.ID == next.ID }) {
		g.Instances = append(g.Instances, next)
	}
}

func (r *tableReader) addProcess(parts []string, lineNumber int) {
	index := integer(parts[1]).Or(0)
	if index >= maxGPUs {
		r.failPastLimit(lineNumber, "GPUs", maxGPUs)
		return
	}
	if r.table.section != inProcesses {
		r.enterProcesses(lineNumber)
	}
	r.table.processes++
	if r.table.processes > maxProcesses {
		r.failPastLimit(lineNumber, "processes", maxProcesses)
		return
	}
	next := sample.Row{Instance: integer(parts[2]), PID: integer(parts[3]).Or(0), Name: r.names.clean(parts[5]), Bytes: size(parts[6])}
	for _, letter := range parts[4] {
		next.Kinds |= kindOfLetter[letter]
	}
	g := r.table.gpu(index)
	at := slices.IndexFunc(g.Rows, func(old sample.Row) bool { return old.PID == next.PID && old.Instance == next.Instance })
	if at < 0 {
		g.Rows = append(g.Rows, next)
		return
	}
	// The driver has summed a pid's memory already, so repeats are never added.
	g.Rows[at].Kinds |= next.Kinds
	g.Rows[at].Bytes = cmp.Or(next.Bytes, g.Rows[at].Bytes)
}

// flush hands on the table that is being read, if any.
func (r *tableReader) flush() {
	t := r.table
	if len(t.GPUs) == 0 && (t.section != closed || r.count == 0) {
		return
	}
	// What a torn table lacks would look like processes that have ended.
	shorter := t.processes < r.previous.processes || len(t.GPUs) < len(r.previous.GPUs)
	torn := shorter && r.previous.section == closed && t.section != closed
	r.previous = t
	if torn {
		r.skipped.add(t.line, t.lastLine-t.line+1, "its table is cut short")
		return
	}
	for i, g := range t.GPUs {
		t.GPUs[i].RowsUnavailable = t.section < inProcesses
		unlisted := g.UsedBytes.Or(0)
		for _, row := range g.Rows {
			unlisted -= row.Bytes.Or(0)
			r.listed = r.listed || row.Kinds.Computes()
		}
		r.hidden = r.hidden || unlisted >= unlistedBytes
	}
	r.count++
	r.found = append(r.found, t.snapshot)
	if r.count == 1 || !r.hidden || r.listed {
		return
	}
	// Where processes are hidden, as in many containers, tables are the rounds of a per-GPU log. The one before
	// still waits here.
	for i := max(len(r.found)-2, 0); i < len(r.found); i++ {
		s := &r.found[i]
		s.Origin = sample.FromGPULog
		for j := range s.GPUs {
			s.GPUs[j].Rows = nil
			s.GPUs[j].RowsUnavailable = false
		}
	}
}

func (r *tableReader) finish() {
	r.flush()
	hidden := r.hidden && !r.listed
	r.note(hidden && r.count == 1, "The table lists no process that holds its memory, as in a container, so ranks and strays cannot be seen.")
	r.note(hidden && r.count > 1, "The %d tables list no process that holds their memory, so they were read as a log per GPU.", r.count)
	r.calendar.addNotes(&r.outcome)
}
