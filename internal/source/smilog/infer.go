package smilog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

// shape is what a cell gives away of itself.
type shape int

const (
	textShape shape = iota
	timeShape
	uuidShape
	busShape
	numberShape
	sizeShape
	percentShape
	powerShape
	clockShape
	missingShape
)

func shapeOf(cell string) shape {
	switch form := parseStamp(cell).form; {
	case isMissing(cell):
		return missingShape
	case isBusID(cell):
		return busShape
	case form == dated || form == shortYear || form == unixTime:
		return timeShape
	case strings.HasPrefix(cell, "GPU-"):
		return uuidShape
	}
	text, unit := cutUnit(cell)
	if _, ok := parseNumber(text, true); !ok {
		return textShape
	}
	switch unit {
	case "":
		return numberShape
	case "MiB":
		return sizeShape
	case "%":
		return percentShape
	case "W":
		return powerShape
	case "MHz":
		return clockShape
	}
	return textShape
}

// rowCells splits a line that could be a row of a log with no header, and returns nil for any other.
func rowCells(text string) ([]string, byte) {
	const longest = 4 << 10
	if len(text) > longest {
		return nil, 0
	}
	for _, separator := range []byte(";\t,") { // a decimal comma is no separator
		if separator != ',' && strings.IndexByte(text, separator) < 0 {
			continue
		}
		cells := splitCells(nil, text, separator)
		values := 0
		for _, cell := range cells {
			if shapeOf(cell) != textShape {
				values++
			}
		}
		if 2*values > len(cells) && (len(cells) > 1 || shapeOf(text) == sizeShape) && strings.ContainsAny(text, "0123456789") {
			return cells, separator
		}
	}
	return nil, 0
}

func looksLikeRow(text string) bool {
	if !strings.ContainsAny(text, ",;\t") && !strings.HasSuffix(text, " MiB") {
		return false
	}
	cells, _ := rowCells(text)
	return cells != nil
}

// evidence is one column of the probe.
type evidence struct {
	shape  shape
	values []int64 // -1 where missing
}

// infer names the columns of a log with no header, as far as their units and values tell. It returns nil if the
// probe is no log at all.
func (r *csvReader) infer(probe []line) (*layout, error) {
	type form struct {
		width     int
		separator byte
	}
	rows, first := map[form][][]string{}, map[form]int{}
	var usual form
	for _, l := range probe {
		cells, separator := rowCells(l.text)
		if f := (form{len(cells), separator}); cells != nil {
			if rows[f] = append(rows[f], cells); len(rows[f]) == 1 {
				first[f] = l.number
			}
			if len(rows[f]) > len(rows[usual]) {
				usual = f
			}
		}
	}
	if 2*len(rows[usual]) < len(probe) || len(probe) == 0 {
		return nil, nil
	}
	columns := make([]evidence, usual.width)
	for i := range columns {
		columns[i] = gather(rows[usual], i)
	}
	labels, doubt := nameColumns(columns)
	if doubt != "" {
		return nil, fmt.Errorf("line %d: the log has no header, and %s; name its %d columns as the query did, "+
			"such as --fields timestamp,index,memory.used", first[usual], doubt, usual.width)
	}
	r.assumed = append(r.assumed, "The log has no header, so it was read as --fields "+strings.Join(labels, ",")+", from its units and values.")
	return r.words.layoutOf(labels, usual.separator, first[usual]-1), nil
}

func gather(rows [][]string, at int) evidence {
	var votes [missingShape + 1]int
	var e evidence
	for _, cells := range rows {
		s := shapeOf(cells[at])
		if votes[s]++; s != missingShape && votes[s] > votes[e.shape] {
			e.shape = s
		}
		text, _ := cutUnit(cells[at])
		value, _ := quantity(text, smifield.Whole, "")
		e.values = append(e.values, value.Or(-1))
	}
	return e
}

// nameColumns gives each column's field, or "-". If it cannot tell which is the used memory, it says why.
func nameColumns(columns []evidence) (labels []string, doubt string) {
	labels = slices.Repeat([]string{"-"}, len(columns))
	places := func(s shape) (found []int) {
		for i, c := range columns {
			if c.shape == s {
				found = append(found, i)
			}
		}
		return found
	}
	only := func(s shape, label string) {
		if found := places(s); len(found) == 1 {
			labels[found[0]] = label
		}
	}
	only(timeShape, "timestamp")
	only(uuidShape, "uuid")
	only(busShape, "pci.bus_id")
	only(percentShape, "utilization.gpu")
	gpus := 1
	for _, at := range places(numberShape) {
		if turns := countsTurns(columns[at].values); turns > 1 && gpus == 1 {
			labels[at], gpus = "index", turns
		}
	}
	if power := places(powerShape); len(power) == 2 {
		if limit, rest := ceilingAmong(columns, power, gpus); limit >= 0 {
			labels[limit], labels[rest[0]] = "power.limit", "power.draw"
		}
	} else if len(power) == 1 && !isSteady(columns[power[0]].values, gpus) {
		labels[power[0]] = "power.draw"
	}

	sizes := places(sizeShape)
	if len(sizes) == 0 {
		return nil, "no unit shows which column is memory"
	}
	total, sizes := ceilingAmong(columns, sizes, gpus)
	if total >= 0 {
		labels[total] = "memory.total"
	}
	var load []int64
	if at := slices.Index(labels, "utilization.gpu"); at >= 0 {
		load = columns[at].values
	}
	used := slices.DeleteFunc(slices.Clone(sizes), func(at int) bool {
		// Beside the total, a lone size is taken as used unless it acts otherwise. Any other has to prove it.
		trend := usedTrend(columns[at].values, load, gpus)
		return trend < 0 || trend == 0 && (total < 0 || len(sizes) > 1)
	})
	if len(used) != 1 {
		return nil, "MiB could be used or free memory"
	}
	labels[used[0]] = "memory.used"
	return labels, ""
}

// countsTurns returns n if the values go round 0 to n-1.
func countsTurns(values []int64) int {
	turns := slices.Max(values) + 1
	misses := 0
	for i, value := range values[1:] {
		if turns < 2 || value != (values[i]+1)%turns {
			misses++
		}
	}
	if turns > mostGPUs || slices.Min(values) != 0 || misses > len(values)/20 {
		return 0
	}
	return int(turns)
}

// isSteady allows for cards of several sizes, and for a few lost rows.
func isSteady(values []int64, gpus int) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(values)))) <= gpus
}

// ceilingAmong returns the steady column that no other is usually above, or -1, and the others.
func ceilingAmong(columns []evidence, among []int, gpus int) (ceiling int, rest []int) {
	for i, at := range among {
		rest = slices.Delete(slices.Clone(among), i, i+1)
		above := 0
		for _, other := range rest {
			for j, value := range columns[other].values {
				if value > columns[at].values[j] {
					above++
				}
			}
		}
		if len(rest) > 0 && above <= len(columns[at].values)/20 && isSteady(columns[at].values, gpus) {
			return at, rest
		}
	}
	return -1, among
}

// usedTrend is positive if the sizes act as used memory does, negative if as free memory, and 0 if they do not say.
func usedTrend(sizes, load []int64, gpus int) int {
	var sum, rows [2]int64
	for i, percent := range load {
		if busy := min(percent, 1); busy >= 0 && sizes[i] >= 0 {
			sum[busy] += sizes[i]
			rows[busy]++
		}
	}
	if rows[0] > 0 && rows[1] > 0 {
		if idle, busy := sum[0]/rows[0], sum[1]/rows[1]; busy > idle+idle/10 {
			return 1
		} else if idle > busy+busy/10 {
			return -1
		}
	}
	// Memory is taken in many steps and given back in few.
	falls := 0
	for i := gpus; i < len(sizes); i++ {
		if sizes[i] < sizes[i-gpus] {
			falls++
		} else if sizes[i] > sizes[i-gpus] {
			falls -= 2
		}
	}
	return -min(max(falls, 0), 1)
}
