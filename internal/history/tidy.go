package history

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// capBytes is a little under 500 MB, which leaves room for what is written between two tidyings.
	capBytes  = 480_000_000
	thinAfter = 24 * time.Hour
)

// tidy keeps the folder under its cap, the oldest going first, and then thins what is older than a day.
// Several writers may do this at once: each step is harmless if another got there first.
func (f Folder) tidy(now time.Time, limitBytes int64, writer string) {
	files, _ := f.files()
	var total int64
	for _, file := range files {
		total += file.Bytes
	}
	for _, file := range files {
		age := now.Sub(file.start)
		switch {
		case total > limitBytes && age > fileSpan: // a younger one may still be open
			if err := os.Remove(file.Path); err == nil {
				total -= file.Bytes
			}
		case age < thinAfter+fileSpan:
		case file.suffix == rawSuffix:
			err := thinFile(file, writer) // one that cannot be thinned stays as it is
			slog.Debug("thin", "file", file.Path, "error", err)
		case file.suffix != thinnedSuffix && file.suffix != indexSuffix:
			if info, err := os.Stat(file.Path); err == nil && now.Sub(info.ModTime()) > fileSpan {
				_ = os.Remove(file.Path) // the draft of a writer that was killed
			}
		}
	}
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
	writer := recording.NewWriter(to)
	var kept []sample.Sample
	t := thinner{keep: func(s sample.Sample) { kept = append(kept, s) }}
	for {
		s, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			t.flush()
			return errors.Join(writer.Write(kept...), writer.Close())
		}
		if err != nil {
			return err
		}
		t.add(s)
	}
}
