package history

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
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
	f.playSpan(live.Host, since, live.Time, observe)
}

// RestoreEnd plays the last stretch of a run on this host, in whichever boot that was.
func (f Folder) RestoreEnd(host sample.Host, run *state.Run, observe func(...sample.Sample)) {
	// An hour shows what led up to a death. A launcher tells its cause some time after its ranks have gone.
	const before, after = time.Hour, 5 * time.Minute
	since := run.Ended.Add(-before)
	if run.Started.After(since) {
		since = run.Started.Add(-time.Second)
	}
	host.BootID = run.BootID
	f.playSpan(host, since, run.Ended.Add(after), observe)
}

func (f Folder) playSpan(host sample.Host, since, until time.Time, observe func(...sample.Sample)) {
	files, _ := f.Recordings(Selection{Since: since, Host: host.Name})
	files = slices.DeleteFunc(files, func(file File) bool { return file.start.After(until) })
	player := Player{Open: openPlain, BootID: host.BootID, Observe: func(look ...sample.Sample) bool {
		for _, s := range look {
			if s.Time.UnixMilli() >= until.UnixMilli() {
				return false
			}
			if s.Host.Name == host.Name && s.Host.BootID == host.BootID && !s.Time.Before(since) {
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
