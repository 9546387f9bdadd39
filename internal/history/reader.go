package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// standardStream is the path of stdin, or of stdout.
const standardStream = "-"

// Reader plays what the user names: recordings, other tools' logs, folders of either, and stdin.
type Reader struct {
	// Paths are the files and folders. With none, it reads the default folder.
	Paths []string
	// Want spares the reading of a folder's other files.
	Want Selection
	// ReadLog reads a file that is no recording, as the Samples of one host. It returns notes on how it did.
	ReadLog func(content io.Reader, host string, observe func(sample.Sample)) ([]string, error)
	// OnProgress is told how far the files have been read. Pipes do not count, and a file may still be growing.
	OnProgress func(doneBytes, totalBytes int64)
}

// Play gives the recordings, merged by time, and then each log. observe returns false to stop.
// It returns notes on what was assumed or skipped.
func (r *Reader) Play(ctx context.Context, observe func(...sample.Sample) bool) ([]string, error) {
	files, err := r.files()
	if err != nil {
		return nil, err
	}
	in := newInputs(ctx, r.counter(files))
	var recordings, logs []File
	var passed []error
	for _, file := range files {
		isRecording, err := in.holdsRecording(file)
		switch {
		case err != nil && !mayPassOver(ctx, file, len(files), err):
			return nil, err
		case err != nil:
			passed = append(passed, err)
		case isRecording:
			recordings = append(recordings, file)
		default:
			logs = append(logs, file)
		}
	}
	began := time.Now()
	player := Player{Open: in.open, Observe: observe}
	notes, err := player.Play(recordings)
	slog.Debug("recordings", "took", time.Since(began), "files", len(recordings), "error", err)
	if err != nil {
		return nil, err
	}
	for _, file := range logs {
		more, err := r.playLog(in, file, len(files) > 1, observe)
		if err != nil && !mayPassOver(ctx, file, len(files), err) {
			return nil, err
		}
		if err != nil {
			passed = append(passed, err)
		}
		notes = append(notes, more...)
	}
	return append(notes, passedOverNotes(passed)...), nil
}

// ErrEmpty is what ReadLog returns for a file that holds nothing.
var ErrEmpty = errors.New("the input is empty")

// mayPassOver reports whether the rest can be read without the file: it is empty, or was only found in a folder.
func mayPassOver(ctx context.Context, file File, files int, err error) bool {
	return ctx.Err() == nil && (!file.Named || files > 1 && errors.Is(err, ErrEmpty))
}

func passedOverNotes(reasons []error) (notes []string) {
	const maxListed = 5
	for _, reason := range reasons[:min(len(reasons), maxListed)] {
		notes = append(notes, "Passed over "+sanitize.Line(reason.Error())+".")
	}
	if len(reasons) > maxListed {
		notes = append(notes, "Passed over "+humanize.Count(len(reasons)-maxListed, "more file")+".")
	}
	return notes
}

// CanReread is false if an input is a pipe.
func (r *Reader) CanReread() bool { return !slices.ContainsFunc(r.Paths, isPipe) }

func isPipe(path string) bool {
	if path == standardStream {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func (r *Reader) counter(files []File) func(bytes int) {
	var doneBytes int64
	total := totalBytes(files)
	return func(bytes int) {
		doneBytes += int64(bytes)
		r.OnProgress(doneBytes, total)
	}
}

func (r *Reader) files() ([]File, error) {
	if len(r.Paths) == 0 {
		folder, err := DefaultFolder()
		if err != nil {
			return nil, err
		}
		return folder.Recordings(r.Want)
	}
	var files []File
	for _, path := range r.Paths {
		more, err := r.filesAt(path)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return Distinct(files), nil
}

func (r *Reader) filesAt(path string) ([]File, error) {
	var bytes int64
	if path != standardStream {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return r.filesIn(path)
		}
		bytes = info.Size()
	}
	file := Describe(path, bytes)
	file.Named = true
	return []File{file}, nil
}

// filesIn lists a folder's own recordings, and then its other files by name. Hidden ones and folders are left out.
func (r *Reader) filesIn(folder string) ([]File, error) {
	files, err := Folder(folder).Recordings(r.Want)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if ownName.MatchString(entry.Name()) || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, Describe(path, info.Size()))
		}
	}
	return files, err
}

// playLog counts each file as a host, since nothing says that two are of one.
func (r *Reader) playLog(in *inputs, file File, amongOthers bool, observe func(...sample.Sample) bool) ([]string, error) {
	content, err := in.open(file)
	if err != nil {
		return nil, inFile(file.Path, err)
	}
	defer func() { _ = content.Close() }()
	name := sanitize.Clean(filepath.Base(file.Path))
	if file.Path == standardStream {
		name = "stdin"
	} else if amongOthers {
		name = sanitize.Clean(file.Path)
	}
	began := time.Now()
	samples := 0
	notes, err := r.ReadLog(content, name, func(s sample.Sample) {
		samples++
		observe(s)
	})
	slog.Debug("log", "took", time.Since(began), "file", name, "error", err)
	if err != nil && samples > 0 && !file.Named {
		return nil, fmt.Errorf("the rest of %s: %w", name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if amongOthers {
		for i, note := range notes {
			notes[i] = name + ": " + note
		}
	}
	return notes, nil
}
