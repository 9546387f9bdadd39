package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// ErrZombie says that a process has ended and only waits to be reaped.
var ErrZombie = errors.New("zombie")

var errTornStat = errors.New("malformed stat file")

// Stat is what can change in a running process.
type Stat struct {
	sample.ProcessID
	Name    string
	Parent  int
	Session int
	Usage   sample.Usage
	// Defunct is true where the main thread has ended and others live on.
	Defunct bool
}

// StatResult is what Stat returns for one process.
type StatResult struct {
	Stat
	Err error
}

// Stat reads a process. Any error but ErrBlocked means that it is gone or hidden.
func (f *FS) Stat(pid int) (Stat, error) {
	got, answered := f.reads.stat.GetFresh(pid, func() StatResult { return f.stat(pid) })
	if !answered {
		return Stat{}, ErrBlocked
	}
	return got.Stat, got.Err
}

// Stats is Stat for many processes, and adds the IOBytes of those that withIO names. For as long as none of them
// blocks it makes one bounded call, since the hand-over costs more than a read.
func (f *FS) Stats(pids, withIO []int) []StatResult {
	if len(pids) == 0 {
		return nil
	}
	pids = slices.Clone(pids) // the call may outlast this one
	withIO = slices.Clone(withIO)
	all, answered := f.reads.batch.GetFresh(struct{}{}, func() []StatResult {
		now := time.Now()
		f.statFiles.closeUnread(now)
		return list.Map(pids, func(pid int) StatResult {
			result := f.statAgain(pid, now)
			if slices.Contains(withIO, pid) {
				text, _ := readFile(f.path(pid, "io"))
				result.Usage.IOBytes = parseIO(text)
			}
			return result
		})
	})
	if answered {
		return all
	}
	return list.Map(pids, func(pid int) StatResult {
		stat, err := f.Stat(pid)
		if err == nil && slices.Contains(withIO, pid) {
			stat.Usage.IOBytes = f.IOBytes(pid)
		}
		return StatResult{stat, err}
	})
}

// stat may block.
func (f *FS) stat(pid int) StatResult {
	stat, err := readStat(pid, f.path(pid, "stat"))
	if stat.Defunct { // only the living threads still count the memory
		thread, _ := readStat(pid, f.path(pid, f.livingThread(pid)+"stat"))
		stat.Usage.RSSBytes = thread.Usage.RSSBytes
	}
	return StatResult{stat, err}
}

// statBytes is enough: the kernel makes the line whole, and the fields that matter end well within this.
const statBytes = 1024

func readStat(pid int, path string) (Stat, error) {
	fd, err := openRaw(path)
	if err != nil {
		return Stat{}, err
	}
	var buffer [statBytes]byte
	n, err := readRaw(fd, buffer[:])
	_ = syscall.Close(fd)
	if err != nil {
		return Stat{}, err
	}
	return parseStat(pid, buffer[:n])
}

// parseStat runs for many processes on every look, so it parses only the fields it needs.
func parseStat(pid int, line []byte) (Stat, error) {
	// The fields' numbers in proc(5).
	const (
		state         = 3
		parent        = 4
		session       = 6
		userTicks     = 14
		systemTicks   = 15
		threads       = 20
		startTicks    = 22
		residentPages = 24
	)
	from, to := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')') // the name may hold spaces and brackets
	if from < 0 || to < from {
		return Stat{}, errTornStat
	}
	var fields [residentPages + 1][]byte
	rest := bytes.TrimSpace(line[to+1:])
	for i := state; i < len(fields); i++ {
		fields[i], rest, _ = bytes.Cut(rest, []byte(" "))
	}
	number := func(field int) int64 {
		value, _ := strconv.ParseInt(string(fields[field]), 10, 64)
		return value
	}
	mainThreadEnded := string(fields[state]) == "Z"
	switch {
	case len(fields[residentPages]) == 0:
		return Stat{}, errTornStat
	case mainThreadEnded && number(threads) <= 1 || string(fields[state]) == "X":
		return Stat{}, ErrZombie
	}
	return Stat{
		ProcessID: sample.ProcessID{PID: pid, StartTicks: uint64(number(startTicks))},
		Name:      sanitize.Clean(string(line[from+1 : to])), Parent: int(number(parent)), Session: int(number(session)),
		Defunct: mainThreadEnded,
		Usage: sample.Usage{
			CPUMillis: (number(userTicks) + number(systemTicks)) * tick.Milliseconds(),
			RSSBytes:  number(residentPages) * int64(os.Getpagesize()),
			Suspended: string(fields[state]) == "T",
		},
	}, nil
}

// readFile is os.ReadFile without the calls that ask for a file's size and offer it to the poller, which
// are wasted on a small file of /proc.
func readFile(path string) ([]byte, error) {
	fd, err := openRaw(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(fd) }()
	text := make([]byte, 0, 512)
	for {
		text = slices.Grow(text, 1)
		n, err := readRaw(fd, text[len(text):cap(text)])
		if err != nil || n == 0 {
			return text, err
		}
		text = text[:len(text)+n]
	}
}

func openRaw(path string) (int, error) {
	for {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if !errors.Is(err, syscall.EINTR) {
			return fd, err
		}
	}
}

func readRaw(fd int, buffer []byte) (int, error) {
	for {
		n, err := syscall.Read(fd, buffer)
		if !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}
