package smilog

import (
	"cmp"
	"fmt"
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
	// maxDateWords is reached by "Wed 22 Apr 2026 04:51:53 AM UTC".
	maxDateWords = 7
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

	driverVersion = regexp.MustCompile(`(?:Driver|KMD)\s+Version:\s+(\d[^\s|]*)`)
	cudaVersion   = regexp.MustCompile(`(?:CUDA|UMD)\s+Version:\s+(\d[^\s|]*)`)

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
	out      *format
	calendar calendar
	names    names

	recent          [dateReach]string // the latest lines outside a table, newest first
	table, previous table
	count           int
	listed          bool // some table lists a compute process
	hidden          bool // some table has memory that no process holds
}

func (r *tableReader) take(l line) error {
	text := l.text
	if strings.Count(text, "|") > 8 && strings.Contains(text, "MiB") {
		text = lineBreaks.Replace(text)
	}
	for piece := range strings.SplitSeq(text, "\n") {
		if err := r.read(strings.TrimSpace(piece), l.number); err != nil {
			return err
		}
	}
	return nil
}

func (r *tableReader) read(text string, lineNumber int) error {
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
		t.Host = sample.Host{Driver: r.version(driverVersion, text), CUDA: r.version(cudaVersion, text)}
	case has("Processes:") && (has("|") || t.section != outside):
		r.enterProcesses(lineNumber)
		t.ruled = false
	case has("MIG devices:") && t.section == inGPUs:
		t.section = inMIG
	case has("|") || t.section == inGPUs || t.section == inProcesses || strings.HasSuffix(text, "MiB"):
		return r.readRow(text, lineNumber)
	default:
		r.remember(text)
	}
	return nil
}

func (r *tableReader) remember(text string) {
	copy(r.recent[1:], r.recent[:])
	r.recent[0] = text
}

func (r *tableReader) version(pattern *regexp.Regexp, text string) string {
	if parts := pattern.FindStringSubmatch(text); parts != nil {
		return r.names.clean(parts[1])
	}
	return ""
}

func (r *tableReader) readRow(text string, lineNumber int) (err error) {
	t := &r.table
	collapsed := strings.Join(strings.Fields(text), " ")
	// A hint is much quicker to look for than a pattern.
	match := func(pattern *regexp.Regexp, hints ...string) []string {
		if !slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(collapsed, hint) }) {
			return nil
		}
		return pattern.FindStringSubmatch(collapsed)
	}
	if parts := match(gpuRow, " On", " Off"); parts != nil {
		err = r.addGPU(parts, lineNumber)
	} else if t.awaited != nil && strings.Contains(collapsed, " / ") {
		r.readFigures(collapsed)
	} else if parts := match(processRow, "MiB", "N/A"); parts != nil {
		err = r.addProcess(parts, lineNumber)
	} else if parts := match(instanceRow, " / "); parts != nil && t.section == inMIG {
		r.addInstance(parts)
	} else {
		r.remember(text)
		if t.section == inProcesses && strings.HasPrefix(text, "|") && strings.ContainsFunc(text, isDigit) {
			r.out.skipped.add(lineNumber, 1, "it is no whole row of the table")
		}
		return nil
	}
	t.lastLine = lineNumber
	return err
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
	start := snapshot{line: lineNumber, Sample: sample.Sample{Origin: sample.FromTable, Time: r.date()}}
	r.table = table{snapshot: start, section: first, lastLine: lineNumber}
	clear(r.recent[:])
}

// date finds the table's time in the lines above it: nvidia-smi's own, or that of watch or date.
func (r *tableReader) date() time.Time {
	for _, text := range r.recent {
		words := strings.Fields(strings.TrimSuffix(strings.TrimRight(text, `",`), `\n`))
		// Whatever a logger put before it is dropped, word by word.
		for from := max(len(words)-maxDateWords, 0); from < len(words); from++ {
			t, _ := r.calendar.read(strings.Trim(strings.Join(words[from:], " "), "\"`[]=-# "))
			if !t.IsZero() {
				return t
			}
		}
	}
	return time.Time{}
}

// integer is unknown for N/A and the like.
func integer(word string) opt.Value[int] {
	value, err := strconv.Atoi(word)
	return opt.If(value, err == nil && value >= 0)
}

func size(word string) opt.Value[int64] {
	bytes, _ := quantity(word, smifield.MiB, "")
	return bytes
}

func (r *tableReader) addGPU(parts []string, lineNumber int) error {
	index := integer(parts[1]).Or(0)
	if index >= maxGPUs {
		return pastLimit(lineNumber, "the count of GPUs", maxGPUs)
	}
	if _, again := r.table.find(index); again || r.table.section != inGPUs {
		r.begin(inGPUs, lineNumber)
	}
	r.table.awaited = r.table.gpu(index)
	*r.table.awaited = sample.GPU{Index: index, Name: r.names.clean(parts[2]), BusID: r.names.clean(parts[3]), UncorrectedECC: integer(parts[4])}
	return nil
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

func (r *tableReader) addProcess(parts []string, lineNumber int) error {
	index := integer(parts[1]).Or(0)
	if index >= maxGPUs {
		return pastLimit(lineNumber, "the count of GPUs", maxGPUs)
	}
	if r.table.section != inProcesses {
		r.enterProcesses(lineNumber)
	}
	r.table.processes++
	if r.table.processes > maxProcesses {
		return pastLimit(lineNumber, "the count of processes", maxProcesses)
	}
	next := sample.Row{Instance: integer(parts[2]), PID: integer(parts[3]).Or(0), Name: r.names.clean(parts[5]), Bytes: size(parts[6])}
	for _, letter := range parts[4] {
		next.Kinds |= kindOfLetter[letter]
	}
	g := r.table.gpu(index)
	at := slices.IndexFunc(g.Rows, func(old sample.Row) bool { return old.PID == next.PID && old.Instance == next.Instance })
	if at < 0 {
		g.Rows = append(g.Rows, next)
		return nil
	}
	// The driver has summed a pid's memory already, so repeats are never added.
	g.Rows[at].Kinds |= next.Kinds
	g.Rows[at].Bytes = cmp.Or(next.Bytes, g.Rows[at].Bytes)
	return nil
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
		r.out.skipped.add(t.line, t.lastLine-t.line+1, "its table is cut short")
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
	r.out.found = append(r.out.found, t.snapshot)
	if r.count > 1 && r.hidden && !r.listed {
		// The first table still waits here beside the second, as the format is chosen only then.
		for i := max(len(r.out.found)-2, 0); i < len(r.out.found); i++ {
			r.out.found[i].dropProcesses()
		}
	}
}

// dropProcesses makes a round of a per-GPU log of a table whose processes are hidden, as in many containers.
func (s *snapshot) dropProcesses() {
	s.Origin = sample.FromGPULog
	for i := range s.GPUs {
		s.GPUs[i].Rows = nil
		s.GPUs[i].RowsUnavailable = false
	}
}

func (r *tableReader) finish() error {
	r.flush()
	return nil
}

func (r *tableReader) notes() []string {
	switch {
	case r.listed || !r.hidden:
		return nil
	case r.count == 1:
		return []string{"The table lists no process that holds its memory, as in a container, so ranks and strays cannot be seen."}
	}
	return []string{fmt.Sprintf("The %d tables list no process that holds their memory, so they were read as a log per GPU.", r.count)}
}
