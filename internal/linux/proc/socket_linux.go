package proc

import (
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ListenPrivately listens until the context ends, on a socket that has no path but a descriptor of this process.
// The kernel lets only the user and root reach that, and nothing is left behind however the process ends.
func ListenPrivately(ctx context.Context, name string) (net.Listener, error) {
	path, err := os.MkdirTemp("", "ddptop-")
	if err != nil { // a cluster's TMPDIR may be missing on a node, and a container's /tmp read-only
		path, err = os.MkdirTemp("/dev/shm", "ddptop-")
	}
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(path) //nolint:errcheck // what stays is an empty private folder
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	// A socket's path is limited to 107 bytes, which TMPDIR may exceed.
	short := filepath.Join("/proc/self/fd", strconv.Itoa(int(folder.Fd())), name)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: short})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	held, err := os.OpenFile(short, unix.O_PATH, 0)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		held.Close()
		_ = listener.Close()
	})
	return listener, nil
}

// DialPrivately connects to the socket that a process made with ListenPrivately.
func (f *FS) DialPrivately(pid int, name string, timeout time.Duration) (net.Conn, error) {
	found := f.descriptors(pid, func(target string) bool { return strings.HasSuffix(target, "/"+name+" (deleted)") })
	if len(found) == 0 {
		return nil, fs.ErrNotExist
	}
	return net.DialTimeout("unix", f.path(pid, "fd", found[0]), timeout)
}
