package testnode

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/crash"
)

// PTY is a program on a bare pseudo-terminal, which answers none of its queries and keeps every byte.
type PTY struct {
	Started time.Time

	t      testing.TB
	cmd    *exec.Cmd
	master *os.File
	ended  chan struct{}

	mu     sync.Mutex
	output strings.Builder
	reads  []ptyRead
}

type ptyRead struct {
	end int
	at  time.Time
}

// PTY starts a Command on a pseudo-terminal of 120x40.
func (n *Node) PTY(cmd *exec.Cmd) *PTY {
	t := n.t
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	must(t, err)
	p := &PTY{t: t, cmd: cmd, master: os.NewFile(uintptr(fd), "ptmx"), ended: make(chan struct{})}
	t.Cleanup(p.Close)
	must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 120, Row: 40}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer terminal.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Credential: n.user}
	p.Started = time.Now()
	must(t, cmd.Start())
	crash.Go(p.read)
	crash.Go(func() {
		_ = cmd.Wait()
		close(p.ended)
	})
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.ended
	})
	return p
}

func (p *PTY) read() {
	buffer := make([]byte, 1<<16)
	for {
		n, err := p.master.Read(buffer)
		if err != nil {
			return
		}
		p.mu.Lock()
		p.output.Write(buffer[:n])
		p.reads = append(p.reads, ptyRead{p.output.Len(), time.Now()})
		p.mu.Unlock()
	}
}

// Output returns every byte so far.
func (p *PTY) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Expect waits for text in the output, and returns when it first came.
func (p *PTY) Expect(text string) (at time.Time) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		start := strings.Index(p.output.String(), text)
		for _, read := range p.reads {
			if start >= 0 && read.end >= start+len(text) {
				at = read.at
				return nil
			}
		}
		return fmt.Errorf("no %q in %q", text, p.output.String())
	})
	return at
}

// Type sends bytes as if they were typed.
func (p *PTY) Type(text string) {
	p.t.Helper()
	_, err := p.master.WriteString(text)
	must(p.t, err)
}

// Close hangs up, as a dropped SSH connection does.
func (p *PTY) Close() { p.master.Close() }

// Wait returns the exit status, which is -1 after a fatal signal.
func (p *PTY) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Timeout):
		p.t.Fatal("the program is still running")
	}
	return p.cmd.ProcessState.ExitCode()
}
