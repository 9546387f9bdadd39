// Package sourcecode reads the lines of code that a job's stacks name, from the files of this host.
package sourcecode

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	timeout      = time.Second
	maxFiles     = 64
	maxFileBytes = 2 << 20
	// A longer line is not quoted at all, since a secret that is cut may no longer be recognised.
	maxLineBytes  = 4096
	maxQuoteBytes = 200
	// startSlack allows for a process's start being known only to the second.
	startSlack = 2 * time.Second
)

// Reader is ready to use. A stalled mount holds up one of its reads, and no other starts until that has ended.
type Reader struct{ busy atomic.Bool }

// Read is a state.ReadSource. The lines are masked and cleaned.
func (r *Reader) Read(j *state.Job, frames []sample.Frame) state.SourceLines {
	program := livingProgram(j)
	if program == nil || len(frames) == 0 {
		return nil
	}
	wasBusy := r.busy.Swap(true)
	if wasBusy {
		return nil
	}
	lines, _ := deadline.Within(timeout, func() state.SourceLines {
		defer r.busy.Store(false)
		return read(program, frames)
	})
	return lines
}

func livingProgram(j *state.Job) *sample.Program {
	for r := range j.PresentRanks {
		if r.Program != nil && r.Whereabouts != nil {
			return r.Program
		}
	}
	return nil
}

func read(program *sample.Program, frames []sample.Frame) state.SourceLines {
	fs, err := proc.Open("/")
	if err != nil {
		return nil
	}
	if stat, err := fs.Stat(program.PID); err != nil || stat.ProcessID != program.ProcessID {
		return nil
	}
	byFile := map[string][]sample.Frame{}
	for _, frame := range frames {
		if len(byFile) < maxFiles || byFile[frame.File] != nil {
			byFile[frame.File] = append(byFile[frame.File], frame)
		}
	}
	found := state.SourceLines{}
	for path, inFile := range byFile {
		lines := linesOf(fs, program, path)
		for _, frame := range inFile {
			if frame.Line >= 1 && frame.Line <= len(lines) && len(lines[frame.Line-1]) <= maxLineBytes {
				found[frame] = sanitize.ClippedLine(strings.TrimSpace(lines[frame.Line-1]), maxQuoteBytes)
			}
		}
	}
	return found
}

// linesOf returns nothing of a file that has changed since the process began, whose lines may not be those that run.
func linesOf(fs *proc.FS, program *sample.Program, path string) []string {
	file, err := fs.OpenNamed(program.PID, path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if !filepath.IsAbs(path) && !isAsAtStart(fs, program.PID, path, file) {
		return nil
	}
	var info unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &info); err != nil || info.Size > maxFileBytes {
		return nil
	}
	// rsync -a, cp -p and mv bring an old modification time with them, and only the change time shows it.
	started := program.Started.Add(startSlack)
	if time.Unix(info.Mtim.Unix()).After(started) || time.Unix(info.Ctim.Unix()).After(started) {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return nil
	}
	// As Python reads it: without a byte order mark, and with any of the three line ends.
	return strings.Split(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
}

// isAsAtStart reports whether a relative path led to the same file before any chdir of the process's.
func isAsAtStart(fs *proc.FS, pid int, path string, file *os.File) bool {
	folder := fs.StartFolder(pid)
	if !filepath.IsAbs(folder) {
		return false
	}
	first, err := fs.OpenNamed(pid, folder+"/"+path)
	if err != nil {
		return false
	}
	defer first.Close()
	firstInfo, _ := first.Stat()
	info, _ := file.Stat()
	return os.SameFile(firstInfo, info)
}
