package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/smilog"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const stdinName = "-"

// reading holds what report and replay read: files, stdin or the history folder.
type reading struct {
	narrowing
	paths  []string
	since  moment
	fields []string
}

func (r *reading) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.Var(&r.since, "since", "only from this `time` on: 12h or 2d ago, 03:00, or 2026-03-02 22:00")
	r.addNarrowing(flags)
	flags.StringSliceVar(&r.fields, "fields", nil, "the `names` of a CSV log's columns, as given to --query-gpu, if it has no header")
}

// track returns all that happened, and notes on how it was read.
func (r *reading) track(ctx context.Context) (*state.State, []string, error) {
	tracker := ddp.NewHistoryTracker()
	var first time.Time
	notes, err := r.each(ctx, func(look []sample.Sample) error {
		if tracker.Observe(look...); first.IsZero() || look[0].Time.Before(first) {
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
	return s, notes, r.checkMatched(s, len(s.Jobs) > 0)
}

// follow gives each look with the State that it led to. That State forgets what ended long ago, so that a
// look costs no more late in a long history than early.
func (r *reading) follow(ctx context.Context, onLook func([]sample.Sample, *state.State) error) ([]string, error) {
	tracker, filter, matched := ddp.NewTracker(), r.shown(), false
	notes, err := r.each(ctx, func(look []sample.Sample) error {
		tracker.Observe(look...)
		s := tracker.State()
		matched = matched || len(filter.Apply(s).Jobs) > 0
		return onLook(look, s)
	})
	if err != nil {
		return nil, err
	}
	return notes, r.checkMatched(tracker.State(), matched)
}

func (r *reading) checkMatched(s *state.State, anyJob bool) error {
	if err := r.checkGPUs(s); err != nil || anyJob || r.job == "" {
		return err
	}
	return fmt.Errorf("no job matches %q", r.job)
}

// each gives every look from --since on. That there is none is an error.
func (r *reading) each(ctx context.Context, onLook func([]sample.Sample) error) ([]string, error) {
	var failure error
	looks := 0
	notes, err := r.play(ctx, func(look ...sample.Sample) bool {
		if failure == nil && len(look) > 0 && !look[0].Time.Before(r.since.Time) {
			looks++
			failure = onLook(look)
		}
		return failure == nil && ctx.Err() == nil
	})
	if err = cmp.Or(failure, ctx.Err(), err); err == nil && looks == 0 {
		err = r.nothingRead(notes)
	}
	return notes, err
}

func (r *reading) nothingRead(notes []string) error {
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

func (r *reading) play(ctx context.Context, observe func(...sample.Sample) bool) ([]string, error) {
	files, err := r.files()
	if err != nil {
		return nil, err
	}
	in := &inputs{ctx: ctx, progress: newProgress(files)}
	defer in.progress.finish()
	var recordings, logs []history.File
	for _, file := range files {
		switch isRecording, err := in.holdsRecording(file); {
		case err != nil:
			return nil, err
		case isRecording:
			recordings = append(recordings, file)
		default:
			logs = append(logs, file)
		}
	}
	player := history.Player{Open: in.open, Observe: observe}
	notes, err := player.Play(recordings)
	for _, file := range logs {
		if err != nil {
			break
		}
		var more []string
		more, err = r.playLog(in, file, len(files) > 1, observe)
		notes = append(notes, more...)
	}
	return notes, err
}

// canReread is false if an input is a pipe.
func (r *reading) canReread() bool {
	return !slices.ContainsFunc(r.paths, func(path string) bool {
		info, err := os.Stat(path)
		return path == stdinName || err == nil && !info.IsDir() && !info.Mode().IsRegular()
	})
}

func (r *reading) files() ([]history.File, error) {
	want := history.Selection{Since: r.since.Time, Job: r.job}
	if len(r.paths) == 0 {
		folder, err := history.DefaultFolder()
		if err != nil {
			return nil, err
		}
		return folder.Recordings(want)
	}
	var files []history.File
	for _, path := range r.paths {
		info, err := os.Stat(path)
		var more []history.File
		switch {
		case path == stdinName:
			more, err = named(path, 0), nil
		case err != nil:
		case info.IsDir():
			more, err = history.Folder(path).Recordings(want)
		default:
			more = named(path, info.Size())
		}
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return history.Distinct(files), nil
}

func named(path string, bytes int64) []history.File {
	file := history.Describe(path, bytes)
	file.Named = true
	return []history.File{file}
}

// playLog reads nvidia-smi's own output. Each file counts as a host, since nothing says that two are of one.
func (r *reading) playLog(in *inputs, file history.File, amongOthers bool, observe func(...sample.Sample) bool) ([]string, error) {
	content, err := in.open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	name := sanitize.Clean(filepath.Base(file.Path))
	if file.Path == stdinName {
		name = "stdin"
	} else if amongOthers {
		name = sanitize.Clean(file.Path)
	}
	options := smilog.Options{Fields: r.fields, Host: name, Location: time.Local}
	notes, err := smilog.Read(content, options, func(s sample.Sample) { observe(s) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := 0; amongOthers && i < len(notes); i++ {
		notes[i] = name + ": " + notes[i]
	}
	return notes, nil
}
