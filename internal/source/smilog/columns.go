package smilog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

// column is a field as a header has it. The field is zero if it is not known.
type column struct {
	smifield.Field
	label, unit string
}

// layout is what the rows of a CSV log look like.
type layout struct {
	separator                      rune // 0 if the layout is from a list of fields, and not from a line of the log
	columns                        []column
	timeAt, dateAt, hostAt, nameAt int // the places of some columns, or -1
	line                           int
}

// informalNames are those of headers that a script wrote by hand.
var informalNames = map[smifield.ID][]string{
	smifield.Timestamp:   {"time", "datetime", "ts", "unix_time", "elapsed"},
	smifield.Index:       {"index", "gpu", "gpu_id", "gpu_index", "gpu_idx"},
	smifield.MemoryUsed:  {"mem_used", "used_memory", "gpu_memory_used", "gpu_mem_used"},
	smifield.MemoryTotal: {"mem_total", "total_memory", "gpu_memory_total", "gpu_mem_total"},
	smifield.MemoryFree:  {"mem_free", "free_memory"},
	smifield.UtilGPU:     {"gpu_util", "util_gpu", "gpu_utilization", "utilization", "util"},
	smifield.Temperature: {"temperature", "temp", "gpu_temp", "temp_gpu"},
	smifield.PowerDraw:   {"power"},
}

var gpuFields, processFields = byKey(smifield.OfGPU), byKey(smifield.OfProcess)

// byKey indexes a query's fields on first use, so that other commands start no slower.
func byKey(fields func() []smifield.Field) func() map[string]smifield.Field {
	return sync.OnceValue(func() map[string]smifield.Field {
		found := map[string]smifield.Field{}
		for _, f := range fields() {
			for _, name := range slices.Concat(f.Spellings(), informalNames[f.ID]) {
				found[keyOf(name)] = f
			}
		}
		return found
	})
}

// keyOf leaves a name's letters and digits, in lower case, as people retype names freely.
func keyOf(name string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || isDigit(r)) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// columnOf reads a label such as "memory.used [MiB]" or "mem_used_mb".
func columnOf(label string, fields map[string]smifield.Field) column {
	c := column{label: label}
	name := label
	if at := strings.IndexAny(label, "[("); at > 0 {
		name = label[:at]
		c.unit = strings.ReplaceAll(strings.Trim(label[at:], "[]()"), " ", "")
	}
	c.Field = fields[keyOf(name)]
	if at := strings.LastIndexAny(name, "_. "); at > 0 && c.ID == smifield.None {
		f, unit := fields[keyOf(name[:at])], name[at+1:]
		if scaleOf(f.Form, unit) != 0 || f.ID == smifield.Timestamp && unit == "s" {
			c.Field, c.unit = f, unit
		}
	}
	return c
}

func layoutOf(labels []string, separator rune, lineNumber int) *layout {
	labelAt := func(keys ...string) int {
		return slices.IndexFunc(labels, func(label string) bool { return slices.Contains(keys, keyOf(label)) })
	}
	isProcessMemory := func(label string) bool { return columnOf(label, processFields()).ID == smifield.ProcessMemory }
	fields := gpuFields()
	if labelAt("pid") >= 0 && slices.ContainsFunc(labels, isProcessMemory) {
		fields = processFields()
	}
	l := &layout{separator: separator, line: lineNumber, dateAt: labelAt("date"), hostAt: labelAt("hostname", "host", "node")}
	for _, label := range labels {
		c := columnOf(label, fields)
		if form := formOf(label); form == dated || form == unixTime { // a script put the time before every line
			c.Field = fields["timestamp"]
		}
		if c.ID != smifield.Reasons && l.has(c.ID) {
			c.Field = smifield.Field{}
		}
		l.columns = append(l.columns, c)
	}
	l.timeAt = l.at(smifield.Timestamp)
	l.nameAt = l.at(smifield.ProcessName)
	if l.timeAt < 0 {
		l.timeAt, l.dateAt = l.dateAt, -1
	}
	return l
}

func (l *layout) at(ids ...smifield.ID) int {
	return slices.IndexFunc(l.columns, func(c column) bool { return slices.Contains(ids, c.ID) })
}

func (l *layout) has(ids ...smifield.ID) bool { return l.at(ids...) >= 0 }

func (l *layout) namesGPU() bool {
	return l.has(smifield.Index, smifield.UUID, smifield.BusID, smifield.Serial)
}

func (l *layout) hasMemory() bool {
	return l.has(smifield.MemoryUsed, smifield.ProcessMemory) || l.has(smifield.MemoryFree) && l.has(smifield.MemoryTotal)
}

var errNoMeasure = errors.New("no column of used or free memory, utilisation, power or temperature")

// measures reports whether there is anything to follow over time.
func (l *layout) measures() bool {
	return l.has(smifield.MemoryUsed, smifield.MemoryFree, smifield.ProcessMemory, smifield.UtilGPU, smifield.Temperature,
		smifield.PowerDraw, smifield.PowerAverage, smifield.PowerInstant)
}

var (
	queryFlag   = regexp.MustCompile(`--query-(?:gpu|compute-apps)[= "']*([^ ]*)`)
	headerWords = []string{"mem", "util", "power", "temp", "name"}
)

// headerOf returns the layout that a line announces, if it is a header or the command that wrote the log.
func headerOf(l line) *layout {
	const maxBytes = 16 << 10 // twice a query of every field
	if len(l.text) > maxBytes {
		return nil
	}
	if query := queryFlag.FindStringSubmatch(l.text); query != nil {
		return layoutOf(strings.Split(query[1], ","), 0, l.number)
	}
	if !mayBeHeader(l.text) {
		return nil
	}
	separator := separatorOf(l.text)
	header := layoutOf(splitCells(nil, l.text, separator), separator, l.number)
	known, formal := 0, 0 // a formal name, such as memory.used, is no word that prose would hold
	for _, c := range header.columns {
		if c.ID != smifield.None {
			known++
		}
		if c.ID != smifield.None && c.ID != smifield.Timestamp && strings.ContainsAny(c.label, "._") {
			formal++
		}
	}
	if (known > 1 || formal == len(header.columns)) && (formal > 0 || header.hasMemory()) {
		return header
	}
	return nil
}

// mayBeHeader quickly rules out rows and most lines of a training log. A header names a figure, and past its
// first cell, which may be a time, it holds hardly a number.
func mayBeHeader(text string) bool {
	const maxNumbers = 2
	numbers := 0
	for i := strings.IndexAny(text, separators) + 1; i > 0 && i < len(text); i++ {
		if startsWithDigit(text[i:]) && strings.IndexByte(separators+" =", text[i-1]) >= 0 {
			numbers++
		}
	}
	lower := strings.ToLower(text)
	return numbers <= maxNumbers && slices.ContainsFunc(headerWords, func(word string) bool { return strings.Contains(lower, word) })
}

// givenLayout returns the layout that --fields describes.
func givenLayout(fields []string) (*layout, error) {
	l := layoutOf(fields, 0, 0)
	for _, c := range l.columns {
		if key := keyOf(c.label); c.ID == smifield.None && key != "" && key != "date" && !strings.Contains(c.label, ".") {
			return nil, fmt.Errorf("--fields: %s is no field of nvidia-smi's; write - for a column that is to be left out", excerpt(c.label))
		}
	}
	if !l.measures() {
		return nil, fmt.Errorf("--fields names %w", errNoMeasure)
	}
	return l, nil
}

// split returns a line's cells: one for each column, if it can be read so.
func (l *layout) split(cells []string, text string) []string {
	separator := l.separator
	if separator == 0 {
		separator = separatorOf(text)
	}
	cells = splitCells(cells, text, separator)
	width := len(l.columns)
	for len(cells) > width && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	for len(cells) < width && l.columns[len(cells)].label == "" {
		cells = append(cells, "")
	}
	// nvidia-smi does not quote a command that has commas. But two lines run together have too many cells as well.
	if from := l.nameAt; from >= 0 && len(cells) > width {
		to := from + len(cells) - width + 1
		if !slices.ContainsFunc(cells[from+1:to], func(cell string) bool { return fieldsByLook[lookOf(cell)].value != "" }) {
			cells = slices.Replace(cells, from, to, strings.Join(cells[from:to], ","))
		}
	}
	return cells
}
