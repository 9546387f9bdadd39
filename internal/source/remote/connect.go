package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/source"
)

const (
	minRetryWait = time.Second
	maxRetryWait = time.Minute
	// A connection that has been silent for this long beyond an interval is made anew.
	silenceLimit = 45 * time.Second
	// A host that sends faster than this is made to wait.
	minSampleSpacing = 20 * time.Millisecond

	maxBannerBytes = 1 << 20
	maxLineBytes   = 2 << 20
	maxStderrBytes = 1024
)

// keepConnected retries with back-off until the context ends.
func (l *link) keepConnected(ctx context.Context, h *Hub) {
	for wait := minRetryWait; ; wait = min(2*wait, maxRetryWait) {
		began := time.Now()
		reason := l.connect(ctx, h)
		slog.Debug("link closed", "host", l.name, "after", time.Since(began), "error", reason)
		l.fail(reason)
		if time.Since(began) > 2*maxRetryWait {
			wait = minRetryWait
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// connect streams until that fails, and says why it did.
func (l *link) connect(ctx context.Context, h *Hub) string {
	h.connected.RLock()
	defer h.connected.RUnlock()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	program := remoteProgram(h.OwnPath, h.RemoteCommand, h.Interval)
	if h.NoStacks {
		program = append(program, "--no-stacks")
	}
	cmd := h.Transport(ctx, l.name, program)
	watchdog := time.AfterFunc(h.Interval+silenceLimit, hangUp)
	defer watchdog.Stop()
	heard := func() { watchdog.Reset(h.Interval + silenceLimit) }
	stderr := tail{onSlow: func() {
		heard()
		l.noteSlow()
		h.Pulse.NoteSlow()
	}}
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe() // held open: the remote end exits when it closes
	if err != nil {
		return err.Error()
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err.Error()
	}
	if err := cmd.Start(); err != nil {
		return err.Error()
	}
	context.AfterFunc(ctx, func() {
		_ = stdin.Close()
		_ = stdout.Close()
	})
	err = l.stream(stdout, heard)
	timedOut := ctx.Err() != nil
	if errors.Is(err, io.EOF) {
		watchdog.Reset(time.Second) // let it tell its exit status
	} else {
		hangUp()
	}
	status := cmd.Wait()
	switch {
	case timedOut:
		return "it does not answer"
	case errors.Is(err, recording.ErrNewerFormat):
		return "its ddptop is newer than this one"
	case !errors.Is(err, io.EOF):
		return "it sent bad data: " + err.Error()
	}
	return h.explainExit(l.name, status, lastLine(stderr.bytes))
}

func (h *Hub) explainExit(host string, status error, lastWords string) string {
	remedy := fmt.Sprintf("ssh %s mkdir -p .local/bin && scp %s %s:.local/bin/ddptop", host, shellQuote(h.OwnPath), host)
	var exit *exec.ExitError
	switch {
	case errors.As(status, &exit) && exit.ExitCode() == exitNotFound:
		return "ddptop is not installed there. Copy it: " + remedy
	case isRefusedSrunFlag(lastWords):
		return "--slurm needs Slurm " + oldestSlurm + " or later, and this srun refused a flag"
	case strings.Contains(lastWords, "unknown command") || strings.Contains(lastWords, "unknown flag"):
		return "its ddptop is too old. Copy this one: " + remedy
	}
	lastWords, _, _ = strings.Cut(strings.TrimPrefix(lastWords, "ddptop: "), ". To see ddptop")
	return cmp.Or(lastWords, "the connection closed")
}

func (l *link) stream(stdout io.Reader, heard func()) error {
	content := bufio.NewReader(stdout)
	if err := skipBanner(content); err != nil {
		return err
	}
	decoder := recording.NewDecoder(content)
	decoder.LimitLines(maxLineBytes)
	var clock clockShift
	for {
		began := time.Now()
		s, err := decoder.Next()
		if err != nil {
			return err
		}
		slog.Debug("link", "host", l.name, "waited", time.Since(began), "error", s.Err)
		heard()
		l.deliver(clock.apply(s, time.Now()))
		time.Sleep(minSampleSpacing)
	}
}

// skipBanner drops what a login script prints before the stream, even if that ends in mid-line.
func skipBanner(r *bufio.Reader) error {
	for range maxBannerBytes {
		next, err := r.Peek(len(recording.Marker))
		if err != nil {
			return err
		}
		if bytes.Equal(next, []byte(recording.Marker)) {
			return nil
		}
		_, _ = r.Discard(1)
	}
	return errors.New("no ddptop stream in its first MiB")
}

// tail keeps the end of a host's stderr, and passes on its word of a slow driver.
type tail struct {
	bytes  []byte
	onSlow func()
}

func (t *tail) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(source.SlowNotice)) {
		t.onSlow()
	}
	t.bytes = append(t.bytes, p...)
	t.bytes = t.bytes[max(len(t.bytes)-maxStderrBytes, 0):]
	return len(p), nil
}
