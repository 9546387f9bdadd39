package proc

import (
	"maps"
	"slices"
	"syscall"
)

// maxStatFiles covers the ranks and launchers of any host.
const maxStatFiles = 32

// statFiles are the descriptors, by pid, of the stat files that are read on every look. Opening one costs more than
// reading it. Only the one call of Stats that is under way may use them.
type statFiles map[int]int

// closeAllBut closes the files of other processes.
func (files statFiles) closeAllBut(pids []int) {
	maps.DeleteFunc(files, func(pid, fd int) bool {
		if slices.Contains(pids, pid) {
			return false
		}
		_ = syscall.Close(fd)
		return true
	})
}

// statAgain is stat through a file that stays open. Whatever is unusual is left to stat, since such a file cannot
// tell of a later process with the same pid.
func (f *FS) statAgain(pid int) StatResult {
	fd, isOpen := f.statFiles[pid]
	if !isOpen {
		if f.root != "/" || len(f.statFiles) >= maxStatFiles { // only the kernel's files fail once a process has gone
			return f.stat(pid)
		}
		opened, err := openRaw(f.path(pid, "stat"))
		if err != nil {
			return StatResult{Err: err}
		}
		fd = opened
		f.statFiles[pid] = fd
	}
	var buffer [statBytes]byte
	n, _ := syscall.Pread(fd, buffer[:], 0) // an error leaves nothing to parse
	stat, err := parseStat(pid, buffer[:max(n, 0)])
	if err == nil && !stat.Defunct {
		return StatResult{Stat: stat}
	}
	_ = syscall.Close(fd)
	delete(f.statFiles, pid)
	return f.stat(pid)
}
