package smilog

import (
	"fmt"
	"math"
	"strconv"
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
	stampForms
)

// stamp is a time as it is written.
type stamp struct {
	form stampForm
	date
	clock       time.Duration
	eastSeconds opt.Value[int]
	number      float64
}

type date struct {
	year, month, day int
	// swappable is set where the month and the day are numbers before the year, and so in either order.
	swappable bool
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// cutDigits reads up to 9 leading digits.
func cutDigits(text string) (value, digits int, rest string) {
	for digits < len(text) && digits < 9 && isDigit(text[digits]) {
		value = 10*value + int(text[digits]-'0')
		digits++
	}
	return value, digits, text[digits:]
}

// parseStamp returns a stamp of form noStamp if the text is no time.
func parseStamp(text string) stamp {
	const longest = 64
	colon := strings.IndexByte(text, ':')
	if len(text) > longest {
		return stamp{}
	}
	if colon < 0 {
		return parseCompact(text)
	}
	start := colon
	for start > 0 && isDigit(text[start-1]) {
		start--
	}
	s, rest := parseClock(text[start:])
	if s.form == noStamp {
		return s
	}
	before := text[:start]
	if rest = s.takeSuffixes(rest); rest != "" {
		before += " " + rest // the year, as `date` writes it
	}
	if before == "" {
		return s
	}
	if s.form == minutes {
		return stamp{}
	}
	s.date, s.form = parseDate(before)
	return s
}

func parseCompact(text string) stamp {
	if len(text) >= len("20060102150405") {
		for _, layout := range []string{"20060102150405", "20060102_150405", "20060102-150405", "20060102T150405", "2006-01-02_15-04-05"} {
			if t, err := time.Parse(layout, text); err == nil && t.Year() >= 2000 {
				return parseStamp(t.Format(time.DateTime))
			}
		}
	}
	if text == "" || !isDigit(text[0]) {
		return stamp{}
	}
	number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return stamp{}
	}
	if number < 1e9 {
		return stamp{form: count, number: number}
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := number / perSecond; seconds >= 1e9 && seconds < 4e9 {
			return stamp{form: unixTime, number: seconds}
		}
	}
	return stamp{}
}

func parseClock(text string) (stamp, string) {
	var parts [3]int
	n := 0
	for more := true; more; n++ {
		var digits int
		if parts[n], digits, text = cutDigits(text); digits != 2 && (n > 0 || digits != 1) || parts[n] > 60 {
			return stamp{}, ""
		}
		if more = n < 2 && strings.HasPrefix(text, ":"); more {
			text = text[1:]
		}
	}
	s := stamp{form: clockOnly}
	if len(text) > 1 && (text[0] == '.' || text[0] == ',') && isDigit(text[1]) {
		var fraction, digits int
		fraction, digits, text = cutDigits(text[1:])
		s.clock = time.Duration(fraction) * time.Duration(math.Pow10(9-digits))
		if n == 2 {
			s.form, parts = minutes, [3]int{0, parts[0], parts[1]}
		}
	}
	if n < 2 || parts[0] > 23 {
		return stamp{}, ""
	}
	s.clock += time.Duration(parts[0]*3600+parts[1]*60+parts[2]) * time.Second
	return s, text
}

// takeSuffixes reads AM or PM and the zone, and returns what is left.
func (s *stamp) takeSuffixes(text string) string {
	for text = strings.TrimLeft(text, " "); text != ""; text = strings.TrimLeft(text, " ") {
		if sign := text[0]; sign == '+' || sign == '-' {
			hours, digits, rest := cutDigits(text[1:])
			mins := 0
			if digits == 4 {
				hours, mins = hours/100, hours%100
			} else if strings.HasPrefix(rest, ":") {
				mins, _, rest = cutDigits(rest[1:])
			}
			if digits == 0 || hours > 14 || mins > 59 {
				return text
			}
			east := hours*3600 + mins*60
			if sign == '-' {
				east = -east
			}
			s.eastSeconds, text = opt.Of(east), rest
			continue
		}
		end := 0
		for end < len(text) && isLetter(text[end]) {
			end++
		}
		switch word := strings.ToUpper(text[:end]); {
		case end == 0 || end > len("CEST") || word != text[:end] && end != len("pm"):
			return text
		case word == "AM":
			s.clock %= 12 * time.Hour
		case word == "PM":
			s.clock = s.clock%(12*time.Hour) + 12*time.Hour
		case word == "Z" || word == "UTC" || word == "GMT": // other abbreviations name several zones each
			s.eastSeconds = opt.Of(0)
		}
		text = text[end:]
	}
	return ""
}

func parseDate(text string) (date, stampForm) {
	var numbers, digits [3]int
	n, named := 0, 0
	dotted := strings.Contains(text, ".")
	for text != "" {
		end := 1
		switch c := text[0]; {
		case isDigit(c) && n < 3:
			numbers[n], digits[n], _ = cutDigits(text)
			end = digits[n]
			n++
		case isLetter(c):
			for end < len(text) && isLetter(text[end]) {
				end++
			}
			month, known := dateWord(text[:end])
			if named = max(named, month); !known {
				return date{}, noStamp
			}
		case !strings.ContainsRune("/-., _", rune(c)):
			return date{}, noStamp
		}
		text = text[end:]
	}
	var d date
	yearDigits := 4
	switch {
	case named > 0 && n == 2 && digits[0] == 4:
		d = date{year: numbers[0], month: named, day: numbers[1]}
	case named > 0 && n == 2:
		d, yearDigits = date{year: numbers[1], month: named, day: numbers[0]}, digits[1]
	case named > 0 || n != 3:
		return date{}, noStamp
	case digits[0] == 4:
		d = date{year: numbers[0], month: numbers[1], day: numbers[2]}
	case dotted || numbers[0] > 12:
		d, yearDigits = date{year: numbers[2], month: numbers[1], day: numbers[0], swappable: !dotted}, digits[2]
	default:
		d, yearDigits = date{year: numbers[2], month: numbers[0], day: numbers[1], swappable: true}, digits[2]
	}
	form := dated
	if yearDigits == 2 {
		d.year, form = d.year+2000, shortYear
	}
	if d.year < 1970 || d.year > 2200 || d.month < 1 || d.month > 12 || d.day < 1 || d.day > 31 {
		return date{}, noStamp
	}
	return d, form
}

// dateWord knows English months and weekdays, and ISO's T.
func dateWord(word string) (month int, known bool) {
	begins := func(name string) bool {
		return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
	}
	for m := time.January; m <= time.December; m++ {
		if begins(m.String()) {
			return int(m), true
		}
	}
	for d := time.Sunday; d <= time.Saturday; d++ {
		if begins(d.String()) {
			return 0, true
		}
	}
	return 0, word == "T"
}

// calendar turns the stamps of one log into times.
type calendar struct {
	location *time.Location
	form     stampForm
	dayFirst opt.Value[bool]
	inDays   bool
	last     time.Time
	turns    time.Duration // of a clock with no date
}

// study settles what single stamps leave open, from those at the start of a log.
func (c *calendar) study(texts []string) {
	var votes [stampForms]int
	var previous stamp
	for _, text := range texts {
		s := parseStamp(text)
		if s.form == noStamp {
			continue
		}
		if votes[s.form]++; votes[s.form] > votes[c.form] {
			c.form = s.form
		}
		const daysTo2000, daysTo2100 = 36526, 73051
		if s.form == count && votes[count] == 1 {
			c.inDays = s.number >= daysTo2000 && s.number < daysTo2100
		}
		switch {
		case !s.swappable:
		case s.day > 12:
			first, _, _ := cutDigits(text)
			c.dayFirst = opt.Of(first == s.day)
		case !c.dayFirst.Known() && previous.swappable && previous.clock-s.clock > 23*time.Hour && s.date != previous.date:
			c.dayFirst = opt.Of(s.day == previous.day) // midnight passed, so what changed is the day
		}
		previous = s
	}
}

// read returns the zero time for text that is no time of this log, and an error for one that could be two.
func (c *calendar) read(text string) (time.Time, error) {
	s := parseStamp(text)
	if c.form == noStamp {
		c.form = s.form
	}
	if s.form != c.form || s.form == noStamp {
		return time.Time{}, nil
	}
	if s.swappable && s.day <= 12 && s.day != s.month {
		swapped := s
		swapped.month, swapped.day = s.day, s.month
		if !c.dayFirst.Known() && c.last.IsZero() {
			return time.Time{}, fmt.Errorf("the date in %s could have its day or its month first; save the dates as YYYY-MM-DD", excerpt(text))
		}
		if c.dayFirst.Or(c.place(swapped).Sub(c.last).Abs() < c.place(s).Sub(c.last).Abs()) {
			s = swapped
		}
	}
	c.last = c.place(s)
	return c.last, nil
}

func (c *calendar) place(s stamp) time.Time {
	const day = 24 * time.Hour
	switch {
	case s.form == count && c.inDays:
		days, part := math.Modf(min(s.number, 1e5))
		s.date, s.clock = date{year: 1899, month: 12, day: 30 + int(days)}, time.Duration(part*float64(day)).Round(time.Millisecond)
	case s.form == count || s.form == unixTime:
		return time.UnixMilli(int64(math.Round(s.number * 1000))).In(c.location)
	case s.form == clockOnly || s.form == minutes:
		turn := day
		if s.form == minutes {
			turn = time.Hour
		}
		midnight := time.Date(1970, 1, 1, 0, 0, 0, 0, c.location)
		if !c.last.IsZero() && c.last.Sub(midnight.Add(c.turns+s.clock)) > turn/2 {
			c.turns += turn
		}
		return midnight.Add(c.turns + s.clock)
	}
	at := func(zone *time.Location) time.Time {
		return time.Date(s.year, time.Month(s.month), s.day, 0, 0, int(s.clock/time.Second), int(s.clock%time.Second), zone)
	}
	if east, zoned := s.eastSeconds.Get(); zoned {
		return at(time.UTC).Add(-time.Duration(east) * time.Second).In(c.location)
	}
	t := at(c.location)
	// When summer time ends an hour comes twice, and the log goes on in whichever is nearer.
	if step := t.Sub(c.last); step.Abs() > time.Hour/2 && !c.last.IsZero() {
		other := t.Add(time.Hour)
		if step > 0 {
			other = t.Add(-time.Hour)
		}
		if other.Hour() == t.Hour() {
			return other
		}
	}
	return t
}

func (c *calendar) notes() []string {
	if c.form == clockOnly || c.form == minutes || c.form == count && !c.inDays {
		return []string{"The log's times have no date, so they are shown from 1 January 1970."}
	}
	return nil
}
