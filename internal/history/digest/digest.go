// Package digest keeps, in one small file for each host, what its recorders know of the jobs that are running,
// and in another the user's runs. So one look need neither list history nor play it.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// maxBytes is some ten times what the busiest host needs.
const maxBytes = 2 << 20

const runsSuffix = ".runs"

// Folder is where the digests are kept.
type Folder string

// In returns the Folder that belongs to a folder of history. It is apart, so that it is quick to list.
func In(history string) Folder { return Folder(filepath.Join(history, "digests")) }

// owner tells apart all that may share a home: hosts, two machines of one name, boots, and root under sudo.
func owner(host sample.Host) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", host.Name, host.BootID, host.ViewerUID))
	return hex.EncodeToString(sum[:8])
}

// path holds the version, so that releases which cannot read each other's digests do not replace them.
func (f Folder) path(host sample.Host) string {
	return filepath.Join(string(f), fmt.Sprintf("%s.v%d.digest", owner(host), version))
}

// runsOwner is the same in every boot.
func runsOwner(host sample.Host) string {
	return owner(sample.Host{Name: host.Name, ViewerUID: host.ViewerUID})
}

func (f Folder) runsPath(host sample.Host) string {
	return filepath.Join(string(f), fmt.Sprintf("%s.v%d%s", runsOwner(host), version, runsSuffix))
}

// Reader reads a host's files again and again, and decodes one only when it has been replaced.
// It is safe for concurrent use, so that a Keeper and a tracker can share one. Callers must not change what it returns.
type Reader struct {
	Folder Folder

	mu     sync.Mutex
	digest cached[prior.Knowledge]
	runs   cached[[]*state.Run]
}

// Read returns what the recorders know. A file that is missing, damaged, foreign or newer adds nothing to that.
// It blocks on a stalled mount.
func (r *Reader) Read(host sample.Host) *prior.Knowledge {
	runs := r.Runs(host)
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.digest.read(r.Folder.path(host), owner(host), decode)
	known.Runs = runs
	return &known
}

// Runs returns only the Runs of what Read does.
func (r *Reader) Runs(host sample.Host) []*state.Run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs.read(r.Folder.runsPath(host), runsOwner(host), decodeRuns)
}

// cached is what a file held when it was last read.
type cached[T any] struct {
	file    os.FileInfo
	content T
}

type decoder[T any] func(content []byte, owner string) (T, error)

func (c *cached[T]) read(path, owner string, decode decoder[T]) T {
	if err := c.refresh(path, owner, decode); err != nil {
		if !errors.Is(err, os.ErrNotExist) {
			slog.Debug("digest", "error", err)
		}
		*c = cached[T]{}
	}
	return c.content
}

func (c *cached[T]) refresh(path, owner string, decode decoder[T]) error {
	// On NFS, only opening a file is sure to show that another has replaced it.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return errForeign
	}
	if os.SameFile(info, c.file) && info.ModTime().Equal(c.file.ModTime()) && info.Size() == c.file.Size() {
		return nil
	}
	began := time.Now()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes))
	if err != nil {
		return err
	}
	c.file = info
	c.content, err = decode(content, owner)
	slog.Debug("digest", "took", time.Since(began), "bytes", len(content))
	return err
}
