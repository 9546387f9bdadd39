package smilog

import (
	"math"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// separators are those that nvidia-smi, spreadsheets and Markdown put between cells.
const separators = ",;\t|"

// splitCells appends a line's cells to into. It does not use encoding/csv, where one torn quote swallows
// the lines that follow.
func splitCells(into []string, text string, separator byte) []string {
	// A spreadsheet that did not split a line saves it as one quoted cell.
	if last := len(text) - 1; last > 0 && text[0] == '"' && strings.IndexByte(text[1:], '"') == last-1 {
		text = text[1:last]
	}
	for {
		text = strings.TrimLeft(text, " ")
		from := 0
		if strings.HasPrefix(text, `"`) {
			from = 1 + closingQuote(text[1:])
		}
		end := strings.IndexByte(text[from:], separator)
		if end < 0 {
			return append(into, unquoted(text))
		}
		into, text = append(into, unquoted(text[:from+end])), text[from+end+1:]
	}
}

func closingQuote(text string) int {
	for i := 0; i < len(text); i++ {
		if text[i] != '"' {
			continue
		}
		if i++; i == len(text) || text[i] != '"' {
			return i
		}
	}
	return len(text)
}

func unquoted(cell string) string {
	cell = strings.TrimSpace(cell)
	if len(cell) >= 2 && cell[0] == '"' && cell[len(cell)-1] == '"' {
		return strings.TrimSpace(strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`))
	}
	return cell
}

// isMissing knows how nvidia-smi, pandas and spreadsheets say that there is no value.
func isMissing(cell string) bool {
	if cell == "" || cell[0] == '[' && cell[len(cell)-1] == ']' || cell[0] == '#' {
		return true
	}
	if isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "n/a", "na", "nan", "null", "none", "-", "--", "inf", "infinity", "err!", "not supported":
		return true
	}
	return false
}

// cutUnit splits "1 234,5 MiB" after its number.
func cutUnit(cell string) (number, unit string) {
	end := len(cell)
	for end > 0 && !isDigit(cell[end-1]) {
		end--
	}
	return cell[:end], strings.TrimLeft(cell[end:], " ")
}

// scaleOf gives the bytes, milliwatts or ones in a unit, or 0 if values of this form have no such unit.
func scaleOf(form smifield.Form, unit string) float64 {
	is := func(names ...string) bool {
		for _, name := range names {
			if strings.EqualFold(unit, name) {
				return true
			}
		}
		return false
	}
	switch {
	case form == smifield.MiB && is("MiB", "", "MB"): // people who write MB have copied MiB
		return float64(sample.MiB)
	case form == smifield.MiB && is("GiB", "GB"):
		return float64(sample.GiB)
	case form == smifield.MiB && is("KiB", "KB"):
		return 1 << 10
	case form == smifield.Watts && is("W", ""):
		return 1000
	case form == smifield.MiB && is("B", "bytes"), form == smifield.Watts && is("mW"),
		form == smifield.Percent && is("%", ""), form == smifield.Whole && is("", "C", "°C"):
		return 1
	}
	return 0
}

// quantity reads a cell in bytes, milliwatts or ones. It fails on what is neither a value nor the lack of one.
func quantity(cell string, form smifield.Form, columnUnit string) (value opt.Value[int64], ok bool) {
	if isMissing(cell) {
		return value, true
	}
	text, unit := cutUnit(cell)
	if unit == "" {
		unit = columnUnit
	}
	scale := scaleOf(form, unit)
	number, ok := parseNumber(text, form != smifield.Watts && form != smifield.Percent && scale != float64(sample.GiB))
	const most = 1 << 50
	if !ok || scale == 0 || number*scale > most {
		return value, false
	}
	return opt.Of(int64(math.Round(number * scale))), true
}

// parseNumber takes a point or a comma as the decimal mark, and either, or a space, between thousands. Only
// the likes of 13.504 could be both, and there it helps to know that nvidia-smi writes the value whole.
func parseNumber(text string, whole bool) (float64, bool) {
	if value, digits, rest := cutDigits(text); digits == 0 || rest == "" {
		return float64(value), digits > 0
	}
	mantissa, exponent := text, ""
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		mantissa, exponent = text[:at], text[at:]
	}
	integer, fraction := mantissa, ""
	if at := strings.LastIndexAny(mantissa, ".,"); at >= 0 {
		groups := strings.IndexByte(mantissa, mantissa[at]) < at ||
			whole && exponent == "" && at <= 3 && len(mantissa)-at == 4 && mantissa[0] != '0'
		if !groups {
			integer, fraction = mantissa[:at], mantissa[at+1:]
		}
	}
	if strings.ContainsAny(integer, "., '") {
		groups := strings.FieldsFunc(integer, func(r rune) bool { return strings.ContainsRune("., '", r) })
		for i, group := range groups {
			if len(group) > 3 || i > 0 && len(group) != 3 {
				return 0, false
			}
		}
		integer = strings.Join(groups, "")
	}
	value, err := strconv.ParseFloat(integer+"."+fraction+exponent, 64)
	return value, err == nil
}

func small(value opt.Value[int64]) opt.Value[int] { return opt.If(int(value.Or(0)), value.Known()) }

// isBusID knows 00000000:3B:00.0 and its shorter forms.
func isBusID(text string) bool {
	n := len(text)
	return n >= len("0:3B:00.0") && n <= len("00000000:3B:00.0") && text[n-2] == '.' && text[n-5] == ':' && text[n-8] == ':' &&
		strings.HasPrefix(text, "000") && strings.Trim(text, "0123456789abcdefABCDEF:.") == ""
}
