package history

import (
	"cmp"
	"errors"
	"os"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Output is a recording that the user named: zstd in a file, or plain lines on stdout.
type Output struct {
	file   *os.File
	packed *recording.Writer
	plain  *recording.Encoder
}

// CreateOutput never overwrites, since what is there may be the only record of a run.
func CreateOutput(path string) (*Output, error) {
	if path == standardStream {
		return &Output{plain: recording.NewEncoder(os.Stdout)}, nil
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	info, err := os.Stat(path)
	if err == nil && (info.Size() == 0 || !info.Mode().IsRegular()) { // from mktemp, or a pipe
		flags = os.O_WRONLY
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return &Output{file: file, packed: recording.NewWriter(file)}, nil
}

// Write records one look.
func (o *Output) Write(samples []sample.Sample) error {
	if len(samples) == 0 {
		return nil
	}
	if o.packed != nil {
		return o.packed.Write(samples...)
	}
	for _, s := range samples {
		if err := o.plain.Encode(s); err != nil {
			return err
		}
	}
	return nil
}

// Finish passes on the error of the work, and leaves no empty file behind if that failed.
func (o *Output) Finish(workErr error) error {
	if o.file == nil {
		return workErr
	}
	if workErr != nil {
		removeIfEmpty(o.file)
	}
	closeErr := errors.Join(o.packed.Close(), o.file.Close())
	return cmp.Or(workErr, closeErr)
}

func removeIfEmpty(file *os.File) {
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Remove(file.Name())
	}
}
