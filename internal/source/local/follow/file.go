package follow

import (
	"bytes"
	"os"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
)

// file is a log, which may be truncated or have holes punched in its start.
type file struct {
	*os.File
	isNamed bool
	base    int64 // the offset of its first byte, which truncation moves on
	size    int64
	written time.Time
	mark    string // its last bytes, by which to tell that it was truncated and has grown again
}

func (f *file) update(bool) (int64, time.Time, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, time.Time{}, err
	}
	if info.Size() != f.size || !info.ModTime().Equal(f.written) {
		if info.Size() < f.size || !f.keepsMark() {
			f.base += f.size
		}
		f.size = info.Size()
		f.written = info.ModTime()
		f.mark = f.lastBytes()
	}
	return f.base + f.size, f.written, nil
}

func (f *file) lastBytes() string { return f.slice(f.base+f.size-markBytes, f.base+f.size) }

func (f *file) keepsMark() bool {
	now := f.lastBytes()
	return len(now) <= len(f.mark) && f.mark[len(f.mark)-len(now):] == now // a hole may have taken its start
}

func (f *file) slice(from, to int64) string {
	from = max(from, f.base)
	buffer := make([]byte, max(to-from, 0))
	n, _ := f.ReadAt(buffer, from-f.base)
	return string(bytes.TrimLeft(buffer[:n], "\x00"))
}

func (f *file) shown(end int64) string {
	text := f.slice(end-maxReadBytes, end)
	if len(text) == maxReadBytes { // half a line may hold a secret without the name that gives it away
		return afterFirstLine(text)
	}
	return text
}

func (f *file) path() string {
	if !f.isNamed {
		return ""
	}
	return proc.PathOf(f.File)
}

func (f *file) close() { _ = f.Close() }
