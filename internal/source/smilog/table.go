package smilog

import (
	"cmp"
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
	// mostDateWords is reached by "Wed 22 Apr 2026 04:51:53 AM UTC".
	mostDateWords = 7
	// unlistedBytes on a card, with no process to hold them, show that the processes are hidden.
	unlistedBytes = 512 * sample.MiB
)

// section is how far a table has come.
type section int

const (
	between section = iota
	inGPUs
	inMIG
	inProcesses
	closed
)

// tableReader reads nvidia-smi's tables. It goes by words and never by columns, which move with every few
// drivers and are lost on a web page.
type tableReader struct {
	sink     func(look) error
	location *time.Location
	names    names
	words    []string
	skipped  skipped

	recent    [dateReach]string // the latest lines outside a table
	lastTime  time.Time
	section   section
	table     look
	lastLine  int
	awaited   *sample.GPU // whose second line comes next
	processes int
	ruled     bool // the rule under the processes' heading has passed

	tables         int
	lastProcesses  int
	lastGPUs       int
	lastClosed     bool
	listed, hidden bool
}

func newTableReader(location *time.Location, sink func(look) error) *tableReader {
	return &tableReader{sink: sink, location: location, names: names{}}
}

func (r *tableReader) take(l line) error {
	// A web page or a JSON log may have run the whole table into one line.
	if strings.Count(l.text, "|") > 8 && strings.Contains(l.text, "MiB") {
		joints := strings.NewReplacer(`\r\n`, "\n", `\n`, "\n", "| |", "|\n|", "+ |", "+\n|", "| +", "|\n+", " +--", "\n+--")
		for piece := range strings.SplitSeq(joints.Replace(l.text), "\n") {
			if err := r.read(line{text: strings.TrimSpace(piece), number: l.number}); err != nil {
				return err
			}
		}
		return nil
	}
	return r.read(l)
}

// inside returns a row's last so many cells, without whatever a logger put before and after them.
func inside(text string, cells int) string {
	end := strings.LastIndexByte(text, '|')
	if end < 0 {
		return text
	}
	if strings.Contains(text[end:], "MiB") || end == 0 { // the closing bar is missing
		end = len(text)
	}
	start := end
	for range cells {
		if start = strings.LastIndexByte(text[:start], '|'); start < 0 {
			return text[:end]
		}
	}
	return text[start+1 : end]
}

func (r *tableReader) split(text string) []string {
	r.words = r.words[:0]
	start := -1
	for i := 0; i <= len(text); i++ {
		if gap := i == len(text) || text[i] == ' ' || text[i] == '\t' || text[i] == '|'; !gap && start < 0 {
			start = i
		} else if gap && start >= 0 {
			r.words, start = append(r.words, text[start:i]), -1
		}
	}
	return r.words
}

func (r *tableReader) read(l line) error {
	text := l.text
	framed := strings.Contains(text, "|")
	switch {
	case strings.Contains(text, "=====") || strings.Contains(text, "-----") || strings.Contains(text, "———"):
		if r.section == inProcesses && (r.ruled || r.processes > 0) && strings.Contains(text, "+") {
			r.section = closed
		}
		r.ruled = true
		return nil
	case strings.Contains(text, "NVIDIA-SMI ") && strings.Contains(text, "Version:"):
		err := r.begin(l, inGPUs)
		r.readBanner(text)
		return err
	case strings.Contains(text, "Processes:") && (framed || r.section != between):
		err := r.enter(l, inProcesses)
		r.ruled = false
		return err
	case strings.Contains(text, "MIG devices:") && r.section == inGPUs:
		r.section = inMIG
		return nil
	case !framed && r.section != inGPUs && r.section != inProcesses && !strings.HasSuffix(text, "MiB"):
		r.remember(text)
		return nil
	}
	if known, err := r.readRow(l); known || err != nil {
		r.lastLine = l.number
		return err
	}
	r.remember(text)
	if r.section == inProcesses && strings.HasPrefix(text, "|") && strings.ContainsAny(text, "0123456789") {
		r.skipped.add(l.number, 1, "it is no whole row of the table")
	}
	return nil
}

func (r *tableReader) remember(text string) {
	copy(r.recent[1:], r.recent[:])
	r.recent[0] = text
}

func (r *tableReader) readRow(l line) (known bool, err error) {
	if index, row, ok := r.parseProcess(r.split(inside(l.text, 1))); ok {
		return true, r.addProcess(l, index, row)
	}
	if r.section == inMIG && r.readInstance(r.split(inside(l.text, 4))) {
		return true, nil
	}
	words := r.split(inside(l.text, 3))
	if at := slices.IndexFunc(words, isBusID); at >= 2 && strings.Contains(l.text, " O") {
		if index, ok := natural(words[0]); ok {
			return true, r.addGPU(l, index, words[1:at], words[at:])
		}
	}
	if r.awaited != nil && slices.Contains(words, "/") {
		readFigures(r.awaited, words)
		r.awaited = nil
		return true, nil
	}
	return false, nil
}

func natural(word string) (int, bool) {
	value, digits, rest := cutDigits(word)
	return value, digits > 0 && rest == ""
}

// enter moves on to a section, in a new table if this one is past it.
func (r *tableReader) enter(l line, next section) error {
	if r.section == between || r.section >= next {
		return r.begin(l, next)
	}
	r.section, r.awaited = next, nil
	return nil
}

func (r *tableReader) begin(l line, first section) error {
	err := r.finish()
	r.table = look{line: l.number, Sample: sample.Sample{Origin: sample.FromTable, Time: r.date()}}
	r.section, r.processes, r.lastLine = first, 0, l.number
	return err
}

// date finds the table's time in the lines above it: nvidia-smi's own, or that of watch or date.
func (r *tableReader) date() time.Time {
	defer clear(r.recent[:])
	for _, text := range r.recent {
		words := strings.Fields(strings.TrimSuffix(strings.TrimRight(text, `",`), `\n`))
		// Whatever a logger put before it is dropped, word by word.
		for from := max(len(words)-mostDateWords, 0); from < len(words); from++ {
			c := calendar{location: r.location, form: dated, last: r.lastTime}
			if t, _ := c.read(strings.Trim(strings.Join(words[from:], " "), "\"`[]=-# ")); !t.IsZero() {
				r.lastTime = t
				return t
			}
		}
	}
	return time.Time{}
}

func (r *tableReader) readBanner(text string) {
	words := r.split(text)
	for i := 1; i+1 < len(words); i++ {
		if words[i] != "Version:" || !isDigit(words[i+1][0]) {
			continue
		}
		switch version := r.names.clean(words[i+1]); words[i-1] {
		case "Driver", "KMD":
			r.table.Host.Driver = version
		case "CUDA", "UMD":
			r.table.Host.CUDA = version
		}
	}
}

// addGPU takes a card's first line: its name and a mode, then its bus id, its display and its ECC errors.
func (r *tableReader) addGPU(l line, index int, named, rest []string) error {
	if index >= mostGPUs {
		return pastLimit(l.number, "the count of GPUs", mostGPUs)
	}
	if _, again := slices.BinarySearchFunc(r.table.GPUs, index, byIndex); again || r.section != inGPUs {
		if err := r.begin(l, inGPUs); err != nil {
			return err
		}
	}
	g := gpuAt(&r.table.GPUs, index)
	g.Name, g.BusID = r.names.clean(strings.Join(named[:len(named)-1], " ")), r.names.clean(rest[0])
	if len(rest) == 3 {
		g.UncorrectedECC = opt.If(natural(rest[2]))
	}
	r.awaited = g
	return nil
}

// readFigures takes a card's second line: "53% 75C P2 223W / 250W 10807MiB / 11178MiB 98% Default".
func readFigures(g *sample.GPU, words []string) {
	for i, word := range words {
		second := i > 0 && words[i-1] == "/"
		_, unit := cutUnit(word)
		value := func(form smifield.Form) opt.Value[int64] {
			value, _ := quantity(word, form, "")
			return value
		}
		switch {
		case unit == "%" && i == 0:
			g.FanPercent = small(value(smifield.Percent))
		case unit == "%":
			g.UtilPercent = small(value(smifield.Percent))
		case unit == "C":
			g.TemperatureC = small(value(smifield.Whole))
		case unit == "W" && second:
			g.PowerCapMilliW = small(value(smifield.Watts))
		case unit == "W":
			g.PowerMilliW = small(value(smifield.Watts))
		case unit == "MiB" && second:
			g.TotalBytes = value(smifield.MiB)
		case unit == "MiB":
			g.UsedBytes = value(smifield.MiB)
		}
	}
	g.Memory = completed(g.Memory)
}

// readInstance takes "0 2 0 0 11091MiB / 40448MiB ...".
func (r *tableReader) readInstance(words []string) bool {
	if len(words) < 7 || words[5] != "/" {
		return false
	}
	index, indexOK := natural(words[0])
	id, idOK := natural(words[1])
	at, found := slices.BinarySearchFunc(r.table.GPUs, index, byIndex)
	if !indexOK || !idOK || !found {
		return false
	}
	used, _ := quantity(words[4], smifield.MiB, "")
	total, _ := quantity(words[6], smifield.MiB, "")
	const mostInstances = 64
	g := &r.table.GPUs[at]
	// The compute instances of one GPU instance have a row each, but share its memory.
	if len(g.Instances) < mostInstances && !slices.ContainsFunc(g.Instances, func(old sample.Instance) bool { return old.ID == id }) {
		g.Instances = append(g.Instances, sample.Instance{ID: id, Memory: completed(sample.Memory{UsedBytes: used, TotalBytes: total})})
	}
	return true
}

func kindsOf(word string) (kinds sample.Kinds) {
	for letter := range strings.SplitSeq(word, "+") {
		switch letter {
		case "C":
			kinds |= sample.Compute
		case "G", "O":
			kinds |= sample.Graphics
		case "M":
			kinds |= sample.MPSClient
		default:
			return 0
		}
	}
	return kinds
}

// parseProcess takes "0 N/A N/A 48602 C python 10481MiB". Before driver 450 there are no instance ids.
func (r *tableReader) parseProcess(words []string) (index int, row sample.Row, ok bool) {
	if n := len(words); n > 1 && words[n-1] == "MiB" {
		words = words[:n-1]
	} else if n == 0 || words[n-1] != "N/A" && !strings.HasSuffix(words[n-1], "MiB") {
		return 0, row, false
	}
	at := 2
	if len(words) > 5 && kindsOf(words[at]) == 0 {
		at = 4
		row.Instance = opt.If(natural(words[1]))
	}
	if len(words) < at+2 {
		return 0, row, false
	}
	index, indexOK := natural(words[0])
	pid, pidOK := natural(words[at-1])
	row.PID, row.Kinds = pid, kindsOf(words[at])
	if row.Bytes, ok = quantity(words[len(words)-1], smifield.MiB, ""); !ok || !indexOK || !pidOK || pid == 0 || row.Kinds == 0 {
		return 0, row, false
	}
	row.Name = r.names.clean(strings.Join(words[at+1:len(words)-1], " "))
	return index, row, true
}

func (r *tableReader) addProcess(l line, index int, row sample.Row) error {
	if index >= mostGPUs {
		return pastLimit(l.number, "the count of GPUs", mostGPUs)
	}
	if r.section != inProcesses {
		if err := r.enter(l, inProcesses); err != nil {
			return err
		}
	}
	if r.processes++; r.processes > mostProcesses {
		return pastLimit(l.number, "the count of processes", mostProcesses)
	}
	g := gpuAt(&r.table.GPUs, index)
	at := slices.IndexFunc(g.Rows, func(old sample.Row) bool { return old.PID == row.PID && old.Instance == row.Instance })
	if at < 0 {
		g.Rows = append(g.Rows, row)
		return nil
	}
	// The driver has summed a pid's memory already, so repeats are never added.
	g.Rows[at].Kinds |= row.Kinds
	g.Rows[at].Bytes = cmp.Or(row.Bytes, g.Rows[at].Bytes)
	return nil
}

// finish hands on the table that is being read, if any.
func (r *tableReader) finish() error {
	table, reached := r.table, r.section
	r.table, r.section, r.awaited = look{}, between, nil
	if len(table.GPUs) == 0 && (reached != closed || r.tables == 0) {
		return nil
	}
	// What a torn table lacks would look like processes that have ended.
	if r.lastClosed && reached != closed && (r.processes < r.lastProcesses || len(table.GPUs) < r.lastGPUs) {
		r.skipped.add(table.line, r.lastLine-table.line+1, "its table is cut short")
		r.lastClosed = false
		return nil
	}
	r.tables++
	r.lastClosed, r.lastProcesses, r.lastGPUs = reached == closed, r.processes, len(table.GPUs)
	for i := range table.GPUs {
		g := &table.GPUs[i]
		g.RowsUnavailable = reached < inProcesses
		r.listed = r.listed || slices.ContainsFunc(g.Rows, func(row sample.Row) bool { return row.Kinds.Computes() })
		unlisted := g.UsedBytes.Or(0)
		for _, row := range g.Rows {
			unlisted -= row.Bytes.Or(0)
		}
		r.hidden = r.hidden || unlisted >= unlistedBytes
	}
	r.settleOrigin(&table)
	return r.sink(table)
}

// settleOrigin makes a per-GPU log of tables whose processes are hidden, as they are in many containers.
func (r *tableReader) settleOrigin(table *look) {
	if r.tables < 2 || r.listed || !r.hidden {
		return
	}
	table.Origin = sample.FromGPULog
	for i := range table.GPUs {
		table.GPUs[i].Rows, table.GPUs[i].RowsUnavailable = nil, false
	}
}

func (r *tableReader) notes() []string {
	notes := r.skipped.notes()
	if r.hidden && !r.listed && r.tables == 1 {
		notes = append(notes, "The table lists no process that holds its memory, as in a container, so ranks and strays cannot be seen.")
	} else if r.hidden && !r.listed {
		notes = append(notes, "The "+strconv.Itoa(r.tables)+" tables list no process that holds their memory, so they were read as a log per GPU.")
	}
	return notes
}
