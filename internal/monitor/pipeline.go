package monitor

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// pipeline is what every look goes through, in the source's goroutine.
type pipeline struct {
	tracker   *ddp.Tracker
	recalling recollection
	restoring *restoration // nil once that is over
	deaths    *deaths      // nil where they are not shown
	listeners []Listener   // those that are still on
	problems  []string
}

func newPipeline(options Options) *pipeline {
	p := &pipeline{tracker: ddp.NewTracker(), recalling: recollection{read: options.Recall}, listeners: options.Listeners}
	if options.Restore != nil {
		p.restoring = &restoration{play: options.Restore}
	}
	if options.RestoreEnd != nil {
		p.deaths = &deaths{play: options.RestoreEnd}
	}
	return p
}

func (p *pipeline) observe(look []sample.Sample) *state.State {
	known := &prior.Knowledge{}
	if len(look) == 1 && look[0].Err == "" {
		known = p.recalling.latest(&look[0])
		p.tracker.Recall(known)
	}
	began := time.Now()
	p.tracker.Observe(look...)
	s := p.tracker.State()
	if p.restoring != nil {
		s = p.restore(look, s, known)
	}
	slog.Debug("tracker", "took", time.Since(began), "jobs", len(s.Jobs), "findings", len(s.Findings))
	p.tellListeners(look, s)
	if p.deaths != nil {
		s = p.deaths.addTo(s, known)
	}
	if len(p.problems) == 0 {
		return s
	}
	withProblems := *s
	withProblems.Problems = slices.Concat(s.Problems, p.problems)
	return &withProblems
}

// restore returns the live State, until the tracker that knows the history is ready to take over.
func (p *pipeline) restore(look []sample.Sample, live *state.State, known *prior.Knowledge) *state.State {
	restored, over, err := p.restoring.advance(look, live, known)
	if err != nil {
		p.problems = append(p.problems, fmt.Sprintf("Earlier history was not restored: %v.", err))
	}
	if over {
		p.restoring = nil
	}
	if restored == nil {
		return live
	}
	p.tracker = restored
	return restored.State()
}

func (p *pipeline) tellListeners(look []sample.Sample, s *state.State) {
	var stillOn []Listener
	for _, listener := range p.listeners {
		if err := crash.Contain(func() { listener.OnLook(look, s) }); err != nil {
			p.problems = append(p.problems, fmt.Sprintf("%s stopped: %v.", listener.Name, err))
			continue
		}
		stillOn = append(stillOn, listener)
	}
	p.listeners = stillOn
}
