package cli

import (
	"errors"
	"os"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// output is a recording that the user named: zstd in a file, or plain lines on stdout.
type output struct {
	file   *os.File
	packed *recording.Writer
	plain  *recording.Encoder
}

// createOutput never overwrites, since what is there may be the only record of a run.
func createOutput(path string) (*output, error) {
	if path == stdinName {
		return &output{plain: recording.NewEncoder(os.Stdout)}, nil
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if info, err := os.Stat(path); err == nil && (info.Size() == 0 || !info.Mode().IsRegular()) { // from mktemp, or a pipe
		flags = os.O_WRONLY
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return &output{file: file, packed: recording.NewWriter(file)}, nil
}

func (o *output) write(look []sample.Sample) error {
	if len(look) == 0 {
		return nil
	}
	if o.packed != nil {
		return o.packed.Write(look...)
	}
	for _, s := range look {
		if err := o.plain.Encode(s); err != nil {
			return err
		}
	}
	return nil
}

// finish passes on the error of the work, and leaves no empty file behind if that failed.
func (o *output) finish(workErr error) error {
	if o.file == nil {
		return workErr
	}
	if info, err := o.file.Stat(); workErr != nil && err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		_ = os.Remove(o.file.Name())
	}
	if closeErr := errors.Join(o.packed.Close(), o.file.Close()); workErr == nil {
		return closeErr
	}
	return workErr
}
