package monitor

import (
	"log/slog"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// firstRecallTimeout allows for a home on a network, since a single look gets no second chance.
	firstRecallTimeout = 500 * time.Millisecond
	// recallTimeout is short, since a later look can take up an answer that comes late.
	recallTimeout = 20 * time.Millisecond
)

// recollection asks before each look what the recorders know, so that a new job has one letter in all of them.
// No look waits for a read that is already late, so a stalled mount holds up only one.
type recollection struct {
	read    func(sample.Host) *prior.Knowledge
	pending chan *prior.Knowledge // nil while no read is under way
	known   *prior.Knowledge      // nil before the first look
}

func (r *recollection) latest(host sample.Host) *prior.Knowledge {
	timeout := recallTimeout
	if r.known == nil {
		timeout = firstRecallTimeout
		r.known = &prior.Knowledge{}
	}
	if r.read == nil || r.pending != nil && len(r.pending) == 0 {
		return r.known
	}
	if r.pending != nil {
		r.known = <-r.pending
	}
	r.start(host)
	select {
	case r.known = <-r.pending:
		r.pending = nil
	case <-time.After(timeout):
		slog.Debug("digest", "late", timeout)
	}
	return r.known
}

func (r *recollection) start(host sample.Host) {
	answer := make(chan *prior.Knowledge, 1)
	r.pending = answer
	crash.Go(func() {
		known := &prior.Knowledge{}
		if err := crash.Contain(func() { known = r.read(host) }); err != nil {
			slog.Debug("digest", "error", err)
		}
		answer <- known
	})
}
