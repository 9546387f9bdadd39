package smilog

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// stampForm is a family of spellings. A log keeps to one, which is how the tail of a torn time is told from a time.
type stampForm int

const (
	noStamp   stampForm = iota
	dated               // with a year of four digits
	shortYear           // 4/22/26 4:51
	clockOnly           // 04:51:53
	minutes             // 51:53.0, which is what Excel saves of nvidia-smi's times
	unixTime            // in seconds, or in thousandths, millionths or billionths of one
	count               // a spreadsheet's days, or seconds since some start
)

// The layouts of time.ParseInLocation, which also takes a fraction after the seconds.
var (
	// What programs write is tried whole.
	wholeLayouts   = []string{"2006/01/02 15:04:05", time.DateTime, "2006-01-02T15:04:05", time.ANSIC}
	zonedLayouts   = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00"}
	compactLayouts = []string{"20060102150405", "20060102_150405", "20060102-150405", "20060102T150405", "2006-01-02_15-04-05"}
	minuteLayouts  = []string{"04:05.0", "04:05.00", "04:05.000"}

	// Any other time is cut into parts by stampParts. A date's marks become spaces, and its words three letters.
	dateLayouts       = []string{"2006 1 2", "2006 Jan 2", "2 Jan 2006", "Jan 2 2006", "2 Jan 06", "Jan 2 06"}
	dayFirstLayouts   = []string{"2 1 2006", "2 1 06"}
	monthFirstLayouts = []string{"1 2 2006", "1 2 06"}
	clockLayouts      = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	offsetLayouts     = []string{"-07:00", "-0700", "-07"}

	stampParts = regexp.MustCompile(`^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*)?` +
		`([\w/., -]*?)T?(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) *([AP]M)?` + // date, clock, half of the day
		` *([A-Z]{1,4})? *([+-][\d:]+)?(?: [A-Z]{3,4})?( \d{4})?$`) // zone, offset, and the year as `date` writes it
)

// stamp is a time as it is written.
type stamp struct {
	form stampForm
	time time.Time
	// In the likes of 03/02/2026 time is zero, and each of these is set if it is a date at all.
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

// parseStamp returns a stamp of form noStamp if the text is no time.
func parseStamp(text string, location *time.Location) stamp {
	const maxBytes = 64
	_, afterColon, hasColon := strings.Cut(text, ":")
	if len(text) > maxBytes || hasColon && !startsWithDigit(afterColon) {
		return stamp{}
	}
	if !hasColon {
		return parseDigits(text, location)
	}
	if _, t := parseAny(wholeLayouts, text, location); isLikely(t) {
		return stamp{form: dated, time: t}
	}
	if _, t := parseAny(zonedLayouts, text, time.UTC); isLikely(t) {
		return stamp{form: dated, time: t}
	}
	if layout, t := parseAny(minuteLayouts, text, time.UTC); layout != "" {
		return stamp{form: minutes, time: t}
	}
	return parseParts(strings.ToUpper(text), location)
}

func parseDigits(text string, location *time.Location) stamp {
	number, isNumber := parseDecimal(text)
	if isNumber && number < 1e9 {
		return stamp{form: count, number: number}
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := number / perSecond; seconds >= 1e9 && seconds < 4e9 {
			return stamp{form: unixTime, time: fromSeconds(seconds)}
		}
	}
	if !strings.HasPrefix(text, "20") {
		return stamp{}
	}
	if layout, t := parseAny(compactLayouts, text, location); layout != "" {
		return stamp{form: dated, time: t}
	}
	return stamp{}
}

func fromSeconds(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}

func parseParts(text string, location *time.Location) stamp {
	parts := stampParts.FindStringSubmatch(text)
	if parts == nil {
		return stamp{}
	}
	date, zone, offset := parts[1]+parts[6], parts[4], parts[5]
	layout, clock := parseAny(clockLayouts, parts[2]+parts[3], time.UTC)
	if layout == "" {
		return stamp{}
	}
	if date == "" {
		return stamp{form: clockOnly, time: clock}
	}
	if layout, t := parseAny(offsetLayouts, offset, time.UTC); layout != "" {
		location = t.Location()
	} else if zone == "Z" || zone == "UTC" || zone == "GMT" { // other abbreviations name several zones each
		location = time.UTC
	}
	words := strings.FieldsFunc(date, func(r rune) bool { return strings.ContainsRune("/-., _", r) })
	for i, word := range words {
		if !startsWithDigit(word) {
			words[i] = word[:min(len(word), len("Jan"))]
		}
	}
	var s stamp
	read := func(layouts []string) time.Time {
		layout, day := parseAny(layouts, strings.Join(words, " "), time.UTC)
		if !isLikely(day) {
			return time.Time{}
		}
		s.form = dated
		if !strings.Contains(layout, "2006") {
			s.form = shortYear
		}
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), location)
	}
	s.time = read(dateLayouts)
	switch {
	case s.form != noStamp:
	case strings.Contains(date, "."): // those who write dots put the day first
		s.time = read(dayFirstLayouts)
	default:
		s.dayFirst = read(dayFirstLayouts)
		s.monthFirst = read(monthFirstLayouts)
	}
	return s
}

// calendar turns the stamps of one log into times.
type calendar struct {
	location *time.Location
	form     stampForm
	dayFirst opt.Value[bool]
	inDays   bool // counts are a spreadsheet's days
	last     time.Time
	turns    time.Duration // of a clock with no date
}

// calendarOf settles what single stamps leave open, from those at the start of a log.
func calendarOf(texts []string, location *time.Location) calendar {
	const daysTo2000, daysTo2100 = 36526, 73051
	c := calendar{location: location}
	var forms []stampForm
	var above stamp
	for _, text := range texts {
		s := parseStamp(text, location)
		if s.form == noStamp {
			continue
		}
		if s.form == count && !slices.Contains(forms, count) {
			c.inDays = s.number >= daysTo2000 && s.number < daysTo2100
		}
		// At midnight one order goes on smoothly, and the other leaps a month.
		dayFirstGoesOn := s.dayFirst.Sub(above.dayFirst).Abs() < time.Hour
		monthFirstGoesOn := s.monthFirst.Sub(above.monthFirst).Abs() < time.Hour
		switch {
		case s.dayFirst.IsZero() != s.monthFirst.IsZero():
			c.dayFirst = opt.Of(s.monthFirst.IsZero())
		case dayFirstGoesOn != monthFirstGoesOn && !c.dayFirst.Known():
			c.dayFirst = opt.Of(dayFirstGoesOn)
		}
		forms = append(forms, s.form)
		above = s
	}
	c.form = commonest(forms)
	return c
}

// read returns the zero time for text that is no time of this log, and an error for one that could be two.
func (c *calendar) read(text string) (time.Time, error) {
	s := parseStamp(text, c.location)
	c.form = cmp.Or(c.form, s.form)
	t := cmp.Or(s.time, s.dayFirst, s.monthFirst)
	switch {
	case s.form == noStamp || s.form != c.form:
		return time.Time{}, nil
	case s.form == count && c.inDays:
		millis := int(math.Round(min(s.number, 1e5) * 24 * 3600 * 1000))
		t = time.Date(1899, 12, 30, 0, 0, millis/1000, millis%1000*1e6, c.location)
	case s.form == count:
		t = fromSeconds(s.number)
	case s.form == clockOnly:
		t = c.onClock(t, 24*time.Hour)
	case s.form == minutes:
		t = c.onClock(t, time.Hour)
	case s.monthFirst.IsZero() || s.monthFirst.Equal(t): // there is one way to read it
	case !c.dayFirst.Known() && c.last.IsZero():
		return time.Time{}, fmt.Errorf("the date in %s could have its day or its month first; save the dates as YYYY-MM-DD", excerpt(text))
	case !c.dayFirst.Or(c.distance(s.dayFirst) < c.distance(s.monthFirst)):
		t = s.monthFirst
	}
	// When summer time ends an hour comes twice, and the log goes on in whichever is nearer.
	if t.Location() == c.location && c.distance(t) > time.Hour/2 && !c.last.IsZero() {
		twin := t.Add(time.Duration(c.last.Compare(t)) * time.Hour)
		if twin.Hour() == t.Hour() {
			t = twin
		}
	}
	c.last = t.In(c.location)
	return c.last, nil
}

func (c *calendar) distance(t time.Time) time.Duration { return t.Sub(c.last).Abs() }

// onClock places a reading of a clock that starts again after each turn.
func (c *calendar) onClock(reading time.Time, turn time.Duration) time.Time {
	sinceMidnight := reading.Sub(reading.Truncate(24 * time.Hour))
	t := time.Date(1970, 1, 1, 0, 0, 0, 0, c.location).Add(sinceMidnight)
	if c.last.Sub(t.Add(c.turns)) > turn/2 {
		c.turns += turn
	}
	return t.Add(c.turns)
}

func (c *calendar) notes() []string {
	if c.form == clockOnly || c.form == minutes || c.form == count && !c.inDays {
		return []string{"The log's times have no date, so they are shown from 1 January 1970."}
	}
	return nil
}
