package runner

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/tool"
)

const (
	keptBytes     = 1 << 20
	chunkBytes    = 32 << 10
	ptyHoldsBytes = 256 << 10 // at most
	tmuxTimeout   = time.Second
)

// relay stands between the job's output and the terminal. Its pty is only stdout and stderr: stdin and the controlling
// terminal stay the real one, so keys, job control and type-ahead never pass through here. A nil relay does nothing.
type relay struct {
	master, slave, terminal, copy int

	lock             sync.Mutex
	buffer           [chunkBytes]byte
	written, punched int64
	modes            unix.Termios  // of the pty, as last seen
	firstModes       *unix.Termios // of the terminal, once the job has changed them
}

// outputTerminal returns the descriptor of the terminal that the job would print to.
func outputTerminal() (fd int, found bool) {
	for _, fd := range []int{unix.Stderr, unix.Stdout} {
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
			return fd, true
		}
	}
	return 0, false
}

func pathOf(fd int) string {
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return path
}

// needsRelay is true where output goes to a terminal that is no pane of a tmux that answers.
func needsRelay() bool {
	terminal, found := outputTerminal()
	pane := os.Getenv("TMUX_PANE")
	if !found || pane == "" {
		return found
	}
	answer, err := tool.Output(tmuxTimeout, "tmux", "display-message", "-p", "-t", pane, "#{pane_tty}")
	return err != nil || strings.TrimSpace(answer) != pathOf(terminal)
}

// openRelay puts a pty in the terminal's place among the job's files. After an error they are as they were.
func openRelay(files []uintptr) (*relay, error) {
	terminal, _ := outputTerminal()
	modes, err := unix.IoctlGetTermios(terminal, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	r := &relay{}
	r.master, r.slave, err = openPTY(modes)
	if err != nil {
		return nil, err
	}
	modes, err = unix.IoctlGetTermios(r.slave, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	r.modes = *modes
	r.terminal, err = unix.FcntlInt(uintptr(terminal), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	r.copy, err = unix.MemfdCreate(proc.RunLogName, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	r.copySize()
	for _, fd := range []int{unix.Stdout, unix.Stderr} {
		if pathOf(fd) == pathOf(terminal) {
			files[fd] = uintptr(r.slave)
		}
	}
	return r, nil
}

func openPTY(modes *unix.Termios) (master, slave int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err = unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, 0, err
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	err = errors.Join(err, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0), unix.IoctlSetTermios(master, unix.TCSETS, modes))
	if err != nil {
		return 0, 0, err
	}
	slave, err = unix.Open("/dev/pts/"+strconv.Itoa(int(number)), flags, 0)
	return master, slave, err
}

// run copies until the last process has closed the pty.
func (r *relay) run(jobPID int) {
	if r == nil {
		return
	}
	_ = unix.Close(r.slave)
	crash.Go(func() { r.followSize(jobPID) })
	for {
		awaitReady(r.master, unix.POLLIN)
		if _, err := r.copyChunk(); err != nil && !errors.Is(err, unix.EAGAIN) {
			return
		}
	}
}

// finish copies what the job printed last, and undoes what it did to the terminal through the pty.
func (r *relay) finish() {
	if r == nil {
		return
	}
	for total := 0; total < ptyHoldsBytes; { // what it left running may never pause
		count, err := r.copyChunk()
		if err != nil {
			break
		}
		total += count
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	if r.firstModes != nil && r.inForeground() {
		_ = unix.IoctlSetTermios(r.terminal, unix.TCSETS, r.firstModes)
	}
}

func (r *relay) copyChunk() (int, error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.copyModes()
	chunk, err := r.read()
	if err != nil {
		return 0, err
	}
	const addsReturns = unix.OPOST | unix.ONLCR
	if r.modes.Oflag&addsReturns == addsReturns { // the terminal will add them again
		chunk = bytes.ReplaceAll(chunk, []byte("\r\n"), []byte("\n"))
	}
	r.keep(chunk)
	r.show(chunk)
	return len(chunk), nil
}

// read does not end between the two bytes that the pty makes of a newline.
func (r *relay) read() ([]byte, error) {
	count, err := unix.Read(r.master, r.buffer[:chunkBytes/2])
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, unix.EIO
	}
	for r.buffer[count-1] == '\r' && count < chunkBytes {
		more, _ := unix.Read(r.master, r.buffer[count:count+1])
		if more <= 0 {
			break
		}
		count++
	}
	return r.buffer[:count], nil
}

// keep appends to the copy, and frees its start. Its offsets go on growing, as a log's do.
func (r *relay) keep(chunk []byte) {
	count, _ := unix.Write(r.copy, chunk)
	r.written += int64(max(count, 0))
	if r.written-r.punched > keptBytes+keptBytes/4 {
		r.punched = r.written - keptBytes
		_ = unix.Fallocate(r.copy, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, r.punched)
	}
}

// show drops what a terminal that has hung up refuses.
func (r *relay) show(chunk []byte) {
	for len(chunk) > 0 {
		count, err := unix.Write(r.terminal, chunk)
		switch {
		case err == nil:
			chunk = chunk[count:]
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
			awaitReady(r.terminal, unix.POLLOUT)
		default:
			return
		}
	}
}

// copyModes is for curses and its like, which set the terminal's modes through their output.
func (r *relay) copyModes() {
	modes, err := unix.IoctlGetTermios(r.master, unix.TCGETS)
	if err != nil || *modes == r.modes {
		return
	}
	r.modes = *modes
	if !r.inForeground() {
		return
	}
	if r.firstModes == nil {
		r.firstModes, _ = unix.IoctlGetTermios(r.terminal, unix.TCGETS)
	}
	_ = unix.IoctlSetTermios(r.terminal, unix.TCSETS, modes)
}

func (r *relay) inForeground() bool {
	group, err := unix.IoctlGetUint32(r.terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// followSize tells the job of a new size again, since it may have asked the pty before that had it.
func (r *relay) followSize(jobPID int) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, unix.SIGWINCH, unix.SIGCONT)
	for {
		changed := r.copySize()
		if changed {
			if group, err := unix.Getpgid(jobPID); err == nil && group > 1 {
				_ = unix.Kill(-group, unix.SIGWINCH)
			}
		}
		<-changes
	}
}

func (r *relay) copySize() (changed bool) {
	size, err := unix.IoctlGetWinsize(r.terminal, unix.TIOCGWINSZ)
	if err != nil {
		return false
	}
	before, err := unix.IoctlGetWinsize(r.master, unix.TIOCGWINSZ)
	if err != nil || *before == *size {
		return false
	}
	return unix.IoctlSetWinsize(r.master, unix.TIOCSWINSZ, size) == nil
}

func awaitReady(fd int, event int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: event}}, -1)
}
