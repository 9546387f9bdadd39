package smilog

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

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
