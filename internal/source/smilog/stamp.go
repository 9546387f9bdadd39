package smilog

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// stampForm is a family of spellings. A log keeps to one, which is how the tail of a torn time is told from a time.
type stampForm int

const (
	noStamp   stampForm = iota
	dated               // with a year of four digits
	shortYear           // 4/22/26 4:51
	dateOnly            // Mon 03/02/2026, as from Windows' date /T
	clockOnly           // 04:51:53
	minutes             // 51:53.0, which is what Excel saves of nvidia-smi's times
	unixTime            // in seconds, or in thousandths, millionths or billionths of one
	count               // a spreadsheet's days, or seconds since some start
)

// The layouts of time.ParseInLocation, which also takes a fraction after the seconds.
var (
	// What programs write is tried whole.
	wholeLayouts = []string{"2006/01/02 15:04:05", time.DateTime, "2006-01-02T15:04:05", time.ANSIC,
		"20060102150405", "20060102_150405", "20060102-150405", "20060102T150405", "2006-01-02_15-04-05"}

	// Any other time is cut into parts by stampParts. A date's marks become spaces, and its words three letters.
	dateLayouts       = []string{"2006 1 2", "2006 Jan 2", "2 Jan 2006", "Jan 2 2006", "2 Jan 06", "Jan 2 06"}
	dayFirstLayouts   = []string{"2 1 2006", "2 1 06"}
	monthFirstLayouts = []string{"1 2 2006", "1 2 06"}
	clockLayouts      = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	offsetLayouts     = []string{"-07:00", "-0700", "-07"}

	stampParts = regexp.MustCompile(`^(?:(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*)?([\w/., -]*?)` + // weekday, date
		`(?:T?(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) *([AP]M)?` + // clock, half of the day
		` *([A-Z]{1,4})? *([+-][\d:]+)?(?: [A-Z]{3,4})?( \d{4})?)?$`) // zone, offset, and the year as `date` writes it
)

// stamp is a time as it is written.
type stamp struct {
	form stampForm
	// The two differ only in the likes of 03/02/2026, where one is zero if it is no date.
	dayFirst, monthFirst time.Time
	number               float64 // of a count
}

func formOf(text string) stampForm { return parseStamp(text, time.UTC).form }

// parseAny returns the first of the layouts that fits, and the time. The layout is "" if none does.
func parseAny(layouts []string, text string, location *time.Location) (string, time.Time) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, location); err == nil {
			return layout, t
		}
	}
	return "", time.Time{}
}

func isLikely(t time.Time) bool { return t.Year() >= 1970 && t.Year() <= 2200 }

func fromSeconds(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}

// parseStamp returns a stamp of form noStamp if the text is no time.
func parseStamp(text string, location *time.Location) stamp {
	const maxBytes = 64
	at := func(form stampForm, t time.Time) stamp { return stamp{form: form, dayFirst: t, monthFirst: t} }
	if len(text) > maxBytes || !strings.ContainsFunc(text, isDigit) {
		return stamp{}
	}
	if !strings.Contains(text, ":") {
		number, isNumber := parseDecimal(text)
		if isNumber && number < 1e9 {
			return stamp{form: count, number: number}
		}
		for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
			if seconds := number / perSecond; seconds >= 1e9 && seconds < 4e9 {
				return at(unixTime, fromSeconds(seconds))
			}
		}
	}
	if strings.ContainsAny(text, "|%=[]") { // as in a job's output, and in no layout
		return stamp{}
	}
	if _, t := parseAny(wholeLayouts, text, location); isLikely(t) {
		return at(dated, t)
	}
	if t, err := time.Parse("04:05.9", text); err == nil && strings.Contains(text, ".") {
		return at(minutes, t)
	}
	parts := stampParts.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return stamp{}
	}
	weekday, date, zone, offset := parts[1], parts[2]+parts[7], parts[5], parts[6]
	layout, clock := parseAny(clockLayouts, cmp.Or(parts[3]+parts[4], "0:00"), time.UTC)
	if layout == "" {
		return stamp{}
	}
	if date == "" {
		return at(clockOnly, clock)
	}
	if layout, t := parseAny(offsetLayouts, offset, time.UTC); layout != "" {
		location = t.Location()
	} else if zone == "Z" || zone == "UTC" || zone == "GMT" { // other abbreviations name several zones each
		location = time.UTC
	}
	s := parseDate(date, weekday, clock, location)
	if s.form != noStamp && parts[3] == "" {
		s.form = dateOnly
	}
	return s
}

func parseDate(date, weekday string, clock time.Time, location *time.Location) (s stamp) {
	words := strings.FieldsFunc(date, func(r rune) bool { return strings.ContainsRune("/-., _", r) })
	for i, word := range words {
		if !startsWithDigit(word) {
			words[i] = word[:min(len(word), len("Jan"))]
		}
	}
	read := func(layouts []string) time.Time {
		layout, day := parseAny(slices.Concat(dateLayouts, layouts), strings.Join(words, " "), time.UTC)
		otherWeekday := slices.Contains(layouts, layout) && !strings.HasPrefix(strings.ToUpper(day.Weekday().String()), weekday)
		if !isLikely(day) || otherWeekday {
			return time.Time{}
		}
		s.form = dated
		if !strings.Contains(layout, "2006") {
			s.form = shortYear
		}
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), location)
	}
	s.dayFirst = read(dayFirstLayouts)
	if !strings.Contains(date, ".") { // those who write dots put the day first
		s.monthFirst = read(monthFirstLayouts)
	}
	return s
}

// stampAtEnd returns the date and time that end a line, after whatever a logger or watch put before them.
func stampAtEnd(text string) string {
	const maxWords = 7 // as in "Wed 22 Apr 2026 04:51:53 AM UTC"
	if !strings.Contains(text, ":") || !mayHoldYear(text) {
		return ""
	}
	words := strings.Fields(strings.TrimSuffix(strings.TrimRight(text, `",`), `\n`))
	for from := max(len(words)-maxWords, 0); from < len(words); from++ {
		if end := strings.Trim(strings.Join(words[from:], " "), "\"`[]=-# "); mayHoldYear(end) && formOf(end) == dated {
			return end
		}
	}
	return ""
}

// mayHoldYear looks for four digits in a row, which spares most lines of a job's output the search for a date.
func mayHoldYear(text string) bool {
	digits := 0
	for i := 0; i < len(text) && digits < len("2006"); i++ {
		digits++
		if !isDigit(rune(text[i])) {
			digits = 0
		}
	}
	return digits == len("2006")
}
