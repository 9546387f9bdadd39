package draw

import (
	"fmt"
	"slices"
	"time"
)

const day = 24 * time.Hour

// windows are the spans of time that a plot can show. Each divides into round thirds.
var windows = []time.Duration{
	time.Minute, 3 * time.Minute, 6 * time.Minute, 15 * time.Minute, 30 * time.Minute, 45 * time.Minute,
	time.Hour, 90 * time.Minute, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 18 * time.Hour,
	day, 3 * day, 6 * day, 15 * day, 30 * day, 90 * day,
}

// WindowFor returns the shortest window that holds a span, or else the longest.
func WindowFor(span time.Duration) time.Duration { return Zoom(span, 0) }

// Zoom returns the window that is some steps longer than another, or shorter if steps is negative.
func Zoom(window time.Duration, steps int) time.Duration {
	at, _ := slices.BinarySearch(windows, window)
	return windows[min(max(at+steps, 0), len(windows)-1)]
}

// timeAxis cuts a window into columns. Their edges are fixed in time, so that a plot moves in whole steps and
// does not shimmer.
type timeAxis struct {
	from time.Time
	step time.Duration
}

func axisEndingAt(end time.Time, window time.Duration, columns int) timeAxis {
	step := window / time.Duration(max(columns, 1))
	step = max(step.Round(time.Millisecond), time.Millisecond)
	lastColumn := end.Truncate(time.Second).Truncate(step)
	return timeAxis{from: lastColumn.Add(-step * time.Duration(columns-1)), step: step}
}

// relative spells an offset from now in the largest unit that divides it.
func relative(offset time.Duration) string {
	switch {
	case offset == 0:
		return "now"
	case offset%day == 0:
		return fmt.Sprintf("%+dd", offset/day)
	case offset%time.Hour == 0:
		return fmt.Sprintf("%+dh", offset/time.Hour)
	case offset%time.Minute == 0:
		return fmt.Sprintf("%+dm", offset/time.Minute)
	}
	return fmt.Sprintf("%+ds", offset/time.Second)
}
