// Package monitor is the loop of every command that watches. It runs a source of Samples through a tracker,
// apart from whoever shows the result.
//
//	source's goroutine:  Sample -> tracker -> Listeners (alerts, the recorder) -> Filter -> the latest State
//	caller's goroutine:  the latest State, or its age -> Update
//
// Only the latest State is kept, so a slow caller builds no backlog, and a hung driver blocks no caller.
package monitor

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
)

// StaleAfter is how late a look may be before the latest State is stale.
const StaleAfter = 1500 * time.Millisecond

// While no State comes, an Update without one comes after this long at most.
const (
	firstTick = 500 * time.Millisecond // from the start
	quietTick = 3 * time.Second        // while the next look is not yet overdue
	staleTick = time.Second            // once it is
)

// CallTimeout is how long one call may take before the driver counts as dead. A look may take any time.
const CallTimeout = 14 * time.Second

// ErrNoAnswer says that one call to the driver has had no answer for too long.
var ErrNoAnswer = errors.New("the NVIDIA driver does not answer")

var errHeldUp = errors.New("no new figures come")

// Cause is why a look is overdue.
type Cause int

// The causes.
const (
	OnTime Cause = iota
	// Slow is a driver that keeps answering.
	Slow
	// Starting is a call of the first look that takes long, as on a cold driver, but not yet too long.
	Starting
	// Silent is a call that has had no answer for much longer than the driver's others.
	Silent
	// HeldUp is anything but the driver.
	HeldUp
)

// Err returns what has gone wrong, or nil if the look only takes its time.
func (c Cause) Err() error {
	switch c {
	case Silent:
		return ErrNoAnswer
	case HeldUp:
		return errHeldUp
	default:
		return nil
	}
}

// Options say how to watch. Only Interval is needed.
type Options struct {
	// Interval is the source's time between looks.
	Interval time.Duration
	// FirstTimeout ends the loop if the first look stands still, as in one call, for longer. Zero waits for good.
	FirstTimeout time.Duration
	// OneLook drops every look after the first. A caller that only stops ranging can be too late to keep the second
	// from the Listeners, since it follows a slow first look at once.
	OneLook bool
	Filter  state.Filter
	// CheckFirst ends the loop if it refuses the first State.
	CheckFirst func(*state.State) error
	Listeners  []Listener
	// Recall says what the recorders of a source's one host know. It is called before a look, and may block.
	Recall func(sample.Host) *prior.Knowledge
	// Restore is called in the background with the first look, and plays the history that led up to it.
	Restore func(first []sample.Sample, observe source.Observe)
	// RestoreEnd is called in the background for each recent death that Recall knows of, and plays the run's last stretch.
	RestoreEnd func(host sample.Host, run *state.Run, observe source.Observe)
}

// Listener gets every look and the State that it led to, before Filter narrows that. It must not block.
// One that panics is turned off, and the States say so in their Problems.
type Listener struct {
	// Name starts a sentence, as in "Recording".
	Name   string
	OnLook func([]sample.Sample, *state.State)
}

// Update is a new State, or the lack of one.
type Update struct {
	State *state.State // nil if there is no new one
	// Stale is the time since the last State, or since the start, once the next is overdue. Until then it is 0.
	Stale time.Duration
	Cause Cause // of Stale
}

// Watch runs the source for as long as the caller ranges over it. An error is the last thing that it gives: the
// source's, the context's, CheckFirst's or ErrNoAnswer. Nothing waits for the source to return, since it may never.
func Watch(ctx context.Context, from source.Source, options Options) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		w := &watch{Options: options, pulse: from.Pulse, latest: make(chan *state.State, 1), failed: make(chan error, 1), heard: time.Now()}
		crash.Go(func() { w.run(ctx, from) })
		timeout := firstTick
		for {
			update, err := w.next(ctx, timeout)
			if !yield(update, err) || err != nil {
				return
			}
			timeout = w.untilTick()
		}
	}
}

type watch struct {
	Options
	latest chan *state.State
	failed chan error
	pulse  *source.Pulse

	// The caller's goroutine's own:
	heard    time.Time
	answered bool
}

// run is the source's goroutine.
func (w *watch) run(ctx context.Context, from source.Source) {
	p := newPipeline(w.Options)
	if from.History != nil {
		from.History(p.tracker.Observe)
	}
	hasLooked := false
	err := from.Live(ctx, func(look ...sample.Sample) {
		if ctx.Err() != nil { // such a look may show only that ddptop is hanging up
			return
		}
		if w.OneLook && hasLooked {
			return
		}
		hasLooked = true
		s := w.Filter.Apply(p.observe(look))
		select {
		case <-w.latest:
		default:
		}
		w.latest <- s
	})
	if err != nil {
		w.failed <- err
	}
}

func (w *watch) next(ctx context.Context, timeout time.Duration) (Update, error) {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case s := <-w.latest:
		return w.accept(s)
	case err := <-w.failed:
		return Update{}, err
	case <-ctx.Done():
		return Update{}, ctx.Err()
	case <-timer.C:
		return w.tick()
	}
}

func (w *watch) accept(s *state.State) (Update, error) {
	if !w.answered && w.CheckFirst != nil {
		if err := w.CheckFirst(s); err != nil {
			return Update{}, err
		}
	}
	w.answered = true
	w.heard = time.Now()
	return Update{State: s}, nil
}

func (w *watch) tick() (Update, error) {
	activity := w.activity()
	if w.mayTimeOut() && time.Since(activity.At) >= w.FirstTimeout {
		return Update{}, stillCause(activity).Err()
	}
	age := time.Since(w.heard)
	if age < w.Interval+StaleAfter {
		return Update{}, nil
	}
	slog.Debug("overdue", "age", age, "silence", time.Since(activity.At), "in call", activity.InCall)
	return Update{Stale: age, Cause: w.cause(activity)}, nil
}

// activity takes a source that has no Pulse to be in one call from each look to the next.
func (w *watch) activity() source.Activity {
	activity := source.Activity{InCall: true}
	if w.pulse != nil {
		activity = w.pulse.Activity()
	}
	if activity.At.Before(w.heard) {
		activity.At = w.heard
	}
	return activity
}

func (w *watch) cause(activity source.Activity) Cause {
	silence := time.Since(activity.At)
	usual := min(StaleAfter+2*activity.Slowest, CallTimeout)
	// A call that has only just begun is no sign of a slow driver: it may be the one that hangs.
	isSlow := activity.Spent >= StaleAfter/2 || activity.InCall && activity.Slowest >= StaleAfter/2
	switch {
	case silence < usual && isSlow:
		return Slow
	case !w.answered && activity.InCall && silence < CallTimeout:
		return Starting
	}
	return stillCause(activity)
}

func stillCause(activity source.Activity) Cause {
	if activity.InCall {
		return Silent
	}
	return HeldUp
}

func (w *watch) mayTimeOut() bool { return !w.answered && w.FirstTimeout > 0 }

// untilTick lets a tick fall just when the next look becomes overdue, or the first times out.
func (w *watch) untilTick() time.Duration {
	wait := min(w.Interval+StaleAfter-time.Since(w.heard), quietTick)
	if wait <= 0 {
		wait = staleTick
	}
	if w.mayTimeOut() {
		wait = min(wait, w.FirstTimeout-time.Since(w.activity().At))
	}
	return wait
}
