package proc

import (
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// pathOnly gives a handle on a file without opening it.
const pathOnly = unix.O_PATH

// Identify returns a path's file and its S_IFMT type. Unlike stat, it does not make NFS write the file out.
func Identify(path string) (id FileID, kind uint32) {
	var info unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &info) == nil {
		return FileID{unix.Mkdev(info.Dev_major, info.Dev_minor), info.Ino}, uint32(info.Mode) & unix.S_IFMT
	}
	var old unix.Stat_t // before Linux 4.11
	_ = unix.Stat(path, &old)
	return fileIDOf(&old), old.Mode & unix.S_IFMT
}

func fileIDOf(info *unix.Stat_t) FileID { return FileID{info.Dev, info.Ino} }

// isKernelMount is true where reading a file may have effects.
func isKernelMount(mount *unix.Statfs_t) bool {
	return slices.Contains([]int64{unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC}, mount.Type)
}

// assume changes the calling thread alone, which package syscall's Setgroups would not.
func (c credentials) assume() bool {
	err := errors.Join(unix.Setgroups(c.groups), unix.Setfsgid(c.gid), unix.Setfsuid(c.uid))
	// The last two never report a failure, but return the id in force.
	gid, _ := unix.SetfsgidRetGid(c.gid)
	uid, _ := unix.SetfsuidRetUid(c.uid)
	return err == nil && uid == c.uid && gid == c.gid
}

func openPidfd(pid int) (int, error) { return unix.PidfdOpen(pid, 0) }

// reapedStatus is known from Linux 6.15.
func reapedStatus(pidfd int) (status syscall.WaitStatus, known bool) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	err := unix.IoctlPidfdInfo(pidfd, &info)
	return syscall.WaitStatus(info.Exit_code), err == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0
}
