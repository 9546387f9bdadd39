package smilog

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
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

// calendar turns the stamps of one file into times. Of all that a stamp could mean, it takes the nearest to the
// time before: that settles midnight on a clock with no date, and the hour that comes twice in autumn.
type calendar struct {
	location   *time.Location
	form       stampForm
	order      int    // below 0 if the day comes first, above 0 if the month does
	inDays     bool   // counts are a spreadsheet's days
	guessed    string // the first stamp, if nothing showed its order
	last       time.Time
	lastSecond string
}

// study settles what single stamps leave open. The order of day and month is the one in which time runs
// more smoothly: the other leaps a month at midnight, or is no date at all.
func (c *calendar) study(texts []string) {
	const daysTo2000, daysTo2100 = 36526, 73051
	var forms []stampForm
	var stamps []stamp
	for _, text := range texts {
		if s := parseStamp(text, time.UTC); s.form != noStamp {
			forms = append(forms, s.form)
			stamps = append(stamps, s)
		}
	}
	c.form = commonest(forms)
	stamps = slices.DeleteFunc(stamps, func(s stamp) bool { return s.form != c.form })
	var dayFirstLeaps, monthFirstLeaps float64
	leap := func(from, to time.Time) float64 {
		if to.IsZero() {
			return math.MaxInt32
		}
		return to.Sub(from).Abs().Hours()
	}
	for i, s := range stamps {
		above := stamps[max(i-1, 0)]
		dayFirstLeaps += leap(above.dayFirst, s.dayFirst)
		monthFirstLeaps += leap(above.monthFirst, s.monthFirst)
	}
	c.order = cmp.Compare(dayFirstLeaps, monthFirstLeaps)
	c.inDays = len(stamps) > 0 && stamps[0].number >= daysTo2000 && stamps[0].number < daysTo2100
}

// read returns the zero time for text that is no time of this file.
func (c *calendar) read(text string) time.Time {
	// The rows of a round differ only in their fraction of a second, which is far quicker to read than all.
	second, fraction, _ := strings.Cut(text, ".")
	if second == c.lastSecond && len(second) == len(time.DateTime) && len(fraction) == len("000") {
		if millis, err := strconv.ParseUint(fraction, 10, 16); err == nil && c.form == dated {
			return c.last.Truncate(time.Second).Add(time.Duration(millis) * time.Millisecond)
		}
	}
	s := parseStamp(text, c.location)
	t := cmp.Or(s.dayFirst, s.monthFirst)
	switch {
	case s.form == noStamp || s.form != c.form:
		return time.Time{}
	case s.form == count && c.inDays:
		millis := int(math.Round(min(s.number, 1e5) * 24 * 3600 * 1000))
		t = time.Date(1899, 12, 30, 0, 0, millis/1000, millis%1000*1e6, c.location)
	case s.form == count:
		t = fromSeconds(s.number)
	case s.form == clockOnly:
		t = c.onClock(t, 24*time.Hour)
	case s.form == minutes:
		t = c.onClock(t, time.Hour)
	case s.monthFirst.IsZero() || s.monthFirst.Equal(t) || c.order < 0:
	case c.order == 0 && c.last.IsZero():
		c.guessed = text
	case c.order > 0 || c.distance(s.monthFirst) < c.distance(t):
		t = s.monthFirst
	}
	if t.Location() == c.location && c.distance(t) > time.Hour/2 && !c.last.IsZero() {
		if twin := t.Add(time.Duration(c.last.Compare(t)) * time.Hour); twin.Hour() == t.Hour() {
			t = twin
		}
	}
	c.last = t.In(c.location)
	c.lastSecond = second
	return c.last
}

func (c *calendar) distance(t time.Time) time.Duration { return t.Sub(c.last).Abs() }

// onClock places a reading of a clock that starts again after each turn.
func (c *calendar) onClock(reading time.Time, turn time.Duration) time.Time {
	t := time.Date(1970, 1, 1, 0, 0, 0, 0, c.location).Add(reading.Sub(reading.Truncate(24 * time.Hour)))
	return t.Add(max(c.last.Sub(t), 0).Round(turn))
}

func (c *calendar) addNotes(out *outcome) {
	out.note(c.guessed != "", "The date in %s could have its day or its month first, and was read with the day first.", excerpt(c.guessed))
	out.note(c.form == clockOnly || c.form == minutes || c.form == count && !c.inDays,
		"The log's times have no date, so they are shown from 1 January 1970.")
}
