// Package digest keeps, in one small file for each host, what its recorders know of the jobs that are running.
// So one look need neither list history nor play it.
package digest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// maxBytes is some ten times what the busiest host needs.
const maxBytes = 2 << 20

// Folder is where the digests are kept.
type Folder string

// In returns the Folder that belongs to a folder of history. It is apart, so that it is quick to list.
func In(history string) Folder { return Folder(filepath.Join(history, "digests")) }

// owner tells apart all that may share a home: hosts, two machines of one name, boots, and root under sudo.
func owner(host sample.Host) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", host.Name, host.BootID, host.ViewerUID))
	return fmt.Sprintf("%x", sum[:8])
}

// path holds the version, so that releases which cannot read each other's digests do not replace them.
func (f Folder) path(host sample.Host) string {
	return filepath.Join(string(f), fmt.Sprintf("%s.v%d.digest", owner(host), version))
}

// Reader reads a host's digest again and again, and decodes it only when it has been replaced.
// It is not safe for concurrent use.
type Reader struct {
	Folder Folder

	file  os.FileInfo
	known *prior.Knowledge
}

// Read returns what the recorders know. That is nothing if the digest is missing, damaged, foreign or newer.
// It blocks on a stalled mount.
func (r *Reader) Read(host sample.Host) *prior.Knowledge {
	if err := r.refresh(host); err != nil {
		if !errors.Is(err, os.ErrNotExist) {
			slog.Debug("digest", "error", err)
		}
		r.file = nil
		r.known = &prior.Knowledge{}
	}
	return r.known
}

func (r *Reader) refresh(host sample.Host) error {
	// On NFS, only opening a file is sure to show that another has replaced it.
	file, err := os.OpenFile(r.Folder.path(host), os.O_RDONLY|syscall.O_NONBLOCK, 0)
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
	if os.SameFile(info, r.file) && info.ModTime().Equal(r.file.ModTime()) && info.Size() == r.file.Size() {
		return nil
	}
	began := time.Now()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes))
	if err != nil {
		return err
	}
	r.file = info
	r.known, err = decode(content, owner(host))
	slog.Debug("digest", "took", time.Since(began), "bytes", len(content))
	return err
}
