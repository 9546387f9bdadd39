package track

import (
	"cmp"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/state"
)

// clock tells the time that was watched from the time that passed.
type clock struct {
	last      time.Time
	intervals [2]time.Duration // the latest first
	watched   time.Duration
	elapsed   time.Duration
}

func (c *clock) advance(now time.Time, first bool) state.Moment {
	at := state.Moment{Now: now, First: first}
	if !c.last.IsZero() {
		step := now.Round(0).Sub(c.last.Round(0)) // by the wall clock, as a recording will have it
		usual := c.usualInterval()
		at.Gap = step < 0 || step > max(threshold.ShortestGap, threshold.GapIntervals*usual)
		if !at.Gap {
			c.watched += min(step, max(threshold.LongestStep, threshold.GapIntervals*cmp.Or(usual, step)))
		}
		if step > 0 {
			c.elapsed += step
			c.intervals = [2]time.Duration{step, c.intervals[0]}
		}
	}
	c.last = now
	at.Watched = c.watched
	at.Elapsed = c.elapsed
	return at
}

// watchedUntil is the watched time that a look at now would add.
func (c *clock) watchedUntil(now time.Time) time.Duration {
	ahead := *c
	return ahead.advance(now, false).Watched - c.watched
}

// usualInterval is the shorter of the last two, since one of them may have been a gap.
func (c *clock) usualInterval() time.Duration {
	if c.intervals[1] == 0 {
		return c.intervals[0]
	}
	return min(c.intervals[0], c.intervals[1])
}
