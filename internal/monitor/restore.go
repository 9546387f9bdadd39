package monitor

import (
	"log/slog"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/prior"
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
	// missed has every live look, of which restored has seen the first caughtUp.
	missed   [][]sample.Sample
	caughtUp int
	// foretold are the jobs whose letters restored was given before it read history.
	foretold []state.Job
}

// advance takes a look and the live State that it led to. Once it is over, it returns the tracker that is to
// take over, or nil if there is none.
func (r *restoration) advance(look []sample.Sample, live *state.State, known *prior.Knowledge) (restored *ddp.Tracker, over bool, err error) {
	r.missed = append(r.missed, look)
	if r.restored == nil {
		r.start(live, known)
	}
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
	err = crash.Contain(func() { caughtUp = r.catchUp(withLettersOf(live, known)) })
	if err != nil {
		return nil, true, err
	}
	if r.gaveAwayALetter(caughtUp, live) {
		r.start(live, known)
		return nil, false, nil
	}
	// What the first look reported at once is still settling in the restored tracker, and must not blink out.
	if lacksAKind(caughtUp, live) && live.Time.Sub(live.Since) < settleTimeout {
		return nil, false, nil
	}
	return r.restored, true, nil
}

func (r *restoration) start(live *state.State, known *prior.Knowledge) {
	*r = restoration{play: r.play, missed: r.missed, restored: ddp.NewTracker(), foretold: live.Jobs}
	r.restored.Recall(withLettersOf(live, known))
	first := r.missed[0]
	r.read = make(chan error, 1)
	crash.Go(func() {
		began := time.Now()
		err := crash.Contain(func() { r.play(first, r.restored.Observe) })
		slog.Debug("restore", "took", time.Since(began), "error", err)
		r.read <- err
	})
}

func (r *restoration) catchUp(known *prior.Knowledge) *state.State {
	r.restored.Recall(known)
	for _, look := range r.missed[r.caughtUp:] {
		r.restored.Observe(look...)
	}
	r.caughtUp = len(r.missed)
	return r.restored.State()
}

// withLettersOf adds to what the recorders know the letters that are on screen, which overrule theirs.
func withLettersOf(live *state.State, known *prior.Knowledge) *prior.Knowledge {
	jobs := prior.Of(live, 0).Jobs
	for _, recorded := range known.Jobs {
		at := slices.IndexFunc(jobs, func(j prior.Job) bool { return j.ID == recorded.ID })
		switch {
		case at < 0:
			jobs = append(jobs, recorded)
		case recorded.Outranks(live.Since, live.Time):
			jobs[at].Watch = recorded.Watch
			jobs[at].Findings = recorded.Findings
			jobs[at].Readings = recorded.Readings
		}
	}
	return &prior.Knowledge{Jobs: jobs, GPUs: known.GPUs, Runs: known.Runs}
}

// gaveAwayALetter reports whether a job that began while history was read has another letter in restored, since a
// job of that history has taken its own. History must then be read again.
func (r *restoration) gaveAwayALetter(restored, live *state.State) bool {
	for _, j := range live.Jobs {
		isIt := func(other state.Job) bool { return other.ID == j.ID }
		at := slices.IndexFunc(restored.Jobs, isIt)
		if at >= 0 && restored.Jobs[at].Label != j.Label && !slices.ContainsFunc(r.foretold, isIt) {
			return true
		}
	}
	return false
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
