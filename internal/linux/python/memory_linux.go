package python

import (
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

// memoryOf is a pid's memory. What is not mapped reads as io.EOF.
type memoryOf int

func (pid memoryOf) ReadAt(into []byte, address int64) (int, error) {
	local := []unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	n, err := unix.ProcessVMReadv(int(pid), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	switch {
	case errors.Is(err, unix.EFAULT) || err == nil && n < len(into):
		return 0, io.EOF
	case errors.Is(err, unix.ENOSYS): // as some sandboxes say no
		return 0, fs.ErrPermission
	case err != nil:
		return 0, err
	}
	return n, nil
}
