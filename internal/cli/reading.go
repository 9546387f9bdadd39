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
	"github.com/ddptop/ddptop/internal/safetext"
	"github.com/ddptop/ddptop/internal/sample"
	"github.com/ddptop/ddptop/internal/smilog"
	"github.com/ddptop/ddptop/internal/state"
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

// track plays everything through a tracker. onLook, which may be nil, sees each look once it is taken in.
func (r *reading) track(ctx context.Context, onLook func([]sample.Sample, *ddp.Tracker) error) (*state.State, []string, error) {
	tracker := ddp.NewHistoryTracker()
	var failure error
	notes, err := r.play(ctx, func(look ...sample.Sample) bool {
		if len(look) > 0 && !look[0].Time.Before(r.since.Time) {
			if tracker.Observe(look...); onLook != nil && failure == nil {
				failure = onLook(look, tracker)
			}
		}
		return failure == nil
	})
	if err = cmp.Or(failure, ctx.Err(), err); err != nil {
		return nil, nil, err
	}
	s := tracker.State()
	if len(s.Hosts) == 0 {
		return nil, nil, r.nothingRead(notes)
	}
	if err := r.checkGPUs(s); err != nil {
		return nil, nil, err
	}
	if s = r.shown().Apply(s); r.job != "" && len(s.Jobs) == 0 {
		return nil, nil, fmt.Errorf("no job matches %q", r.job)
	}
	return s, notes, nil
}

func (r *reading) nothingRead(notes []string) error {
	folder, _ := history.DefaultFolder()
	switch {
	case len(notes) > 0:
		return errors.New("nothing could be read. " + notes[0])
	case !r.since.IsZero():
		return errors.New("nothing was recorded since " + r.since.String())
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
	player := history.Player{Open: in.open, Strict: len(r.paths) > 0 && !r.namesFolder(), Observe: observe}
	if !player.Strict {
		return player.Play(files)
	}
	var recordings, logs []history.File
	for _, file := range files {
		switch isRecording, err := in.sniff(file); {
		case err != nil:
			return nil, err
		case isRecording:
			recordings = append(recordings, file)
		default:
			logs = append(logs, file)
		}
	}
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

func (r *reading) namesFolder() bool {
	return slices.ContainsFunc(r.paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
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
			more, err = []history.File{history.Describe(path, 0)}, nil
		case err != nil:
		case info.IsDir():
			more, err = history.Folder(path).Recordings(want)
		default:
			more = []history.File{history.Describe(path, info.Size())}
		}
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

// playLog reads nvidia-smi's own output. Each file counts as a host, since nothing says that two are of one.
func (r *reading) playLog(in *inputs, file history.File, amongOthers bool, observe func(...sample.Sample) bool) ([]string, error) {
	content, err := in.open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	name := safetext.Clean(filepath.Base(file.Path))
	if file.Path == stdinName {
		name = "stdin"
	} else if amongOthers {
		name = safetext.Clean(file.Path)
	}
	notes, err := smilog.Read(content, smilog.Options{Fields: r.fields, Host: name, Location: time.Local}, func(s sample.Sample) { observe(s) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := 0; amongOthers && i < len(notes); i++ {
		notes[i] = name + ": " + notes[i]
	}
	return notes, nil
}
