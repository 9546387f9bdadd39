package trainlog

import (
	"cmp"
	"strings"
	"time"
)

// timeSpan has the first and last time that dated a line, as they were written.
type timeSpan struct {
	first, last string
}

func (s *timeSpan) take(line string) {
	if stamp := stampOf(line); stamp != "" {
		s.first = cmp.Or(s.first, stamp)
		s.last = stamp
	}
}

// stampOf finds the likes of 2026-03-02 22:10:00 where a logger puts it, before a line's message.
func stampOf(line string) string {
	const (
		shape          = "0000-00-00 00:00:00"
		maxPrefixBytes = 32
	)
	for at := 0; at <= min(maxPrefixBytes, len(line)-len(shape)); at++ {
		stamp := line[at : at+len(shape)]
		if stamp[13] == ':' && stamp[16] == ':' && stamp[4] == stamp[7] && strings.IndexByte("-/", stamp[4]) >= 0 &&
			strings.HasPrefix(stamp, "20") {
			return stamp
		}
	}
	return ""
}

// in returns zero times if there are none, and never an end before the start.
func (s timeSpan) in(location *time.Location) (first, last time.Time) {
	first = parseStamp(s.first, location)
	last = cmp.Or(parseStamp(s.last, location), first)
	if first.IsZero() || last.Before(first) {
		first = last
	}
	return first, last
}

func parseStamp(stamp string, location *time.Location) time.Time {
	if stamp == "" {
		return time.Time{}
	}
	date := strings.ReplaceAll(stamp[:len(time.DateOnly)], "/", "-")
	at, err := time.ParseInLocation(time.DateTime, date+" "+stamp[len(time.DateOnly)+1:], location)
	if err != nil {
		return time.Time{}
	}
	return at
}
