package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

// shape is what a cell gives away of itself.
type shape int

const (
	textShape shape = iota
	missingShape
	timeShape
	uuidShape
	busShape
	numberShape
	sizeShape
	percentShape
	powerShape
	clockShape
)

var (
	shapeOfUnit = map[string]shape{"": numberShape, "MiB": sizeShape, "%": percentShape, "W": powerShape, "MHz": clockShape}
	// loneFields names the column that is the only one of its shape.
	loneFields = map[shape]string{timeShape: "timestamp", uuidShape: "uuid", busShape: "pci.bus_id", percentShape: "utilization.gpu"}
)

func shapeOf(cell string) shape {
	form := formOf(cell)
	number, unit := cutUnit(cell)
	_, isNumber := parseNumber(number, true)
	switch {
	case isMissing(cell):
		return missingShape
	case form == dated || form == shortYear || form == unixTime:
		return timeShape
	case isNumber:
		return shapeOfUnit[unit]
	case isBusID(cell):
		return busShape
	case strings.HasPrefix(cell, "GPU-"):
		return uuidShape
	}
	return textShape
}

// valueCells splits a line that is mostly values, as a row is, and returns nil for any other.
func valueCells(text string, split *splitter) []string {
	const maxBytes = 4 << 10
	separator := separatorOf(text)
	hasCells := strings.ContainsRune(text, separator) || strings.HasSuffix(text, " MiB")
	if !hasCells || separator == '|' || len(text) > maxBytes || !strings.ContainsFunc(text, isDigit) { // bars are a table's
		return nil
	}
	cells := split.cells(text, separator)
	values := 0
	for _, cell := range cells {
		if shapeOf(cell) != textShape {
			values++
		}
	}
	if 2*values <= len(cells) {
		return nil
	}
	return cells
}

// commonest returns the value that comes most often, or the zero value if there is none.
func commonest[T comparable](values []T) (best T) {
	counts := map[T]int{}
	for _, value := range values {
		counts[value]++
		if counts[value] > counts[best] {
			best = value
		}
	}
	return best
}

// series is one column of a log with no header.
type series struct {
	label  string
	values []int64 // -1 where missing
}

// inferLayout names the columns of a log with no header, as far as their units and values tell, and returns a
// note that says so. The layout is nil if the probe is no log at all. In these rows,
//
//	0, 1200 MiB, 24576 MiB, 0 %
//	1, 1300 MiB, 24576 MiB, 0 %
//	0, 9000 MiB, 24576 MiB, 97 %
//
// the first column goes round, so it is the index. The third is steady and above the second, so it is the total.
// The last is the only percentage, and the second is higher under load, so it is used memory, and not free.
func inferLayout(probe []line, split *splitter) (*layout, []string, error) {
	var rows [][]string
	var widths []int
	var lines []line
	for _, l := range probe {
		if cells := valueCells(l.text, split); cells != nil {
			rows = append(rows, slices.Clone(cells))
			widths = append(widths, len(cells))
			lines = append(lines, l)
		}
	}
	width := commonest(widths)
	rows = slices.DeleteFunc(rows, func(cells []string) bool { return len(cells) != width })
	if len(rows) == 0 || 2*len(rows) < len(probe) {
		return nil, nil, nil
	}
	var columns []*series
	byShape := map[shape][]*series{}
	for at := range width {
		column, shape := seriesAt(rows, at)
		columns = append(columns, column)
		byShape[shape] = append(byShape[shape], column)
	}
	first := lines[slices.Index(widths, width)]
	if err := nameColumns(byShape); err != nil {
		return nil, nil, fmt.Errorf("line %d: the log has no header, and %w; name its %d columns as the query did, "+
			"such as --fields timestamp,index,memory.used", first.number, err, width)
	}
	var labels []string
	for _, column := range columns {
		labels = append(labels, column.label)
	}
	note := "The log has no header, so it was read as --fields " + strings.Join(labels, ",") + ", from its units and values."
	return layoutOf(labels, separatorOf(first.text), first.number-1), []string{note}, nil
}

func seriesAt(rows [][]string, at int) (*series, shape) {
	column := &series{label: "-"}
	var shapes []shape
	for _, cells := range rows {
		if !isMissing(cells[at]) {
			shapes = append(shapes, shapeOf(cells[at]))
		}
		number, _ := cutUnit(cells[at])
		value, _ := quantity(number, smifield.Whole, "")
		column.values = append(column.values, value.Or(-1))
	}
	return column, commonest(shapes)
}

// nameColumns labels what it can, and fails if that leaves out the used memory.
func nameColumns(byShape map[shape][]*series) error {
	for shape, label := range loneFields {
		if len(byShape[shape]) == 1 {
			byShape[shape][0].label = label
		}
	}
	gpus := 1
	if at := slices.IndexFunc(byShape[numberShape], (*series).goesRound); at >= 0 {
		index := byShape[numberShape][at]
		index.label = "index"
		gpus = int(slices.Max(index.values)) + 1
	}
	power := byShape[powerShape]
	if len(power) == 1 && !power[0].isSteady(gpus) {
		power[0].label = "power.draw"
	}
	if limit, rest := ceilingOf(power, gpus); limit != nil && len(rest) == 1 {
		limit.label = "power.limit"
		rest[0].label = "power.draw"
	}

	total, sizes := ceilingOf(byShape[sizeShape], gpus)
	if len(sizes) == 0 {
		return errors.New("no unit shows which column is memory")
	}
	if total != nil {
		total.label = "memory.total"
	}
	var load []int64
	if len(byShape[percentShape]) == 1 {
		load = byShape[percentShape][0].values
	}
	// Beside the total, a lone size is taken as used unless it acts otherwise. Any other has to prove it.
	needsProof := total == nil || len(sizes) > 1
	used := slices.DeleteFunc(sizes, func(s *series) bool {
		trend := s.underLoad(load)
		return trend < 0 || trend == 0 && (needsProof || s.mostlyFalls(gpus))
	})
	if len(used) != 1 {
		return errors.New("MiB could be used or free memory")
	}
	used[0].label = "memory.used"
	return nil
}

// goesRound reports whether the values count from 0 again and again, but for a few lost rows.
func (s *series) goesRound() bool {
	turns := slices.Max(s.values) + 1
	if turns < 2 || turns > maxGPUs || slices.Min(s.values) != 0 {
		return false
	}
	misses := 0
	for i, value := range s.values[1:] {
		if value != (s.values[i]+1)%turns {
			misses++
		}
	}
	return misses <= len(s.values)/20
}

// isSteady allows for cards of several sizes.
func (s *series) isSteady(gpus int) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(s.values)))) <= gpus
}

// ceilingOf returns the steady column that no other is usually above, if there is one, and the others.
func ceilingOf(columns []*series, gpus int) (ceiling *series, rest []*series) {
	for at, column := range columns {
		rest = slices.Concat(columns[:at], columns[at+1:])
		above := 0
		for _, other := range rest {
			for i, value := range other.values {
				if value > column.values[i] {
					above++
				}
			}
		}
		if len(rest) > 0 && above <= len(column.values)/20 && column.isSteady(gpus) {
			return column, rest
		}
	}
	return nil, columns
}

// underLoad is 1 if the values are a tenth higher on busy GPUs than on idle ones, -1 if lower, and otherwise 0.
func (s *series) underLoad(percents []int64) int {
	var sum, count [2]int64 // idle, busy
	for i, percent := range percents {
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
func (s *series) mostlyFalls(gpus int) bool {
	steps := map[int]int{}
	for i := gpus; i < len(s.values); i++ {
		steps[cmp.Compare(s.values[i], s.values[i-gpus])]++
	}
	return steps[-1] > 2*steps[+1]
}
