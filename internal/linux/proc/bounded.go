package proc

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/model/opt"
)

// A process's files wait on its locks: cmdline and environ on that of its memory, stat and io on that of exec.
// One that is stuck on a file system holds them for as long as it is stuck.
const readTimeout = 400 * time.Millisecond

// ErrBlocked says that a process's file does not answer. The process is likely still there.
var ErrBlocked = errors.New("its files in /proc do not answer")

// bounded holds the reads that are under way.
type bounded struct {
	files   *deadline.Calls[fileKey, fileText]
	stat    *deadline.Calls[int, StatResult]
	batch   *deadline.Calls[struct{}, []StatResult]
	devices *deadline.Calls[int, opt.Value[bool]]
}

type fileKey struct {
	pid  int
	name string
}

type fileText struct {
	text []byte
	err  error
}

func newBounded() bounded {
	budget := deadline.NewBudget(readTimeout)
	return bounded{
		files:   deadline.NewCalls[fileKey, fileText](budget),
		stat:    deadline.NewCalls[int, StatResult](budget),
		batch:   deadline.NewCalls[struct{}, []StatResult](budget),
		devices: deadline.NewCalls[int, opt.Value[bool]](budget),
	}
}

// read returns one of a process's files, or ErrBlocked. A later call takes the answer once it has come.
func (f *FS) read(pid int, name string) ([]byte, error) {
	return f.readWith(readFile, pid, name)
}

// readLink is read for where a link points. What it points to is not touched, so a stalled mount does not matter.
func (f *FS) readLink(pid int, name string) (string, error) {
	target, err := f.readWith(func(path string) ([]byte, error) {
		target, err := os.Readlink(path)
		return []byte(target), err
	}, pid, name)
	return string(target), err
}

func (f *FS) readWith(read func(path string) ([]byte, error), pid int, name string) ([]byte, error) {
	got, answered := f.reads.files.Get(fileKey{pid, name}, func() fileText {
		text, err := read(f.path(pid, name))
		return fileText{text, err}
	})
	if !answered {
		return nil, ErrBlocked
	}
	return got.text, got.err
}

// Blocked returns, in order, the pids with a read that has not answered. Call it once a look: it also drops the
// late answers that the look did not ask for.
func (f *FS) Blocked() []int {
	pids := slices.Concat(f.reads.stat.Sweep(), f.reads.devices.Sweep())
	for _, key := range f.reads.files.Sweep() {
		pids = append(pids, key.pid)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}
