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

// splitter gives encoding/csv one line at a time, so that a torn quote cannot swallow the lines that follow.
type splitter struct {
	line strings.Reader
	csv  *csv.Reader
}

func newSplitter() *splitter {
	s := &splitter{}
	s.csv = csv.NewReader(&s.line)
	s.csv.LazyQuotes = true
	s.csv.ReuseRecord = true
	s.csv.FieldsPerRecord = -1
	return s
}

// cells returns a slice that holds until the next call.
func (s *splitter) cells(text string, separator rune) []string {
	// A spreadsheet that did not split a line saves it as one quoted cell.
	if strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`) && strings.Count(text, `"`) == 2 {
		text = strings.Trim(text, `"`)
	}
	s.line.Reset(text)
	s.csv.Comma = separator
	s.csv.TrimLeadingSpace = separator != '\t'
	cells, _ := s.csv.Read() // with lazy quotes only an empty line fails, and that has no cells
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

func startsWithDigit(text string) bool { return text != "" && isDigit(rune(text[0])) }

// cutUnit splits "1 234,5 MiB" after its number.
func cutUnit(cell string) (number, unit string) {
	end := len(cell)
	for end > 0 && !isDigit(rune(cell[end-1])) {
		end--
	}
	return cell[:end], strings.TrimSpace(cell[end:])
}

// units gives the bytes, milliwatts or ones in each unit that a form of value may have.
var units = []struct {
	form  smifield.Form
	names []string
	scale float64
}{
	{smifield.MiB, []string{"MiB", "", "MB"}, 1 << 20}, // people who write MB have copied MiB
	{smifield.MiB, []string{"GiB", "GB"}, 1 << 30},
	{smifield.MiB, []string{"KiB", "KB"}, 1 << 10},
	{smifield.MiB, []string{"B", "bytes"}, 1},
	{smifield.Watts, []string{"W", ""}, 1000},
	{smifield.Watts, []string{"mW"}, 1},
	{smifield.Percent, []string{"%", "", "pct", "percent"}, 1},
	{smifield.MHz, []string{"MHz", ""}, 1},
	{smifield.Whole, []string{"", "C", "°C"}, 1},
}

// scaleOf returns 0 if values of this form have no such unit.
func scaleOf(form smifield.Form, unit string) float64 {
	for _, u := range units {
		if u.form == form && slices.ContainsFunc(u.names, func(name string) bool { return strings.EqualFold(name, unit) }) {
			return u.scale
		}
	}
	return 0
}

// quantity reads a cell in bytes, milliwatts or ones. It fails on what is neither a value nor the lack of one.
func quantity(cell string, form smifield.Form, columnUnit string) (value opt.Value[int64], ok bool) {
	if isMissing(cell) {
		return value, true
	}
	text, unit := cutUnit(cell)
	scale := scaleOf(form, cmp.Or(unit, columnUnit))
	whole := form != smifield.Watts && form != smifield.Percent && scale != 1<<30
	number, ok := parseNumber(text, whole)
	const maxValue = 1 << 50
	if !ok || scale == 0 || number*scale > maxValue {
		return value, false
	}
	return opt.Of(int64(math.Round(number * scale))), true
}

var (
	groupedNumber = regexp.MustCompile(`^([1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[ ']\d{3})+))([.,]\d+)?$`)
	ungroup       = strings.NewReplacer(",", "", ".", "", " ", "", "'", "")
)

// parseNumber takes a point or a comma as the decimal mark, and either, or a space, between thousands. Only
// the likes of 13.504 could be both, and there it helps to know that nvidia-smi writes the value whole.
func parseNumber(text string, whole bool) (float64, bool) {
	value, ok := parseDecimal(text)
	if ok && (!whole || !strings.ContainsAny(text, ".,")) {
		return value, true
	}
	if parts := groupedNumber.FindStringSubmatch(text); parts != nil {
		return parseDecimal(ungroup.Replace(parts[1]) + parts[2])
	}
	return value, ok
}

func parseDecimal(text string) (float64, bool) {
	if !startsWithDigit(text) {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return value, err == nil
}

// busIDPattern matches 00000000:3B:00.0 and its shorter forms.
const busIDPattern = `000[[:xdigit:]]{0,5}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[[:xdigit:]]`

var isBusID = regexp.MustCompile(`^` + busIDPattern + `$`).MatchString

const maxNameBytes = 256

// excerpt makes a piece of the file fit for a message.
func excerpt(text string) string {
	const maxBytes = 40
	return `"` + sanitize.Clip(sanitize.Line(sanitize.Clip(text, maxNameBytes)), maxBytes) + `"`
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
		n[raw] = sanitize.Clip(sanitize.Line(raw), maxNameBytes)
	}
	return n[raw]
}
