package history

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// standardStream is the path of stdin, or of stdout.
const standardStream = "-"

// Reader plays what the user names: recordings, folders of them, other tools' logs, and stdin.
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
	for _, file := range files {
		isRecording, err := in.holdsRecording(file)
		if err != nil {
			return nil, err
		}
		if isRecording {
			recordings = append(recordings, file)
		} else {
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
		if err != nil {
			return nil, err
		}
		notes = append(notes, more...)
	}
	return notes, nil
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
	var doneBytes, totalBytes int64
	for _, file := range files {
		totalBytes += file.Bytes
	}
	return func(bytes int) {
		doneBytes += int64(bytes)
		r.OnProgress(doneBytes, totalBytes)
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
			return Folder(path).Recordings(r.Want)
		}
		bytes = info.Size()
	}
	file := Describe(path, bytes)
	file.Named = true
	return []File{file}, nil
}

// playLog counts each file as a host, since nothing says that two are of one.
func (r *Reader) playLog(in *inputs, file File, amongOthers bool, observe func(...sample.Sample) bool) ([]string, error) {
	content, err := in.open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	name := sanitize.Clean(filepath.Base(file.Path))
	if file.Path == standardStream {
		name = "stdin"
	} else if amongOthers {
		name = sanitize.Clean(file.Path)
	}
	began := time.Now()
	notes, err := r.ReadLog(content, name, func(s sample.Sample) { observe(s) })
	slog.Debug("log", "took", time.Since(began), "file", name, "error", err)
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
