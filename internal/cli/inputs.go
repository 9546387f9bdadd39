package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/history/recording"
)

// inputs opens files and unpacks them. A pipe can be read only once, so one that was sniffed is kept open.
type inputs struct {
	ctx      context.Context
	progress *progress
	pipes    map[string]io.ReadCloser
}

type unpacked struct {
	io.Reader
	io.Closer
	isRecording bool
}

func (in *inputs) open(f history.File) (io.ReadCloser, error) {
	if pipe := in.pipes[f.Path]; pipe != nil {
		return pipe, nil
	}
	return in.unpack(f, in.progress.add)
}

func (in *inputs) unpack(f history.File, count func(int)) (unpacked, error) {
	file := os.Stdin
	if f.Path != stdinName {
		var err error
		if file, err = os.Open(f.Path); err != nil {
			return unpacked{}, err
		}
	}
	content, isRecording, err := recording.Unpack(&watchedReader{in.ctx, file, count, f.Bytes == 0})
	if err != nil {
		_ = file.Close()
		return unpacked{}, fmt.Errorf("%s: %w", f.Path, err)
	}
	return unpacked{content, file, isRecording}, nil
}

// holdsRecording looks into a file that the user named. A folder's files are all recordings.
func (in *inputs) holdsRecording(f history.File) (bool, error) {
	if !f.Named {
		return true, nil
	}
	content, err := in.unpack(f, func(int) {})
	switch {
	case err != nil:
		return false, err
	case f.Bytes > 0:
		return content.isRecording, content.Close()
	case in.pipes == nil:
		in.pipes = map[string]io.ReadCloser{}
	}
	in.pipes[f.Path] = content
	return content.isRecording, nil
}

// watchedReader counts what is read, and gives up when the context ends, even in a pipe that stays silent.
type watchedReader struct {
	ctx    context.Context
	r      io.Reader
	count  func(int)
	isPipe bool
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if !w.isPipe {
		n, err = w.r.Read(p)
		w.count(n)
		return n, err
	}
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		data := make([]byte, len(p))
		n, err := w.r.Read(data)
		done <- result{data[:n], err}
	}()
	select {
	case got := <-done:
		return copy(p, got.data), got.err
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}
