package smilog

import (
	"cmp"
	"encoding/csv"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// separators are those of spreadsheets, Markdown and nvidia-smi. The comma is last, as it may be a decimal mark.
const separators = ";\t|,"

func separatorOf(text string) rune {
	text = strings.Trim(text, separators)
	for _, separator := range separators {
		if strings.ContainsRune(text, separator) {
			return separator
		}
	}
	return ','
}

// splitCells fills cells anew. It reads each line by itself, so that a torn quote cannot swallow the lines that follow.
func splitCells(cells []string, text string, separator rune) []string {
	// A spreadsheet that did not split a line saves it as one quoted cell.
	if strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`) && strings.Count(text, `"`) == 2 {
		text = strings.Trim(text, `"`)
	}
	cells = slices.AppendSeq(cells[:0], strings.SplitSeq(text, string(separator)))
	if strings.Contains(text, `"`) {
		quoted := csv.NewReader(strings.NewReader(text))
		quoted.Comma = separator
		quoted.LazyQuotes = true
		quoted.TrimLeadingSpace = separator != '\t'
		cells, _ = quoted.Read() // with lazy quotes only an empty line fails
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

var missingWords = []string{"n/a", "na", "nan", "null", "none", "-", "--", "inf", "infinity", "err!", "not supported"}

// isMissing knows how nvidia-smi, pandas and spreadsheets say that there is no value.
func isMissing(cell string) bool {
	if cell == "" || cell[0] == '#' || cell[0] == '[' && strings.HasSuffix(cell, "]") {
		return true
	}
	return !startsWithDigit(cell) && slices.Contains(missingWords, strings.ToLower(cell))
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func isMark(r rune) bool { return !isDigit(r) }

func startsWithDigit(text string) bool { return text != "" && isDigit(rune(text[0])) }

// cutUnit splits "1 234,5 MiB" after its number.
func cutUnit(cell string) (number, unit string) {
	end := len(cell)
	for end > 0 && !isDigit(rune(cell[end-1])) {
		end--
	}
	return cell[:end], strings.TrimSpace(cell[end:])
}

// units gives the bytes, milliwatts or ones in each unit that a form of value may have. People who write MB
// have copied MiB.
var units = map[smifield.Form][]struct {
	name  string
	scale float64
}{
	smifield.MiB: {{"MiB", 1 << 20}, {"", 1 << 20}, {"MB", 1 << 20}, {"GiB", 1 << 30}, {"GB", 1 << 30},
		{"KiB", 1 << 10}, {"KB", 1 << 10}, {"B", 1}, {"bytes", 1}},
	smifield.Watts:   {{"W", 1000}, {"", 1000}, {"mW", 1}},
	smifield.Percent: {{"%", 1}, {"", 1}, {"pct", 1}, {"percent", 1}},
	smifield.MHz:     {{"MHz", 1}, {"", 1}},
	smifield.Whole:   {{"", 1}, {"C", 1}, {"°C", 1}},
}

// scaleOf returns 0 if values of this form have no such unit.
func scaleOf(form smifield.Form, unit string) float64 {
	for _, u := range units[form] {
		if strings.EqualFold(u.name, unit) {
			return u.scale
		}
	}
	return 0
}

// quantity reads a cell in bytes, milliwatts or ones.
func quantity(cell string, form smifield.Form, columnUnit string) opt.Value[int64] {
	const maxValue = 1 << 50
	text, unit := cutUnit(cell)
	scale := scaleOf(form, cmp.Or(unit, columnUnit))
	whole := form != smifield.Watts && form != smifield.Percent && scale != 1<<30
	number, ok := parseNumber(text, whole)
	return opt.If(int64(math.Round(number*scale)), ok && scale != 0 && number*scale <= maxValue)
}

var (
	groupedNumber = regexp.MustCompile(`^([1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[ ']\d{3})+))([.,]\d+)?$`)
	ungroup       = strings.NewReplacer(",", "", ".", "", " ", "", "'", "")
)

// parseNumber takes a point or a comma as the decimal mark, and either, or a space, between thousands. Only
// the likes of 13.504 could be both, and there it helps to know that nvidia-smi writes the value whole.
func parseNumber(text string, whole bool) (float64, bool) {
	if !strings.ContainsFunc(text, isMark) {
		number, err := strconv.ParseUint(text, 10, 64)
		return float64(number), err == nil
	}
	value, ok := parseDecimal(text)
	if ok && !whole {
		return value, true
	}
	if parts := groupedNumber.FindStringSubmatch(text); parts != nil {
		return parseDecimal(ungroup.Replace(parts[1]) + parts[2])
	}
	return value, ok
}

func parseDecimal(text string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, err == nil && startsWithDigit(text)
}

// busIDPattern matches 00000000:3B:00.0 and its shorter forms.
const busIDPattern = `000[[:xdigit:]]{0,5}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[[:xdigit:]]`

var isBusID = regexp.MustCompile(`^` + busIDPattern + `$`).MatchString

const maxNameBytes = 256

// excerpt makes a piece of the file fit for a message.
func excerpt(text string) string {
	const maxBytes = 40
	return `"` + sanitize.ClippedLine(sanitize.Clip(text, maxNameBytes), maxBytes) + `"`
}

// names cleans the names in a file, and remembers them, as each comes again in every snapshot.
type names map[string]string

func (n names) clean(raw string) string {
	raw = sanitize.Clip(raw, 4*maxNameBytes)
	if _, known := n[raw]; !known {
		if len(n) >= maxProcesses {
			clear(n)
		}
		raw = strings.Clone(raw) // so that it does not keep its line alive
		n[raw] = sanitize.ClippedLine(raw, maxNameBytes)
	}
	return n[raw]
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
