package history

import (
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Restore plays what was recorded of this host while its running jobs ran, up to the first live look.
// History is a bonus to the view, so what cannot be read is passed over.
func (f Folder) Restore(first []sample.Sample, observe func(...sample.Sample)) {
	live := first[0]
	since := live.Time
	for _, p := range live.Processes {
		if p.Started.Before(since) && isOfAJob(p, live.GPUs) {
			since = p.Started
		}
	}
	if since.Equal(live.Time) {
		return
	}
	files, _ := f.Recordings(Selection{Since: since, Host: live.Host.Name})
	player := Player{Open: openPlain, BootID: live.Host.BootID, Observe: func(look ...sample.Sample) bool {
		for _, s := range look {
			if s.Time.UnixMilli() >= live.Time.UnixMilli() {
				return false
			}
			if s.Host.Name == live.Host.Name && s.Host.BootID == live.Host.BootID && !s.Time.Before(since) {
				observe(s)
			}
		}
		return true
	}}
	notes, err := player.Play(files)
	slog.Debug("history", "files", len(files), "notes", strings.Join(notes, " "), "error", err)
}

func isOfAJob(p sample.Process, gpus []sample.GPU) bool {
	holds := slices.ContainsFunc(gpus, func(g sample.GPU) bool {
		return slices.ContainsFunc(g.Rows, func(r sample.Row) bool { return r.Owner == p.PID && r.Kinds.Computes() })
	})
	starter := launcher.Starter(p.Program)
	return holds || p.OpensGPU || starter != nil && !starter.Shared
}

func openPlain(f File) (io.ReadCloser, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	content, isRecording, err := recording.Unpack(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return unpacked{content, file, isRecording}, nil
}
