package digest

import (
	"cmp"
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

	tidyPeriod = 24 * time.Hour
	// keptFor is how long a digest outlasts its recorder. Its jobs may run on, on a host that cannot be seen from here.
	keptFor = 30 * 24 * time.Hour
)

// Keeper keeps this host's digest up to date, in a goroutine of its own. After an error it tries again on the next
// look, and says nothing: the Recorder, which writes to the same disk, does.
type Keeper struct {
	interval time.Duration
	latest   chan *state.State
	closing  chan struct{}
	done     chan struct{}

	// The goroutine's own:
	reader   Reader
	tidiedAt time.Time
}

// Keep starts a Keeper for a recorder that looks once in each interval.
func (f Folder) Keep(interval time.Duration) *Keeper {
	k := &Keeper{
		interval: interval, reader: Reader{Folder: f},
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
			k.take(s)
		case <-k.closing:
			select {
			case s := <-k.latest:
				k.take(s)
			default:
			}
			return
		}
	}
}

func (k *Keeper) take(s *state.State) {
	var err error
	bug := crash.Contain(func() { err = k.update(s) })
	if err := cmp.Or(bug, err); err != nil {
		slog.Debug("digest", "error", err)
	}
}

func (k *Keeper) update(s *state.State) error {
	if len(s.Hosts) != 1 || s.Hosts[0].Err != "" { // a look that saw nothing proves nothing fresh
		return nil
	}
	host := s.Hosts[0].Host
	stored := k.reader.Read(host)
	merged := merge(stored, knowledgeOf(s, freshFor+2*k.interval), s.Since, s.Time)
	var err error
	if isDue(stored, s) || news(merged) != news(stored) {
		err = k.reader.Folder.replace(host, merged)
	}
	if time.Since(k.tidiedAt) >= tidyPeriod {
		k.tidiedAt = time.Now()
		k.reader.Folder.tidy(k.tidiedAt)
	}
	return err
}

// isDue reports whether what this recorder has stored needs a heartbeat. So it does if the clock has gone back.
func isDue(stored *prior.Knowledge, s *state.State) bool {
	due := func(w prior.Watch) bool { return w.Since.Equal(s.Since) && s.Time.Sub(w.SeenAt).Abs() >= heartbeat }
	return slices.ContainsFunc(stored.Jobs, func(j prior.Job) bool { return due(j.Watch) }) ||
		slices.ContainsFunc(stored.GPUs, func(g prior.GPU) bool { return due(g.Watch) })
}

// replace is atomic to readers. It does not sync: a digest means nothing after a power cut.
func (f Folder) replace(host sample.Host, known *prior.Knowledge) error {
	path := f.path(host)
	if len(known.Jobs) == 0 && len(known.GPUs) == 0 {
		return os.Remove(path)
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(string(f), filepath.Base(path)+".*.draft")
	if err != nil {
		return err
	}
	err = errors.Join(json.NewEncoder(draft).Encode(documentOf(known, owner(host))), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

// ownName is every name that ddptop gives a file here. It never touches another.
var ownName = regexp.MustCompile(`^[0-9a-f]{16}\.v\d+\.digest(\.\d+\.draft)?$`)

// tidy removes the digests, and the drafts, that no recorder has touched for long.
func (f Folder) tidy(now time.Time) {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && ownName.MatchString(entry.Name()) && now.Sub(info.ModTime()) > keptFor {
			_ = os.Remove(filepath.Join(string(f), entry.Name()))
		}
	}
}
