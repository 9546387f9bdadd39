package monitor

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// mostMissed is how many looks a restore may take before it is given up.
	mostMissed = 900
	// heirPatience is the longest that any finding takes to settle.
	heirPatience = 35 * time.Second
)

// tracking feeds a tracker from the first look on. Where there is history to restore, a second tracker, the
// heir, reads that meanwhile, then catches up and takes over, so that the view never waits for a disk.
type tracking struct {
	tracker  *ddp.Tracker
	restore  func([]sample.Sample, Observe)
	restored chan *ddp.Tracker
	missed   [][]sample.Sample
	heir     *ddp.Tracker
}

func (t *tracking) observe(samples []sample.Sample) *state.State {
	t.awaitHeir(samples)
	t.tracker.Observe(samples...)
	s := t.tracker.State()
	if t.heir == nil {
		return s
	}
	t.heir.Observe(samples...)
	inherited := t.heir.State()
	// What the first look reported at once is still settling in the heir, and must not blink out.
	lacks := slices.ContainsFunc(s.Findings, func(f state.Finding) bool {
		return !slices.ContainsFunc(inherited.Findings, func(other state.Finding) bool { return other.Kind == f.Kind })
	})
	if lacks && s.Time.Sub(s.Since) < heirPatience {
		return s
	}
	t.tracker, t.heir = t.heir, nil
	return inherited
}

func (t *tracking) awaitHeir(samples []sample.Sample) {
	if restore := t.restore; restore != nil {
		restored := make(chan *ddp.Tracker, 1)
		t.restore, t.restored = nil, restored
		go func() {
			heir := ddp.NewTracker()
			restore(samples, heir.Observe)
			restored <- heir
		}()
	}
	select {
	case heir := <-t.restored:
		if hasHistory := !heir.State().Time.IsZero(); hasHistory {
			for _, look := range t.missed {
				heir.Observe(look...)
			}
			t.heir = heir
		}
	default:
		if t.restored != nil && len(t.missed) < mostMissed {
			t.missed = append(t.missed, samples)
			return
		}
	}
	t.restored, t.missed = nil, nil
}
