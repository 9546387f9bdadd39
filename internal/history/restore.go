package history

import (
	"io"
	"os"
	"slices"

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
		holds := slices.ContainsFunc(live.GPUs, func(g sample.GPU) bool {
			return slices.ContainsFunc(g.Rows, func(r sample.Row) bool { return r.Owner == p.PID && r.Kinds.Computes() })
		})
		if starter := launcher.Starter(p.Program); (holds || p.OpensGPU || starter != nil && !starter.Shared) && p.Started.Before(since) {
			since = p.Started
		}
	}
	if since.Equal(live.Time) {
		return
	}
	files, _ := f.Recordings(Selection{Since: since, Host: live.Host.Name})
	player := Player{Open: openPlain, Observe: func(look ...sample.Sample) bool {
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
	_, _ = player.Play(files)
}

func openPlain(f File) (io.ReadCloser, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	content, _, err := recording.Unpack(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{content, file}, nil
}
