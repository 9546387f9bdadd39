package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history/recording"
)

// inputs opens files and unpacks them. A pipe can be read only once, so one that was sniffed is kept open.
type inputs struct {
	ctx   context.Context
	count func(bytes int) // of what is read from files, as they are on disk
	pipes map[string]io.ReadCloser
}

func newInputs(ctx context.Context, count func(bytes int)) *inputs {
	return &inputs{ctx: ctx, count: count, pipes: map[string]io.ReadCloser{}}
}

type unpacked struct {
	io.Reader
	io.Closer
	isRecording bool
}

func (in *inputs) open(f File) (io.ReadCloser, error) {
	if pipe := in.pipes[f.Path]; pipe != nil {
		return pipe, nil
	}
	return unpack(in.ctx, f, in.count)
}

// openPlain opens a file that needs neither counting nor giving up on.
func openPlain(f File) (io.ReadCloser, error) { return unpack(context.Background(), f, func(int) {}) }

func unpack(ctx context.Context, f File, count func(int)) (unpacked, error) {
	file, err := openInput(f.Path)
	if err != nil {
		return unpacked{}, err
	}
	content, isRecording, err := recording.Unpack(&watchedReader{ctx: ctx, r: file, count: count, isPipe: f.mayBePipe()})
	if err != nil {
		_ = file.Close()
		return unpacked{}, err
	}
	return unpacked{content, file, isRecording}, nil
}

// inFile names the file, unless the error does so itself.
func inFile(path string, err error) error {
	var inPath *fs.PathError
	if errors.As(err, &inPath) && inPath.Path == path {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

func openInput(path string) (*os.File, error) {
	if path == standardStream {
		return os.Stdin, nil
	}
	return os.Open(path)
}

func (f File) mayBePipe() bool { return f.Bytes == 0 }

// holdsRecording looks into a file, unless it is one of a folder's own.
func (in *inputs) holdsRecording(f File) (bool, error) {
	if !f.Named && f.suffix != "" {
		return true, nil
	}
	content, err := unpack(in.ctx, f, func(int) {})
	if err != nil {
		return false, inFile(f.Path, err)
	}
	if f.mayBePipe() {
		in.pipes[f.Path] = content
		return content.isRecording, nil
	}
	return content.isRecording, content.Close()
}

// watchedReader counts what is read, and gives up when the context ends, even in a pipe that stays silent.
type watchedReader struct {
	ctx    context.Context
	r      io.Reader
	count  func(int)
	isPipe bool
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if w.isPipe {
		return w.readApart(p)
	}
	n, err := w.r.Read(p)
	w.count(n)
	return n, err
}

// readApart reads into a buffer of its own, since a read that is given up on may still fill it.
func (w *watchedReader) readApart(p []byte) (int, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	data := make([]byte, len(p))
	crash.Go(func() {
		n, err := w.r.Read(data)
		done <- result{data[:n], err}
	})
	select {
	case got := <-done:
		return copy(p, got.data), got.err
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}
