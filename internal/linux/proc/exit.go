package proc

import (
	"bytes"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Handle tells how a process ended, though it is no child of ddptop's.
type Handle struct {
	fs    *FS
	id    sample.ProcessID
	pidfd opt.Value[int]
}

// OpenHandle must be called while the process lives.
func (f *FS) OpenHandle(id sample.ProcessID) *Handle {
	h := &Handle{fs: f, id: id}
	if !f.NumbersAsKernel() {
		return h
	}
	pidfd, err := openPidfd(id.PID)
	if err != nil {
		return h
	}
	if stat, err := f.Stat(id.PID); err != nil || stat.ProcessID != id {
		_ = unix.Close(pidfd)
		return h
	}
	h.pidfd = opt.Of(pidfd)
	return h
}

// Finish closes the Handle and returns the status, if the process has ended and the kernel tells.
func (h *Handle) Finish() opt.Value[sample.ExitStatus] {
	stat, _ := h.fs.read(h.id.PID, "stat")
	status := zombieStatus(stat, h.id)
	pidfd, opened := h.pidfd.Get()
	if !opened {
		return status
	}
	h.pidfd = opt.Value[int]{}
	defer closeAll(pidfd)
	if reaped, known := reapedStatus(pidfd); known {
		return opt.Of(ExitStatusOf(reaped))
	}
	return status
}

func zombieStatus(stat []byte, id sample.ProcessID) opt.Value[sample.ExitStatus] {
	// The fields' numbers in proc(5).
	const (
		state      = 3
		threads    = 20
		startTicks = 22
		waitsIn    = 35
		exitCode   = 52
	)
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	field := func(number int) string { return fields[number-state] }
	if len(fields) <= exitCode-state || field(state) != "Z" || field(threads) != "1" || field(startTicks) != strconv.FormatUint(id.StartTicks, 10) {
		return opt.Value[sample.ExitStatus]{}
	}
	status, err := strconv.Atoi(field(exitCode))
	// Both fields read 0 for someone who may not see them.
	isShown := status != 0 || field(waitsIn) != "0"
	return opt.If(ExitStatusOf(syscall.WaitStatus(status)), err == nil && isShown)
}

// ExitStatusOf converts the status of a process that has ended.
func ExitStatusOf(status syscall.WaitStatus) sample.ExitStatus {
	if status.Signaled() {
		return sample.ExitStatus{Signal: int(status.Signal())}
	}
	return sample.ExitStatus{Code: status.ExitStatus()}
}
