// Package monitor runs a source of Samples through a tracker, apart from whoever shows the result.
//
//	source goroutine:  Sample -> tracker -> OnLook (alerts, the recorder) -> Filter -> Updates
//
// Updates holds only the latest State, so a slow reader builds no backlog, and a hung driver blocks no reader.
package monitor

import (
	"context"
	"errors"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// ErrNoAnswer says that the source has given nothing for too long.
var ErrNoAnswer = errors.New("the NVIDIA driver does not answer")

// Observe takes one look: a Sample for each host that has news.
type Observe = func(...sample.Sample)

// Source is where Samples come from.
type Source struct {
	// History plays what came before the first look. It may be nil.
	History func(Observe)
	// Live looks until the context ends. It may hang for good.
	Live func(context.Context, Observe) error
}

// Options are all optional.
type Options struct {
	Filter state.Filter
	// OnLook gets each look and the State that it led to, before Filter narrows that.
	OnLook func([]sample.Sample, *state.State)
	// Restore is called in the background with the first look, and plays the history that led up to it.
	Restore func(first []sample.Sample, observe Observe)
}

// Monitor is a running source.
type Monitor struct {
	// Updates gives the latest State.
	Updates <-chan *state.State
	// Failed gives the source's error, if it ends with one.
	Failed <-chan error
}

// Start runs the source until the context ends. Nothing waits for it to return, since it may never.
func Start(ctx context.Context, source Source, options Options) *Monitor {
	updates, failed := make(chan *state.State, 1), make(chan error, 1)
	go func() {
		tracking := &tracking{tracker: ddp.NewTracker(), restore: options.Restore}
		if source.History != nil {
			source.History(tracking.tracker.Observe)
		}
		err := source.Live(ctx, func(samples ...sample.Sample) {
			s := tracking.observe(samples)
			if options.OnLook != nil {
				options.OnLook(samples, s)
			}
			select {
			case <-updates:
			default:
			}
			updates <- options.Filter.Apply(s)
		})
		if err != nil {
			failed <- err
		}
	}()
	return &Monitor{updates, failed}
}

// Next waits for a State.
func (m *Monitor) Next(ctx context.Context, patience time.Duration) (*state.State, error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case s := <-m.Updates:
		return s, nil
	case err := <-m.Failed:
		return nil, err
	case <-timer.C:
		return nil, ErrNoAnswer
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Every calls look now and then once an interval, until the context ends. A slow look is never overlapped.
func Every(ctx context.Context, interval time.Duration, look func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		look()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
