package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// Under Yama only an ancestor may read a stack, so ddptop run reads its job's for the user's other ddptops.
// Each connection asks for one pid, on a line, and gets one loan.

const (
	loanSocket       = "ddptop-stacks"
	loanTimeout      = time.Second
	maxLoanBytes     = 1 << 20
	maxLoanTextBytes = 1024
)

// loan passes between releases, so its keys must stay.
type loan struct {
	Frames  []lentFrame `json:"frames"`
	Refused bool        `json:"refused"`
	Reason  string      `json:"reason"`
}

type lentFrame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}

// LendStacks answers the user's other ddptops until the context ends. It does nothing without WatchStacks.
func (c *Collector) LendStacks(ctx context.Context) {
	if c.stacks == nil {
		return
	}
	listener, err := proc.ListenPrivately(ctx, loanSocket)
	if err != nil { // whoever asks says that stacks cannot be read
		slog.Debug("stacks", "lending", err)
		return
	}
	crash.Go(func() {
		for ctx.Err() == nil {
			asker, err := listener.Accept()
			if err != nil { // as when descriptors run out
				time.Sleep(loanTimeout)
				continue
			}
			crash.Go(func() { c.stacks.sampler.answer(asker) })
		}
	})
}

// answer reads only processes that the sampler reads anyway.
func (s *sampler) answer(asker net.Conn) {
	defer asker.Close() //nolint:errcheck // the asker tries again
	_ = asker.SetDeadline(time.Now().Add(loanTimeout))
	var pid int
	if _, err := fmt.Fscanln(asker, &pid); err != nil {
		return
	}
	var lent loan
	if process := s.find(pid); process != nil {
		lent = process.lend()
	}
	_ = json.NewEncoder(asker).Encode(lent)
}

func (s *sampler) find(pid int) *subject {
	for _, r := range s.chosen() {
		if r.rank.pid == pid {
			return r.rank
		}
		for _, worker := range r.workers {
			if worker.pid == pid {
				return worker
			}
		}
	}
	return nil
}

// lend gives nothing while another read is under way, since that may block for good.
func (s *subject) lend() (lent loan) {
	if !s.busy.TryLock() {
		return lent
	}
	defer s.busy.Unlock()
	for _, frame := range s.read(time.Now()) {
		lent.Frames = append(lent.Frames, lentFrame(frame))
	}
	if why := s.unread.Load(); why != nil {
		lent.Refused = why.Refused
		lent.Reason = why.Reason
	}
	return lent
}

// runnerOf returns the pid of the user's own ddptop run above a process, or 0 if that is this one or there is none.
func runnerOf(f *followed, all map[int]*followed) int {
	for range maxAncestors {
		parent := all[f.Parent]
		if parent == nil {
			break
		}
		if f.Name == launcher.Keeper && parent.UID == os.Geteuid() && parent.PID != os.Getpid() {
			return parent.PID
		}
		f = parent
	}
	return 0
}

// borrower reads a stack through ddptop run.
type borrower struct {
	fs        *proc.FS
	pid       int
	runnerPID int
}

func (b borrower) Read(frames []sample.Frame) ([]sample.Frame, error) {
	lent, err := b.ask()
	switch {
	case err != nil:
		slog.Debug("stacks", "borrow", b.pid, "error", err)
		return nil, fs.ErrPermission
	case lent.Refused:
		return nil, fs.ErrPermission
	case lent.Reason != "":
		return nil, errors.New(lent.Reason)
	}
	clean := func(text string) string { return sanitize.ClippedLine(text, maxLoanTextBytes) }
	for _, frame := range lent.Frames {
		frames = append(frames, sample.Frame{File: clean(frame.File), Line: max(frame.Line, 0), Function: clean(frame.Function)})
	}
	return frames, nil
}

func (b borrower) ask() (lent loan, err error) {
	runner, err := b.fs.DialPrivately(b.runnerPID, loanSocket, loanTimeout)
	if err != nil {
		return lent, err
	}
	defer runner.Close() //nolint:errcheck // the answer has been read
	_ = runner.SetDeadline(time.Now().Add(loanTimeout))
	if _, err := fmt.Fprintln(runner, b.pid); err != nil {
		return lent, err
	}
	err = json.NewDecoder(io.LimitReader(runner, maxLoanBytes)).Decode(&lent)
	return lent, err
}
