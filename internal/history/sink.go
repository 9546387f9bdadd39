package history

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// backlogLooks may wait for a slow disk or pipe before looks are dropped.
	backlogLooks  = 30
	outputTimeout = 2 * time.Second
)

// Sink is where live looks go. It works in a goroutine of its own, so one that stalls holds up neither the
// looks nor the exit, and one that panics loses only looks.
type Sink interface {
	// Write takes a look and the State that it led to. It never blocks.
	Write([]sample.Sample, *state.State)
	// Problem says in one line what is going wrong, or nothing.
	Problem() string
	// Finish writes what is waiting. It passes on the error of the work, or else its own.
	Finish(workErr error) error
}

// look is one that waits to be written.
type look struct {
	samples []sample.Sample
	state   *state.State
}

// notice is a line that one goroutine sets and another reads.
type notice struct{ line atomic.Pointer[string] }

func (n *notice) set(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	n.line.Store(&line)
}

func (n *notice) clear() { n.line.Store(nil) }

func (n *notice) get() string {
	if line := n.line.Load(); line != nil {
		return *line
	}
	return ""
}

// OpenSink opens the file that the user named, or else the default folder. fail is called if there is no
// point in going on.
func OpenSink(path string, trim Trim, fail func(error)) (Sink, error) {
	if path == "" {
		folder, err := DefaultFolder()
		if err != nil {
			return nil, err
		}
		return folder.Record(trim), nil
	}
	out, err := CreateOutput(path)
	if err != nil {
		return nil, err
	}
	s := &fileSink{out: out, trim: trim, looks: make(chan look, backlogLooks), workErr: make(chan error, 1), done: make(chan error, 1)}
	crash.Go(func() {
		err := crash.Try(s.drain)
		fail(err)
		s.done <- crash.Try(func() error { return out.Finish(err) })
	})
	return s, nil
}

type fileSink struct {
	out           *Output
	trim          Trim
	looks         chan look
	workErr, done chan error
	problem       notice
}

func (s *fileSink) Write(samples []sample.Sample, now *state.State) {
	select {
	case s.looks <- look{samples, now}:
	default:
	}
}

func (s *fileSink) Problem() string {
	if len(s.looks) == backlogLooks {
		return "the output is stalled, so looks are being dropped"
	}
	return s.problem.get()
}

func (s *fileSink) drain() error {
	for {
		select {
		case l := <-s.looks:
			if err := s.take(l); err != nil {
				return err
			}
		case err := <-s.workErr:
			for err == nil && len(s.looks) > 0 {
				err = s.take(<-s.looks)
			}
			return err
		}
	}
}

func (s *fileSink) take(l look) error {
	began := time.Now()
	samples, err := s.trim.apply(l)
	if err != nil {
		s.problem.set("looks were dropped: %v", err) // and stays set, since the recording has a hole
		return nil
	}
	err = s.out.Write(samples)
	slog.Debug("recorder", "took", time.Since(began), "waiting", len(s.looks), "error", err)
	return err
}

func (s *fileSink) Finish(workErr error) error {
	s.workErr <- workErr
	select {
	case err := <-s.done:
		return err
	case <-time.After(outputTimeout):
		return errors.New("the output is stalled, so the recording lacks its end")
	}
}
