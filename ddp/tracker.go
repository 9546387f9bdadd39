// Package ddp turns Samples into jobs, ranks, history and findings. It does no I/O and reads no clock, so a
// live node, a simulation, a recording and a remote host all run the same code.
//
// For each Sample, a host's processes are sorted into parts (group*.go), parts are joined into jobs (join.go)
// and matched with those already tracked (bind.go), each row of the driver gets an owner (ownership.go), and
// the detectors run (one file each, listed in detectors.go).
package ddp

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// mostEnded bounds the ended jobs that are kept, and so a tracker's memory over months.
const mostEnded = 32

// Tracker follows jobs over time. It is not safe for concurrent use, but the States it returns are.
type Tracker struct {
	since, now time.Time
	hosts      []*host
	byName     map[string]*host
	live       []*job
	ended      []*job
	runs       []run
	labels     int
	ledger     ledger
	keepsAll   bool
}

// NewTracker returns a Tracker that forgets the oldest of what has ended.
func NewTracker() *Tracker { return &Tracker{byName: map[string]*host{}} }

// NewHistoryTracker returns a Tracker that keeps every job and finding, for a report on a span of time.
func NewHistoryTracker() *Tracker {
	t := NewTracker()
	t.keepsAll, t.ledger.keepsAll = true, true
	return t
}

// Observe takes one look: at most one Sample for each host. Hosts that are left out stay as they were.
func (t *Tracker) Observe(samples ...sample.Sample) {
	if len(samples) == 0 {
		return
	}
	t.now = t.timeOf(samples)
	if t.since.IsZero() {
		t.since = t.now
	}
	for _, h := range t.hosts {
		h.fresh = false
	}
	regrouped := false
	for _, s := range samples {
		h := t.host(s.Host.Name)
		t.noteExits(h, s.Exits)
		regrouped = h.observe(s) || regrouped
	}
	if regrouped {
		t.bind()
	}
	for _, j := range t.live {
		t.follow(j)
	}
	t.retireEnded()
	for _, h := range t.hosts {
		t.watchCards(h)
	}
}

// timeOf returns the time of a look. Hosts' clocks differ a little, and leaving out the one that is ahead must
// not pass for a step back.
func (t *Tracker) timeOf(samples []sample.Sample) time.Time {
	var latest time.Time
	steppedBack := false
	for i := range samples {
		s := &samples[i]
		if s.Time.After(latest) {
			latest = s.Time
		}
		if h := t.byName[s.Host.Name]; h != nil && s.Err == "" && s.Time.Before(h.last.Time) {
			steppedBack = true
		}
	}
	if behind := t.now.Sub(latest); latest.IsZero() || !steppedBack && behind > 0 && behind < shortestGap {
		return t.now
	}
	return latest
}

func (t *Tracker) watchCards(h *host) {
	h.cards = slices.DeleteFunc(h.cards, func(c *card) bool {
		if c.unlisted {
			t.ledger.retract(&c.watch.standing)
		}
		return c.unlisted
	})
	for _, c := range h.cards {
		switch {
		case h.fresh:
			at := c.watch.clock.advance(t.now, h.looks == 1)
			c.record(at)
			c.watch.run(c, at, &t.ledger)
		case h.err != "":
			c.history.Break()
		}
	}
}

func (t *Tracker) host(name string) *host {
	h := t.byName[name]
	if h == nil {
		h = &host{name: name}
		t.hosts, t.byName[name] = append(t.hosts, h), h
		for _, each := range t.hosts {
			each.among = len(t.hosts) > 1
		}
	}
	return h
}

func (t *Tracker) follow(j *job) {
	hosts := j.hosts()
	if !slices.ContainsFunc(hosts, func(h *host) bool { return h.fresh }) {
		for _, r := range j.ranks {
			if r.gone || r.host.err != "" {
				r.forget()
			}
		}
		return
	}
	at := j.watch.clock.advance(t.now, slices.ContainsFunc(hosts, func(h *host) bool { return h.fresh && h.looks == 1 }))
	j.measure(at)
	j.noticeEnd(at)
	if j.end == nil {
		j.watch.run(j, at, &t.ledger)
	}
}
