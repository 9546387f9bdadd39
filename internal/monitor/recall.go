package monitor

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// firstRecallTimeout allows for a home on a network, since a single look gets no second chance.
	firstRecallTimeout = 500 * time.Millisecond
	// recallTimeout is short, since a later look can take up an answer that comes late.
	recallTimeout = 20 * time.Millisecond

	// recallPeriod spaces the reads once no process has come or gone for unsettledFor.
	recallPeriod = 5 * time.Second
	unsettledFor = 3 * time.Second
)

// recollection asks what the recorders know. It asks before each look while processes come or go, so that a new job
// has one letter in all of them.
// No look waits for a read that is already late, so a stalled mount holds up only one.
type recollection struct {
	read    func(sample.Host) *prior.Knowledge
	pending chan *prior.Knowledge // nil while no read is under way
	known   *prior.Knowledge      // nil before the first look

	processes         []sample.ProcessID // of the last look
	changedAt, readAt time.Time
}

func (r *recollection) isDue(look *sample.Sample) bool {
	isSame := func(id sample.ProcessID, p sample.Process) bool { return id == p.ProcessID }
	if r.known == nil || !slices.EqualFunc(r.processes, look.Processes, isSame) {
		r.processes = list.Map(look.Processes, func(p sample.Process) sample.ProcessID { return p.ProcessID })
		r.changedAt = look.Time
	}
	return r.pending != nil || look.Time.Sub(r.changedAt) < unsettledFor || look.Time.Sub(r.readAt) >= recallPeriod
}

func (r *recollection) latest(look *sample.Sample) *prior.Knowledge {
	if !r.isDue(look) {
		return r.known
	}
	r.readAt = look.Time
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
	r.start(look.Host)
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
