package runner

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// closed marks a gap in syscall.ProcAttr's Files.
const closed = ^uintptr(0)

// inheritedFiles lists the descriptors that this process was given, each at its own number. They are those that
// stay open across exec. ForkExec may overwrite one that is not listed.
func inheritedFiles() ([]uintptr, error) {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return nil, err
	}
	var files []uintptr
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		for len(files) <= fd {
			files = append(files, closed)
		}
		files[fd] = uintptr(fd)
	}
	return files, nil
}

// release lets go of the inherited descriptors above stderr and of the standard ones named, so that a pipe or a lock
// closes when the job closes it.
func release(inherited []uintptr, standard ...int) {
	for fd, file := range inherited {
		if fd > unix.Stderr && file != closed {
			_ = unix.Close(fd)
		}
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	for _, fd := range standard {
		_ = unix.Dup3(int(null.Fd()), fd, 0)
	}
}
