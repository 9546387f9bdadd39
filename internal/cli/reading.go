package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/smilog"
	"github.com/ddptop/ddptop/internal/source/trainlog"
)

// inputFlags holds what report and replay read: files, stdin or the history folder.
type inputFlags struct {
	filterFlags
	paths  []string
	since  moment
	fields []string
}

func (r *inputFlags) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.Var(&r.since, "since", "only from this `time` on: 12h or 2d ago, 03:00, or 2026-03-02 22:00")
	r.addFilters(flags)
	flags.StringSliceVar(&r.fields, "fields", nil, "the `names` of a CSV log's columns, as given to --query-gpu, if it has no header")
}

// track returns all that happened, and notes on how it was read.
func (r *inputFlags) track(ctx context.Context) (*state.State, []string, error) {
	tracker := ddp.NewHistoryTracker()
	recallRuns := r.recallRuns(tracker)
	var first time.Time
	notes, err := r.each(ctx, func(look []sample.Sample) error {
		recallRuns(look)
		tracker.Observe(look...)
		if first.IsZero() || look[0].Time.Before(first) {
			first = look[0].Time
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	// Logs come in any order, so the span is not that from the first look to the last.
	whole := *tracker.State()
	if !whole.Since.Equal(whole.Time) { // one look is one moment, however many hosts are in it
		whole.Since = first
	}
	for _, h := range whole.Hosts {
		if h.SampledAt.After(whole.Time) {
			whole.Time = h.SampledAt
		}
	}
	s := r.shown().Apply(&whole)
	return s, notes, r.checkMatched(s, r.unmatched(r.shown().Jobs, &whole))
}

// follow gives each look with the State that it led to. That State forgets what ended long ago, so that a
// look costs no more late in a long history than early.
func (r *inputFlags) follow(ctx context.Context, onLook func([]sample.Sample, *state.State) error) ([]string, error) {
	tracker := ddp.NewTracker()
	unmatched := r.shown().Jobs
	notes, err := r.each(ctx, func(look []sample.Sample) error {
		tracker.Observe(look...)
		s := tracker.State()
		unmatched = r.unmatched(unmatched, s)
		return onLook(look, s)
	})
	if err != nil {
		return nil, err
	}
	return notes, r.checkMatched(tracker.State(), unmatched)
}

// narrowedTo is the filter for one of the names given to --job.
func (r *inputFlags) narrowedTo(name string) state.Filter {
	filter := r.shown()
	filter.Jobs = []string{name}
	return filter
}

func (r *inputFlags) unmatched(names []string, s *state.State) []string {
	return list.Filter(names, func(name string) bool { return len(r.narrowedTo(name).Apply(s).Jobs) == 0 })
}

func (r *inputFlags) checkMatched(s *state.State, unmatched []string) error {
	if err := r.checkGPUs(s); err != nil {
		return err
	}
	if len(unmatched) > 0 {
		return fmt.Errorf("no job matches %q", unmatched[0])
	}
	return nil
}

// each gives every look from --since on. That there is none is an error.
func (r *inputFlags) each(ctx context.Context, onLook func([]sample.Sample) error) ([]string, error) {
	var failure error
	looks := 0
	bar := newProgressBar()
	defer bar.erase()
	reader := r.reader()
	reader.OnProgress = bar.update
	notes, err := reader.Play(ctx, func(look ...sample.Sample) bool {
		if failure == nil && len(look) > 0 && !look[0].Time.Before(r.since.Time) {
			looks++
			failure = onLook(look)
		}
		return failure == nil && ctx.Err() == nil
	})
	err = cmp.Or(failure, ctx.Err(), err)
	if err == nil && looks == 0 {
		err = r.nothingRead(notes)
	}
	return notes, err
}

func (r *inputFlags) nothingRead(notes []string) error {
	folder, _ := history.DefaultFolder()
	switch {
	case !r.since.IsZero():
		return errors.New("nothing was recorded since " + r.since.String())
	case len(notes) > 0:
		return errors.New("nothing could be read. " + notes[0])
	case len(r.paths) > 0:
		return errors.New("the input holds no samples")
	}
	return fmt.Errorf("there is no history in %s yet: the live view and `ddptop record` write it. Or name a file", folder)
}

func (r *inputFlags) reader() *history.Reader {
	return &history.Reader{
		Paths: r.paths,
		Want:  history.Selection{Since: r.since.Time, Jobs: r.shown().Jobs},
		ReadLog: func(content io.Reader, host string, observe func(sample.Sample)) ([]string, error) {
			readTables := func(content io.Reader, observe func(sample.Sample)) ([]string, error) {
				return smilog.Read(content, smilog.Options{Fields: r.fields, Host: host, Location: time.Local}, observe)
			}
			notes, err := trainlog.Read(content, trainlog.Options{Host: host, Location: time.Local, ReadTables: readTables}, observe)
			if errors.Is(err, smilog.ErrEmpty) {
				err = history.ErrEmpty
			}
			return notes, err
		},
	}
}
