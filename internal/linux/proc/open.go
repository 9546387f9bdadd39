package proc

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var errNotRegular = errors.New("not a regular file")

// OpenNamed opens for reading a path that a process names, as that process would: within its root, from its
// folder, and with its owner's rights. Only a regular file is opened. It may block on a stalled mount, and any
// goroutine may call it.
func (f *FS) OpenNamed(pid int, path string) (*os.File, error) {
	owner, err := f.credentials(pid)
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(path) {
		folder, err := f.folderInRoot(pid)
		if err != nil {
			return nil, err
		}
		path = folder + "/" + path
	}
	root, err := unix.Open(f.path(pid, "root"), pathOnly|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer closeAll(root)
	return owner.open(func() (*os.File, error) {
		handle, err := resolveInRoot(root, path)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
		defer closeAll(handle)
		return openRegular(handle, path)
	})
}

// StartFolder returns the folder that a process was started in, as its PWD has it, or "". It is unmasked, and may block.
func (f *FS) StartFolder(pid int) string { return f.environ(pid)["PWD"] }

func (f *FS) folderInRoot(pid int) (string, error) {
	folder, folderErr := os.Readlink(f.path(pid, "cwd"))
	root, rootErr := os.Readlink(f.path(pid, "root"))
	return strings.TrimPrefix(folder, root), errors.Join(folderErr, rootErr)
}

// openWritten opens for reading the regular file that a process has open for writing, if its owner may read it.
func (f *FS) openWritten(pid int, descriptor string) (*os.File, error) {
	link := f.path(pid, "fd", descriptor)
	if info, err := os.Lstat(link); err != nil || info.Mode()&0o200 == 0 { // the link's mode is the descriptor's
		return nil, os.ErrPermission
	}
	return f.openLink(pid, link)
}

// openLink opens, with a process's owner's rights, the regular file behind one of its links in /proc.
func (f *FS) openLink(pid int, link string) (*os.File, error) {
	owner, err := f.credentials(pid)
	if err != nil {
		return nil, err
	}
	handle, err := unix.Open(link, pathOnly|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer closeAll(handle)
	path, _ := os.Readlink(link)
	return owner.open(func() (*os.File, error) { return openRegular(handle, path) })
}

// resolveInRoot returns an O_PATH descriptor. It does what openat2's RESOLVE_IN_ROOT does, on the kernels before
// 5.6 too, which many clusters run. The kernel follows neither a link nor "..", so no rename can lead out.
func resolveInRoot(root int, path string) (int, error) {
	const (
		flags    = pathOnly | unix.O_NOFOLLOW | unix.O_CLOEXEC
		maxSteps = 256
	)
	trail := []int{root}
	backTo := func(depth int) {
		closeAll(trail[depth:]...)
		trail = trail[:depth]
	}
	defer backTo(1)
	names := strings.Split(path, "/")
	for steps := 0; len(names) > 0; steps++ {
		name := names[0]
		names = names[1:]
		switch {
		case steps == maxSteps:
			return 0, unix.ELOOP
		case name == "" || name == ".":
			continue
		case name == "..":
			backTo(max(len(trail)-1, 1))
			continue
		}
		folder := trail[len(trail)-1]
		next, err := unix.Openat(folder, name, flags|unix.O_DIRECTORY, 0) // this flag sets off an automount
		if errors.Is(err, unix.ENOTDIR) {
			next, err = unix.Openat(folder, name, flags, 0)
		}
		if err != nil {
			return 0, err
		}
		var target [unix.PathMax]byte
		length, err := unix.Readlinkat(next, "", target[:])
		if err != nil { // it is no link
			trail = append(trail, next)
			continue
		}
		closeAll(next)
		if target[0] == '/' {
			backTo(1)
		}
		names = slices.Concat(strings.Split(string(target[:length]), "/"), names)
	}
	return unix.FcntlInt(uintptr(trail[len(trail)-1]), unix.F_DUPFD_CLOEXEC, 0)
}

// openRegular looks before it opens, since opening a device or a FIFO has effects, as has reading the kernel's files.
func openRegular(handle int, name string) (*os.File, error) {
	var info unix.Stat_t
	var mount unix.Statfs_t
	if err := errors.Join(unix.Fstat(handle, &info), unix.Fstatfs(handle, &mount)); err != nil {
		return nil, err
	}
	if info.Mode&unix.S_IFMT != unix.S_IFREG || isKernelMount(&mount) {
		return nil, &os.PathError{Op: "open", Path: name, Err: errNotRegular}
	}
	fd, err := openRaw("/proc/self/fd/" + strconv.Itoa(handle))
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func closeAll(descriptors ...int) {
	for _, fd := range descriptors {
		_ = unix.Close(fd)
	}
}

// credentials are what the kernel checks a process's access to files with.
type credentials struct {
	uid, gid int
	groups   []int
}

func (f *FS) credentials(pid int) (credentials, error) {
	status, err := readFile(f.path(pid, "status"))
	uid, known := numberAfter(status, "\nUid:").Get()
	if !known {
		return credentials{}, errors.Join(err, os.ErrPermission)
	}
	owner := credentials{uid: uid, gid: numberAfter(status, "\nGid:").Or(uid)}
	for number := range strings.FieldsSeq(lineAfter(status, "Groups:")) {
		if group, err := strconv.Atoi(number); err == nil {
			owner.groups = append(owner.groups, group)
		}
	}
	return owner, nil
}

// open lends one thread these credentials, so that the kernel applies every rule itself: modes, ACLs, the
// folders on the way, and an NFS server's.
func (c credentials) open(open func() (*os.File, error)) (*os.File, error) {
	if c.uid == os.Geteuid() {
		return open()
	}
	own := credentials{uid: os.Geteuid(), gid: os.Getegid()}
	own.groups, _ = unix.Getgroups()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer own.assume()
	if !c.assume() {
		return nil, os.ErrPermission
	}
	return open()
}
