package cli

import (
	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/history/digest"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
)

// digests is nil where the looks are not of this host, or there is no home to keep digests in.
func (l *liveFlags) digests() *digest.Reader {
	folder, err := history.DefaultFolder()
	if l.digestReader == nil && err == nil && l.isLocal() {
		l.digestReader = &digest.Reader{Folder: digest.In(string(folder))}
	}
	return l.digestReader
}

// keepDigest is for the commands that record to history. They call done as they end.
func (l *liveFlags) keepDigest(kept state.Filter) (listeners []monitor.Listener, done func()) {
	reader := l.digests()
	if reader == nil {
		return nil, func() {}
	}
	keeper := reader.Keep(l.interval.value(), kept)
	return []monitor.Listener{{Name: "The digest", OnLook: keeper.Write}}, keeper.Close
}

// recallRuns returns a function that tells a tracker of history the stored runs of each host that comes up, since a
// job's previous run may lie before what is read. Named files get none: they say the same to everyone.
func (r *inputFlags) recallRuns(tracker *ddp.Tracker) func([]sample.Sample) {
	folder, err := history.DefaultFolder()
	if err != nil || len(r.paths) > 0 {
		return func([]sample.Sample) {}
	}
	reader := digest.Reader{Folder: digest.In(string(folder))}
	var runs []*state.Run
	isRead := map[string]bool{}
	return func(look []sample.Sample) {
		for _, s := range look {
			if s.Err == "" && !isRead[s.Host.Name] {
				isRead[s.Host.Name] = true
				runs = append(runs, reader.Runs(s.Host)...)
				tracker.Recall(&prior.Knowledge{Runs: runs})
			}
		}
	}
}
