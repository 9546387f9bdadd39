package digest

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// heartbeat is how often a digest is replaced while nothing in it changes.
	heartbeat = 5 * time.Second
	// freshFor, and two intervals more, is how long a recorder's findings are believed after its look.
	freshFor     = 3 * heartbeat
	closeTimeout = time.Second
	// peakStepBytes is a rise in a peak that is worth a write of its own. Among many ranks, one creeps on most looks.
	peakStepBytes = 256 * sample.MiB

	tidyPeriod = 24 * time.Hour
	// keptFor is how long a digest outlasts its recorder. Its jobs may run on, on a host that cannot be seen from here.
	keptFor = 30 * 24 * time.Hour
	// runsKeptFor is how long the runs outlast the latest of them.
	runsKeptFor = 3 * keptFor
)

// Keeper keeps this host's digest up to date, in a goroutine of its own. After an error it tries again on the next
// look, and says nothing: the Recorder, which writes to the same disk, does.
type Keeper struct {
	interval time.Duration
	kept     state.Filter
	reader   *Reader
	latest   chan *state.State
	closing  chan struct{}
	done     chan struct{}

	// The goroutine's own:
	tidiedAt time.Time
	last     *state.State
	// stored is what the file held after the look at checkedAt, and told is what this recorder knew then.
	stored    *prior.Knowledge
	told      *prior.Knowledge
	checkedAt time.Time
	stamps    [2]stamp // of the digest and the runs, then
	// storedEnds are the ended runs that need no more storing.
	storedEnds   []*state.Run
	runsStoredAt time.Time
}

// Keep starts a Keeper for a recorder that looks once in each interval. Runs hold command lines, so it stores
// only those that the recorder does: the user's own that pass kept.
func (r *Reader) Keep(interval time.Duration, kept state.Filter) *Keeper {
	k := &Keeper{
		interval: interval, kept: kept, reader: r,
		latest: make(chan *state.State, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	crash.Go(k.run)
	return k
}

// Write takes the whole State of this host, from one goroutine. It never blocks.
func (k *Keeper) Write(_ []sample.Sample, s *state.State) {
	select {
	case <-k.latest:
	default:
	}
	k.latest <- s
}

// Close writes what is waiting, unless the disk takes too long.
func (k *Keeper) Close() {
	close(k.closing)
	select {
	case <-k.done:
	case <-time.After(closeTimeout):
	}
}

func (k *Keeper) run() {
	defer close(k.done)
	for {
		select {
		case s := <-k.latest:
			k.try(func() error { return k.update(s) })
		case <-k.closing:
			select {
			case s := <-k.latest:
				k.try(func() error { return k.update(s) })
			default:
			}
			k.try(k.storeLast)
			return
		}
	}
}

// storeLast stores what was waiting for a heartbeat.
func (k *Keeper) storeLast() error {
	if k.last == nil {
		return nil
	}
	return k.store(k.last, true)
}

func (*Keeper) try(work func() error) {
	if err := crash.Try(work); err != nil {
		slog.Debug("digest", "error", err)
	}
}

func (k *Keeper) update(s *state.State) error {
	if len(s.Hosts) != 1 || s.Hosts[0].Err != "" { // a look that saw nothing proves nothing fresh
		return nil
	}
	k.last = s
	err := k.store(s, false)
	if time.Since(k.tidiedAt) >= tidyPeriod {
		k.tidiedAt = time.Now()
		k.reader.Folder.tidy(k.tidiedAt)
	}
	return err
}

func (k *Keeper) store(s *state.State, closing bool) error {
	host := s.Hosts[0].Host
	own := knowledgeOf(s, freshFor+2*k.interval)
	if !closing && k.hasTold(s, own) {
		return nil
	}
	stored := k.reader.Read(host)
	merged := merge(stored, own, s.Since, s.Time)
	err := k.updateRuns(s, stored.Runs, closing)
	if closing || isDue(stored, s) || !sameGist(merged, stored) {
		err = errors.Join(err, k.reader.replace(host, merged))
		stored = merged
	}
	if err == nil {
		k.stored = stored
		k.told = own
		k.checkedAt = s.Time
		k.stamps = k.reader.Folder.stamps(host)
	}
	return err
}

// hasTold reports whether the files can be left unread, since neither they nor this recorder have anything new.
func (k *Keeper) hasTold(s *state.State, own *prior.Knowledge) bool {
	return s.Time.Sub(k.checkedAt).Abs() < heartbeat && !isDue(k.stored, s) &&
		slices.Equal(s.Runs, k.storedEnds) && sameGist(own, k.told) && k.reader.Folder.stamps(s.Hosts[0].Host) == k.stamps
}

// stamp changes with a file, though on NFS it may do so late. It is zero for a missing one.
type stamp struct{ modifiedNanos, bytes int64 }

func (f Folder) stamps(host sample.Host) (stamps [2]stamp) {
	for i, path := range []string{f.path(host), f.runsPath(host)} {
		if info, err := os.Stat(path); err == nil {
			stamps[i] = stamp{info.ModTime().UnixNano(), info.Size()}
		}
	}
	return stamps
}

// isDue reports whether what this recorder has stored needs a heartbeat. So it does if the clock has gone back.
func isDue(stored *prior.Knowledge, s *state.State) bool {
	due := func(w prior.Watch) bool { return w.Since.Equal(s.Since) && s.Time.Sub(w.SeenAt).Abs() >= heartbeat }
	return slices.ContainsFunc(stored.Jobs, func(j prior.Job) bool { return due(j.Watch) }) ||
		slices.ContainsFunc(stored.GPUs, func(g prior.GPU) bool { return due(g.Watch) })
}

// replace writes the digest, and spares the next Read from parsing it.
func (r *Reader) replace(host sample.Host, known *prior.Knowledge) error {
	path := r.Folder.path(host)
	if len(known.Jobs) == 0 && len(known.GPUs) == 0 {
		return os.Remove(path)
	}
	d := documentOf(known, owner(host))
	file, err := r.Folder.write(path, d)
	if err != nil {
		return err
	}
	if content, err := d.decode(d.Owner); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.digest = cached[prior.Knowledge]{file, content}
	}
	return nil
}

// write is atomic to readers. Like a recording, it does not sync.
func (f Folder) write(path string, document any) (os.FileInfo, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(string(f), filepath.Base(path)+".*.draft")
	if err != nil {
		return nil, err
	}
	writeErr := json.NewEncoder(draft).Encode(document)
	file, statErr := draft.Stat()
	err = errors.Join(writeErr, statErr, draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return file, err
}

// ownName is every name that ddptop gives a file here. It never touches another.
var ownName = regexp.MustCompile(`^[0-9a-f]{16}\.v\d+\.(digest|runs)(\.\d+\.draft)?$`)

// tidy removes the files that no recorder has touched for long.
func (f Folder) tidy(now time.Time) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		info, err := entry.Info()
		lasts := keptFor
		if filepath.Ext(entry.Name()) == runsSuffix {
			lasts = runsKeptFor
		}
		if err == nil && ownName.MatchString(entry.Name()) && now.Sub(info.ModTime()) > lasts {
			_ = os.Remove(filepath.Join(string(f), entry.Name()))
		}
	}
}
