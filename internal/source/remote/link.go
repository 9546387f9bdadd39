package remote

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	// A host says once a second that its driver is slow, for as long as that keeps answering.
	slowLapses = 3 * time.Second

	maxExits = 1024
	maxReads = 1 << 14
)

// link holds what has been heard of one host. It keeps only the latest Sample, so a slow reader builds no backlog.
type link struct {
	name string
	// restamper belongs to the goroutine that takes.
	restamper restamper

	mu     sync.Mutex
	latest *sample.Sample // nil once it has been taken
	heard  time.Time
	err    string
	slowAt time.Time // when the host last said that its driver is slow
}

func (l *link) deliver(s sample.Sample) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest != nil {
		s.Exits = append(l.latest.Exits[:min(len(l.latest.Exits), maxExits)], s.Exits...)
	}
	if l.latest != nil && s.Err == "" {
		s.Stacks = slices.Concat(l.latest.Stacks[max(len(l.latest.Stacks)-maxReads, 0):], s.Stacks)
	}
	s.Host.Name = l.name
	l.latest = &s
	l.heard = time.Now()
	l.err = ""
}

func (l *link) fail(reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = sanitize.Line(reason)
}

func (l *link) noteSlow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowAt = time.Now()
	l.err = ""
}

// awaitsSlowDriver reports whether the host's first Sample is on its way.
func (l *link) awaitsSlowDriver() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard.IsZero() && l.isSlow()
}

// isSlow needs the lock.
func (l *link) isSlow() bool { return l.err == "" && time.Since(l.slowAt) < slowLapses }

func (l *link) hasAnswered() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.heard.IsZero() || l.err != ""
}

// take returns the host's news, or why there is none. It returns false if none is due yet.
func (l *link) take(lateAfter time.Duration) (sample.Sample, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	down := sample.Sample{Host: sample.Host{Name: l.name}, Err: l.err}
	latest := l.latest
	switch {
	case latest != nil:
		l.latest = nil
		return *latest, true
	case l.heard.IsZero() && l.isSlow():
		down.Err = "its driver is slow, and has not given a first look yet"
	case l.heard.IsZero():
		down.Err = cmp.Or(l.err, "it has not answered yet")
	case l.err == "" && time.Since(l.heard) > lateAfter && !l.isSlow():
		down.Err = "it has stopped answering"
	}
	return down, down.Err != ""
}
