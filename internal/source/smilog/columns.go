package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

// column is a field and where it stands. The field is zero if it is not known.
type column struct {
	smifield.Field
	label string
	unit  string // as the header gives it
}

// layout is what the rows of a CSV log look like.
type layout struct {
	separator byte // 0 until a row shows it
	columns   []column
	// The places of some columns, or -1.
	timeAt, dateAt, hostAt, nameAt int
	line                           int
}

// vocabulary finds fields by their names as people retype them.
type vocabulary struct {
	gpu, process map[string]smifield.Field
}

func newVocabulary() vocabulary {
	byKey := func(fields []smifield.Field) map[string]smifield.Field {
		found := map[string]smifield.Field{}
		for _, f := range fields {
			for _, name := range slices.Concat(f.Spellings(), informalNames(f)) {
				found[keyOf(name)] = f
			}
		}
		return found
	}
	return vocabulary{byKey(smifield.OfGPU()), byKey(smifield.OfProcess())}
}

// informalNames are those of headers that a script wrote by hand.
func informalNames(f smifield.Field) []string {
	switch f.ID {
	case smifield.Timestamp:
		return []string{"time", "datetime", "ts", "unix_time", "elapsed"}
	case smifield.Index:
		return []string{"index", "gpu", "gpu_id", "gpu_index", "gpu_idx"}
	case smifield.MemoryUsed:
		return []string{"mem_used", "used_memory", "gpu_memory_used", "gpu_mem_used"}
	case smifield.MemoryTotal:
		return []string{"mem_total", "total_memory", "gpu_memory_total", "gpu_mem_total"}
	case smifield.MemoryFree:
		return []string{"mem_free", "free_memory"}
	case smifield.UtilGPU:
		return []string{"gpu_util", "util_gpu", "gpu_utilization", "utilization", "util"}
	case smifield.Temperature:
		return []string{"temperature", "temp", "gpu_temp", "temp_gpu"}
	case smifield.PowerDraw:
		return []string{"power"}
	}
	return nil
}

// keyOf leaves a name's letters and digits, in lower case.
func keyOf(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 0x80 && (isLetter(byte(r)) || isDigit(byte(r))) {
			return r | 0x20
		}
		return -1
	}, name)
}

func columnOf(label string, fields map[string]smifield.Field) column {
	c := column{label: label}
	name := label
	if at := strings.IndexAny(label, "[("); at > 0 {
		name, c.unit = label[:at], strings.ReplaceAll(strings.Trim(label[at:], "[]()"), " ", "")
	}
	var known bool
	if c.Field, known = fields[keyOf(name)]; !known { // memory_used_mib
		if at := strings.LastIndexAny(name, "_. "); at > 0 {
			f, unit := fields[keyOf(name[:at])], name[at+1:]
			if strings.EqualFold(unit, "pct") || strings.EqualFold(unit, "percent") {
				unit = "%"
			}
			if scaleOf(f.Form, unit) != 0 || f.ID == smifield.Timestamp && unit == "s" {
				c.Field, c.unit = f, unit
			}
		}
	}
	return c
}

func (v vocabulary) layoutOf(labels []string, separator byte, lineNumber int) *layout {
	fields := v.gpu
	if slices.ContainsFunc(labels, func(label string) bool { return keyOf(label) == "pid" }) {
		asProcess := func(label string) bool { return columnOf(label, v.process).ID == smifield.ProcessMemory }
		if slices.ContainsFunc(labels, asProcess) {
			fields = v.process
		}
	}
	l := &layout{separator: separator, line: lineNumber}
	for _, label := range labels {
		c := columnOf(label, fields)
		if form := parseStamp(label).form; form == dated || form == unixTime { // a script put the time before every line
			c.Field = fields["timestamp"]
		}
		if c.ID != smifield.Reasons && l.has(c.ID) {
			c.Field = smifield.Field{}
		}
		l.columns = append(l.columns, c)
	}
	at := func(keys ...string) int {
		return slices.IndexFunc(l.columns, func(c column) bool { return slices.Contains(keys, keyOf(c.label)) })
	}
	l.timeAt, l.nameAt = l.at(smifield.Timestamp), l.at(smifield.ProcessName)
	l.dateAt, l.hostAt = at("date"), at("hostname", "host", "node")
	if l.timeAt < 0 {
		l.timeAt, l.dateAt = l.dateAt, -1
	}
	return l
}

func (l *layout) at(id smifield.ID) int {
	return slices.IndexFunc(l.columns, func(c column) bool { return c.ID == id })
}

func (l *layout) has(ids ...smifield.ID) bool {
	return slices.ContainsFunc(ids, func(id smifield.ID) bool { return l.at(id) >= 0 })
}

func (l *layout) ofProcesses() bool { return l.has(smifield.PID) }

func (l *layout) namesGPU() bool {
	return l.has(smifield.Index, smifield.UUID, smifield.BusID, smifield.Serial)
}

func (l *layout) hasMemory() bool {
	return l.has(smifield.MemoryUsed, smifield.ProcessMemory) || l.has(smifield.MemoryFree) && l.has(smifield.MemoryTotal)
}

// measures reports whether there is anything to follow over time.
func (l *layout) measures() bool {
	return l.has(smifield.MemoryUsed, smifield.MemoryFree, smifield.ProcessMemory, smifield.UtilGPU, smifield.Temperature,
		smifield.PowerDraw, smifield.PowerAverage, smifield.PowerInstant)
}

// sameAs ignores the labels, which may hold a time.
func (l *layout) sameAs(other *layout) bool {
	return l.separator == other.separator &&
		slices.EqualFunc(l.columns, other.columns, func(a, b column) bool { return a.Field == b.Field && a.unit == b.unit })
}

// header returns the layout that a line announces, if it is a header or the command that wrote the log.
func (v vocabulary) header(l line) *layout {
	const longest = 16 << 10 // twice a query of every field
	if len(l.text) > longest {
		return nil
	}
	for _, flag := range []string{"--query-gpu", "--query-compute-apps"} {
		if _, rest, found := strings.Cut(l.text, flag); found {
			list, _, _ := strings.Cut(strings.TrimLeft(rest, `= "'`), " ")
			return v.layoutOf(strings.Split(list, ","), 0, l.number)
		}
	}
	if !mayBeHeader(l.text) {
		return nil
	}
	var best *layout
	most := 0
	for _, separator := range []byte(separators) {
		if separator != ',' && strings.IndexByte(l.text, separator) < 0 {
			continue
		}
		candidate := v.layoutOf(splitCells(nil, l.text, separator), separator, l.number)
		known, formal := 0, 0
		for _, c := range candidate.columns {
			if c.ID != smifield.None {
				known++
			}
			if c.ID != smifield.None && c.ID != smifield.Timestamp && strings.ContainsAny(c.label, "._") {
				formal++
			}
		}
		if known > most && (known > 1 || formal == len(candidate.columns)) && (formal > 0 || candidate.hasMemory()) {
			best, most = candidate, known
		}
	}
	return best
}

// mayBeHeader spares the lines of a training log the work of being tried as one. A header names a figure, and
// past its first cell, which may be a time, it holds hardly a number.
func mayBeHeader(text string) bool {
	const mostNumbers = 2
	numbers := 0
	for i := strings.IndexAny(text, separators) + 1; i > 0 && i < len(text); i++ {
		if isDigit(text[i]) && strings.IndexByte(separators+" =", text[i-1]) >= 0 {
			numbers++
		}
	}
	if numbers > mostNumbers {
		return false
	}
	lower := strings.ToLower(text)
	figures := []string{"mem", "util", "power", "temp", "name"}
	return slices.ContainsFunc(figures, func(word string) bool { return strings.Contains(lower, word) })
}

// given returns the layout that --fields describes.
func (v vocabulary) given(fields []string) (*layout, error) {
	l := v.layoutOf(fields, 0, 0)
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
