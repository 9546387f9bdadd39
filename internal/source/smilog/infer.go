package smilog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// fieldsByLook names the columns of a log with no header: the one that varies, and a steady one above it.
var fieldsByLook = map[string]struct{ value, ceiling string }{
	"time": {value: "timestamp"},
	"uuid": {value: "uuid"},
	"bus":  {value: "pci.bus_id"},
	"%":    {value: "utilization.gpu"},
	"W":    {"power.draw", "power.limit"},
	"MiB":  {"memory.used", "memory.total"},
}

// lookOf returns what a cell gives away of itself: its unit or its shape, or "" for mere text.
func lookOf(cell string) string {
	number, unit := cutUnit(cell)
	_, isNumber := parseNumber(number, true)
	switch {
	case isMissing(cell):
		return "missing"
	case isNumber && slices.Contains([]string{"MiB", "%", "W", "MHz"}, unit):
		return unit
	case slices.Contains([]stampForm{dated, shortYear, unixTime}, formOf(cell)):
		return "time"
	case isNumber && unit == "":
		return "number"
	case isBusID(cell):
		return "bus"
	case strings.HasPrefix(cell, "GPU-"):
		return "uuid"
	}
	return ""
}

// valueCells splits a line that is mostly values, as a row is, and returns nil for any other.
func valueCells(text string) []string {
	const maxBytes = 4 << 10
	separator := separatorOf(text)
	hasCells := strings.ContainsRune(text, separator) || strings.HasSuffix(text, " MiB")
	if !hasCells || separator == '|' || len(text) > maxBytes || !strings.ContainsFunc(text, isDigit) { // bars are a table's
		return nil
	}
	cells := splitCells(nil, text, separator)
	words := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return lookOf(cell) != "" })
	if 2*len(words) >= len(cells) {
		return nil
	}
	return cells
}

// series is one column of a log with no header.
type series struct {
	at     int
	values []int64 // -1 where missing
}

// inferLayout names the columns of a log with no header, as far as their units and values tell. The layout is nil
// if the probe is no log at all. In these rows,
//
//	0, 1200 MiB, 24576 MiB, 0 %
//	1, 1300 MiB, 24576 MiB, 0 %
//	0, 9000 MiB, 24576 MiB, 97 %
//
// the first column goes round, so it is the index. The third is steady and above the second, so it is the total.
// The last is the only percentage, and the second is higher under load, so it is used memory, and not free.
func inferLayout(probe []line, out *outcome) *layout {
	var rows [][]string
	var widths []int
	var lines []line
	for _, l := range probe {
		if cells := valueCells(l.text); cells != nil {
			rows = append(rows, cells)
			widths = append(widths, len(cells))
			lines = append(lines, l)
		}
	}
	width := commonest(widths)
	rows = slices.DeleteFunc(rows, func(cells []string) bool { return len(cells) != width })
	if len(rows) == 0 || 3*len(rows) < len(probe) { // each row may have a date and a time above it
		return nil
	}
	byLook := map[string][]series{}
	for at := range width {
		column := series{at: at}
		var looks []string
		for _, cells := range rows {
			number, _ := cutUnit(cells[at])
			column.values = append(column.values, quantity(number, smifield.Whole, "").Or(-1))
			if !isMissing(cells[at]) {
				looks = append(looks, lookOf(cells[at]))
			}
		}
		look := commonest(looks)
		byLook[look] = append(byLook[look], column)
	}
	labels := nameColumns(byLook, width)
	first := lines[slices.Index(widths, width)]
	if !slices.Contains(labels, "memory.used") {
		cause := "MiB could be used or free memory"
		if len(byLook["MiB"]) == 0 {
			cause = "no unit shows which column is memory"
		}
		out.fail(first.number, "the log has no header, and %s; name its %d columns as the query did, "+
			"such as --fields timestamp,index,memory.used", cause, width)
		return nil
	}
	out.note(true, "The log has no header, so it was read as --fields %s, from its units and values.", strings.Join(labels, ","))
	return layoutOf(labels, separatorOf(first.text), first.number-1)
}

func nameColumns(byLook map[string][]series, width int) []string {
	labels := slices.Repeat([]string{"-"}, width)
	gpus := 1
	if at := slices.IndexFunc(byLook["number"], series.goesRound); at >= 0 {
		index := byLook["number"][at]
		labels[index.at] = "index"
		gpus = int(slices.Max(index.values)) + 1
	}
	var load series
	if len(byLook["%"]) == 1 {
		load = byLook["%"][0]
	}
	for look, fields := range fieldsByLook {
		columns := byLook[look]
		ceiling := slices.IndexFunc(columns, func(s series) bool { return s.isCeiling(columns, gpus) })
		if ceiling >= 0 && fields.ceiling != "" && len(columns) > 1 {
			labels[columns[ceiling].at] = fields.ceiling
			columns = slices.Concat(columns[:ceiling], columns[ceiling+1:])
		}
		if look == "MiB" {
			// Beside the total, a lone size is taken as used unless it acts otherwise. Any other has to prove it.
			needsProof := len(byLook[look]) != 2 || len(columns) != 1
			columns = slices.DeleteFunc(slices.Clone(columns), func(s series) bool {
				trend := s.underLoad(load)
				return trend < 0 || trend == 0 && (needsProof || s.mostlyFalls(gpus))
			})
		}
		mayBeLimit := look == "W" && ceiling >= 0 && len(byLook[look]) == 1
		if len(columns) == 1 && !mayBeLimit {
			labels[columns[0].at] = fields.value
		}
	}
	return labels
}

// goesRound reports whether the values count from 0 again and again, but for a few lost rows.
func (s series) goesRound() bool {
	turns := slices.Max(s.values) + 1
	misses := 0
	for i, value := range s.values[1:] {
		if value != (s.values[i]+1)%max(turns, 1) {
			misses++
		}
	}
	return turns >= 2 && turns <= maxGPUs && slices.Min(s.values) == 0 && misses <= len(s.values)/20
}

// isCeiling reports whether the column has one value for each GPU, and no other is usually above it.
func (s series) isCeiling(columns []series, gpus int) bool {
	above := 0
	for _, other := range columns {
		for i, value := range other.values {
			if value > s.values[i] {
				above++
			}
		}
	}
	return above <= len(s.values)/20 && len(list.Distinct(s.values)) <= gpus
}

// underLoad is 1 if the values are a tenth higher on busy GPUs than on idle ones, -1 if lower, and otherwise 0.
func (s series) underLoad(percents series) int {
	var sum, count [2]int64 // idle, busy
	for i, percent := range percents.values {
		if percent >= 0 && s.values[i] >= 0 {
			sum[min(percent, 1)] += s.values[i]
			count[min(percent, 1)]++
		}
	}
	if count[0] == 0 || count[1] == 0 {
		return 0
	}
	idle, busy := sum[0]/count[0], sum[1]/count[1]
	if low := min(idle, busy); max(idle, busy) <= low+low/10 {
		return 0
	}
	return cmp.Compare(busy, idle)
}

// mostlyFalls marks free memory, since memory is taken in many steps and given back in few.
func (s series) mostlyFalls(gpus int) bool {
	steps := map[int]int{}
	for i := gpus; i < len(s.values); i++ {
		steps[cmp.Compare(s.values[i], s.values[i-gpus])]++
	}
	return steps[-1] > 2*steps[+1]
}
