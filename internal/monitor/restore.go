package monitor

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
)

const (
	// maxMissedLooks is how many looks a restore may take before it is given up.
	maxMissedLooks = 900
	// settleTimeout is the longest that any finding takes to settle.
	settleTimeout = 35 * time.Second
)

// restoration reads history into a second tracker while the first follows the live looks, so that the view
// never waits for a disk. The second then catches up on the looks that it missed, and takes over.
type restoration struct {
	play     func(first []sample.Sample, observe source.Observe)
	restored *ddp.Tracker // the reading goroutine's, until read has given its outcome
	read     chan error
	isRead   bool
	missed   [][]sample.Sample
}

// advance takes a look and the live State that it led to. Once it is over, it returns the tracker that is to
// take over, or nil if there is none.
func (r *restoration) advance(look []sample.Sample, live *state.State) (restored *ddp.Tracker, over bool, err error) {
	if r.restored == nil {
		r.start(look)
	}
	r.missed = append(r.missed, look)
	if !r.isRead {
		select {
		case err := <-r.read:
			if err != nil || r.restored.State().Time.IsZero() { // there was no history
				return nil, true, err
			}
			r.isRead = true
		default:
			return nil, len(r.missed) > maxMissedLooks, nil
		}
	}
	var caughtUp *state.State
	err = crash.Contain(func() { caughtUp = r.catchUp() })
	if err != nil {
		return nil, true, err
	}
	// What the first look reported at once is still settling in the restored tracker, and must not blink out.
	if lacksAKind(caughtUp, live) && live.Time.Sub(live.Since) < settleTimeout {
		return nil, false, nil
	}
	return r.restored, true, nil
}

func (r *restoration) start(first []sample.Sample) {
	r.restored = ddp.NewTracker()
	r.read = make(chan error, 1)
	crash.Go(func() {
		began := time.Now()
		err := crash.Contain(func() { r.play(first, r.restored.Observe) })
		slog.Debug("restore", "took", time.Since(began), "error", err)
		r.read <- err
	})
}

func (r *restoration) catchUp() *state.State {
	for _, look := range r.missed {
		r.restored.Observe(look...)
	}
	r.missed = nil
	return r.restored.State()
}

// lacksAKind reports whether live has a kind of finding that restored has not.
func lacksAKind(restored, live *state.State) bool {
	for _, f := range live.Findings {
		if !slices.ContainsFunc(restored.Findings, func(other state.Finding) bool { return other.Kind == f.Kind }) {
			return true
		}
	}
	return false
}
