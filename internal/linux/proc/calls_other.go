//go:build !linux

package proc

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Other systems have no /proc, so nothing gets as far as these. Each refuses.

const pathOnly = unix.O_RDONLY

// Identify needs Linux.
func Identify(string) (id FileID, kind uint32) { return FileID{}, 0 }

func fileIDOf(*unix.Stat_t) FileID { return FileID{} }

func isKernelMount(*unix.Statfs_t) bool { return true }

func (credentials) assume() bool { return false }

func openPidfd(int) (int, error) { return 0, errors.ErrUnsupported }

func reapedStatus(int) (status syscall.WaitStatus, known bool) { return 0, false }
