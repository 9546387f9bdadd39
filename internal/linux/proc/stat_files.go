package proc

import (
	"syscall"
	"time"
)

const (
	// maxStatFiles covers the ranks, launchers and loader workers of most hosts.
	maxStatFiles = 128
	// statFileUnread is how long a file stays open with no read. Workers are read less often than ranks.
	statFileUnread = 15 * time.Second
)

// statFiles are the stat files, by pid, that are read again and again. Opening one costs more than reading it.
// Only the one call of Stats that is under way may use them.
type statFiles map[int]*statFile

type statFile struct {
	fd     int
	readAt time.Time
}

func (files statFiles) closeUnread(now time.Time) {
	for pid, file := range files {
		if now.Sub(file.readAt) > statFileUnread {
			files.close(pid)
		}
	}
}

func (files statFiles) close(pid int) {
	_ = syscall.Close(files[pid].fd)
	delete(files, pid)
}

// statAgain is stat through a file that stays open. Whatever is unusual is left to stat, since such a file cannot
// tell of a later process with the same pid.
func (f *FS) statAgain(pid int, now time.Time) StatResult {
	file := f.statFiles[pid]
	if file == nil {
		if f.root != "/" || len(f.statFiles) >= maxStatFiles { // only the kernel's files fail once a process has gone
			return f.stat(pid)
		}
		fd, err := openRaw(f.path(pid, "stat"))
		if err != nil {
			return StatResult{Err: err}
		}
		file = &statFile{fd: fd}
		f.statFiles[pid] = file
	}
	file.readAt = now
	n, _ := syscall.Pread(file.fd, f.statBuffer[:], 0) // an error leaves nothing to parse
	stat, err := parseStat(pid, f.statBuffer[:max(n, 0)])
	if err == nil && !stat.Defunct {
		return StatResult{Stat: stat}
	}
	f.statFiles.close(pid)
	return f.stat(pid)
}
