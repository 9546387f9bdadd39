package cli

import (
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/history/digest"
	"github.com/ddptop/ddptop/internal/monitor"
)

// digests returns false where the looks are not of this host, or there is no home to keep digests in.
func (l *liveFlags) digests() (digest.Folder, bool) {
	folder, err := history.DefaultFolder()
	return digest.In(string(folder)), err == nil && l.isLocal()
}

// keepDigest is for the commands that record to history. They call done as they end.
func (l *liveFlags) keepDigest() (listeners []monitor.Listener, done func()) {
	folder, ok := l.digests()
	if !ok {
		return nil, func() {}
	}
	keeper := folder.Keep(l.interval.value())
	return []monitor.Listener{{Name: "The digest", OnLook: keeper.Write}}, keeper.Close
}
