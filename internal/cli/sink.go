package cli

import (
	"errors"
	"time"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// sink is where record's looks go. One that stalls holds up neither the looks nor the exit.
type sink interface {
	Write([]sample.Sample, *state.State)
	// Problem says why looks are being lost, or nothing.
	Problem() string
	// finish passes on the error of the work, or else its own.
	finish(error) error
}

// openSink opens the file that the user named, or else history. fail is called if there is no point in going on.
func openSink(path string, fail func(error)) (sink, error) {
	if path == "" {
		folder, err := history.DefaultFolder()
		if err != nil {
			return nil, err
		}
		return historySink{folder.Record()}, nil
	}
	out, err := createOutput(path)
	if err != nil {
		return nil, err
	}
	s := &fileSink{looks: make(chan []sample.Sample, backlogLooks), workErr: make(chan error, 1), done: make(chan error, 1)}
	go func() {
		err := s.drain(out)
		fail(err)
		s.done <- out.finish(err)
	}()
	return s, nil
}

type historySink struct{ *history.Recorder }

func (s historySink) finish(err error) error {
	s.Close()
	return err
}

const (
	// backlogLooks may wait for a slow output before looks are dropped.
	backlogLooks   = 30
	outputPatience = 2 * time.Second
)

type fileSink struct {
	looks         chan []sample.Sample
	workErr, done chan error
}

func (s *fileSink) Write(look []sample.Sample, _ *state.State) {
	select {
	case s.looks <- look:
	default:
	}
}

func (s *fileSink) Problem() string {
	if len(s.looks) == backlogLooks {
		return "the output is stalled, so looks are being dropped"
	}
	return ""
}

func (s *fileSink) drain(out *output) error {
	for {
		select {
		case look := <-s.looks:
			if err := out.write(look); err != nil {
				return err
			}
		case err := <-s.workErr:
			for err == nil && len(s.looks) > 0 {
				err = out.write(<-s.looks)
			}
			return err
		}
	}
}

func (s *fileSink) finish(workErr error) error {
	s.workErr <- workErr
	if err, answered := deadline.Within(outputPatience, func() error { return <-s.done }); answered {
		return err
	}
	return errors.New("the output is stalled, so the recording lacks its end")
}
