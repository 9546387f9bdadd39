package local

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/python"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/pytorch/pystack"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	// maxMisses in a row are taken for an exec, which moves the interpreter and may leave the process's name as it was.
	maxMisses = 3
	// The wait before another attach doubles for as long as none leads to a stack.
	minAttachDelay = 100 * time.Millisecond
	maxAttachDelay = 5 * time.Minute
	// notPythonBackoff multiplies that wait, to under 2 s and then nearly a minute. Few programs load an
	// interpreter late, and an exec is mostly seen.
	notPythonBackoff = 16
)

type stackReader interface {
	Read(frames []sample.Frame) ([]sample.Frame, error)
}

// subject is one process whose stack may be read.
type subject struct {
	pid    int
	attach func() (stackReader, error)
	// lives reports whether the pid still names the process.
	lives func() bool
	// throughRunner is the reader for when the kernel refuses. It is nil for a job that is not under ddptop run.
	throughRunner stackReader

	program atomic.Pointer[sample.Program]
	unread  atomic.Pointer[sample.UnreadStack]

	// busy is held during a read, which may block for good, and guards the rest.
	busy        sync.Mutex
	reader      stackReader
	frames      []sample.Frame
	misses      int
	givenUp     bool
	borrows     bool
	attachedAs  *sample.Program
	attachedAt  time.Time
	attachDelay time.Duration
}

// read returns no frames if it fails. Those that it returns last until the next read.
func (s *subject) read(now time.Time) []sample.Frame {
	if s.untilDue(now) > 0 {
		return nil
	}
	var err error
	panicked := crash.Contain(func() {
		err = s.readFrames(now)
		if errors.Is(err, fs.ErrPermission) && s.throughRunner != nil && !s.borrows {
			s.startBorrowing()
			err = s.readFrames(now)
		}
	})
	switch {
	case !s.lives(): // asked last, so that the frames are surely its own
		s.giveUp(nil)
	case panicked != nil:
		s.giveUp(&sample.UnreadStack{PID: s.pid, Reason: "reading it failed: " + panicked.Error()})
	case errors.Is(err, fs.ErrPermission) && !s.borrows: // each refusal writes to the kernel's log
		s.giveUp(s.explain(err))
	case err != nil || len(s.frames) == 0:
		s.miss(err)
	default:
		s.misses = 0
		s.attachDelay = 0
		s.unread.Store(nil)
		return s.frames
	}
	return nil
}

// startBorrowing makes every later read go through ddptop run.
func (s *subject) startBorrowing() {
	s.borrows = true
	s.reader = s.throughRunner
	s.attach = func() (stackReader, error) { return s.throughRunner, nil }
}

// untilDue is the time until a read may give something. The caller must hold busy.
func (s *subject) untilDue(now time.Time) time.Duration {
	switch {
	case s.givenUp:
		return maxAttachDelay
	case s.reader != nil:
		return 0
	case s.program.Load() != s.attachedAs:
		s.attachDelay = 0
	}
	return s.attachedAt.Add(s.attachDelay).Sub(now)
}

func (s *subject) readFrames(now time.Time) error {
	if s.reader == nil {
		if !s.lives() {
			return syscall.ESRCH
		}
		s.attachedAs = s.program.Load()
		s.attachedAt = now
		s.attachDelay = min(max(2*s.attachDelay, minAttachDelay), maxAttachDelay)
		reader, err := s.attach()
		slog.Debug("stacks", "attach", s.pid, "took", time.Since(now), "error", err)
		if errors.Is(err, python.ErrNotPython) {
			s.attachDelay = min(notPythonBackoff*s.attachDelay, maxAttachDelay)
		}
		if err != nil {
			return err
		}
		s.reader = reader
		s.misses = 0
	}
	var err error
	s.frames, err = s.reader.Read(s.frames[:0])
	return err
}

func (s *subject) miss(err error) {
	s.unread.Store(s.explain(err))
	s.misses++
	if s.misses >= maxMisses {
		s.reader = nil
	}
}

func (s *subject) giveUp(why *sample.UnreadStack) {
	s.givenUp = true
	s.reader = nil
	s.unread.Store(why)
}

// explain returns nil for what passes by itself, and for a process that is not known to be a Python.
func (s *subject) explain(err error) *sample.UnreadStack {
	const maxReasonBytes = 200
	var version pystack.UnknownVersionError
	// Its memory is asked for only once an interpreter has been found. Files are refused with another error.
	isMemoryRefused := errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EACCES)
	switch {
	case err == nil || errors.Is(err, pystack.ErrTorn) || errors.Is(err, python.ErrNotPython) || errors.Is(err, syscall.ESRCH):
		return nil
	case !errors.As(err, &version) && !isMemoryRefused && !launcher.IsPython(s.program.Load()):
		return nil
	case errors.Is(err, fs.ErrPermission):
		return &sample.UnreadStack{PID: s.pid, Refused: true}
	}
	return &sample.UnreadStack{PID: s.pid, Reason: sanitize.ClippedLine(err.Error(), maxReasonBytes)}
}
