package history

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// capBytes is a little under 500 MB, which leaves room for what is written between two tidyings.
	capBytes  = 480_000_000
	thinAfter = 24 * time.Hour
)

// tidy thins what is older than a day, and keeps the folder under its cap: by thinning younger files too, and
// only then by removing the oldest. Several writers may do this at once: each step is harmless if another got
// there first.
func (f Folder) tidy(now time.Time, limitBytes int64, writer string) {
	files, _ := f.files()
	total := totalBytes(files)
	for _, file := range files {
		age := now.Sub(file.start)
		isOld := age >= thinAfter+fileSpan
		switch {
		case file.suffix == rawSuffix && (isOld || total > limitBytes && !file.mayBeOpen(now)):
			err := thinFile(file, writer) // one that cannot be thinned stays as it is
			slog.Debug("thin", "file", file.Path, "error", err)
			if info, err := os.Stat(file.stem() + thinnedSuffix); err == nil {
				total += info.Size() - file.Bytes
			}
		case isOld && strings.HasSuffix(file.suffix, draftSuffix):
			if info, err := os.Stat(file.Path); err == nil && now.Sub(info.ModTime()) > fileSpan {
				_ = os.Remove(file.Path) // the draft of a writer that was killed
			}
		}
	}
	if total > limitBytes {
		f.removeOldest(now, limitBytes)
	}
}

func (f Folder) removeOldest(now time.Time, limitBytes int64) {
	files, _ := f.files()
	total := totalBytes(files)
	for _, file := range files {
		if total <= limitBytes || file.mayBeOpen(now) {
			return
		}
		if err := os.Remove(file.Path); err == nil || errors.Is(err, fs.ErrNotExist) {
			total -= file.Bytes
		}
	}
}

func (f File) mayBeOpen(now time.Time) bool { return now.Sub(f.start) <= fileSpan }

func totalBytes(files []File) int64 {
	var total int64
	for _, file := range files {
		total += file.Bytes
	}
	return total
}

func thinFile(file File, writer string) error {
	source, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer source.Close()
	draft, err := createPrivate(file.stem() + "." + writer + draftSuffix)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // gone already, if all went well
	buffered := bufio.NewWriter(draft)
	if err := errors.Join(thinRecording(source, buffered), buffered.Flush(), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), file.stem()+thinnedSuffix); err != nil {
		return err
	}
	return os.Remove(file.Path)
}

func thinRecording(packed io.Reader, to io.Writer) error {
	content, _, err := recording.Unpack(packed)
	if err != nil {
		return err
	}
	decoder := recording.NewDecoder(content)
	packer := recording.NewPacker(to)
	encoder := recording.NewEncoder(packer)
	var writeErr error
	t := thinner{keep: func(s sample.Sample) { writeErr = cmp.Or(writeErr, encoder.Encode(s)) }}
	for writeErr == nil {
		s, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			t.flush()
			break
		}
		if err != nil {
			return err
		}
		t.add(s)
	}
	return errors.Join(writeErr, packer.Close())
}
