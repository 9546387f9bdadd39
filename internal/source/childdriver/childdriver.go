// Package childdriver reads the driver through a child process, so that a crash or a hang in NVML costs only figures.
// The parent asks with one byte, and the child answers with a Sample of GPUs alone, as a recording has it.
package childdriver

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Argument is the only one of a ddptop that is to call Serve.
const Argument = "--read-driver-for-run"

const (
	firstPause, maxPause = time.Second, time.Minute // before a child that crashed is replaced
	hurriedTimeout       = time.Second
)

// Driver is a local.Driver in a child process.
type Driver struct {
	asks    chan struct{}
	answers chan sample.Sample
	hurry   <-chan struct{}
	waiting bool // for an answer that was given up on
	last    sample.Sample
}

// Open returns once the driver has answered. The child is killed when the context ends. Once hurry is closed, Read
// waits for it only briefly.
func Open(ctx context.Context, hurry <-chan struct{}) (*Driver, error) {
	d := &Driver{asks: make(chan struct{}, 1), answers: make(chan sample.Sample, 1), hurry: hurry}
	crash.Go(func() { d.keepAnswering(ctx) })
	d.asks <- struct{}{}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case d.last = <-d.answers:
	}
	if d.last.Err != "" {
		return nil, errors.New(d.last.Err)
	}
	return d, nil
}

// Versions returns those of the last answer.
func (d *Driver) Versions() (driver, cuda string) { return d.last.Host.Driver, d.last.Host.CUDA }

// Read blocks for as long as the driver does. In a hurry, or if a new child finds no driver, it gives cards of which
// nothing is known.
func (d *Driver) Read() []sample.GPU {
	timeout := hurriedTimeout
	if d.waiting {
		timeout = 0
	} else {
		d.asks <- struct{}{}
	}
	s, answered := d.await(timeout)
	d.waiting = !answered
	if answered && s.Err == "" {
		d.last = s
		return list.Map(s.GPUs, func(g sample.GPU) sample.GPU {
			g.Rows = slices.Clone(g.Rows) // the decoder shares rows between answers, and the collector writes to them
			return g
		})
	}
	return list.Map(d.last.GPUs, func(g sample.GPU) sample.GPU {
		return sample.GPU{Index: g.Index, UUID: g.UUID, Name: g.Name, BusID: g.BusID, RowsUnavailable: true}
	})
}

func (d *Driver) await(timeoutInHurry time.Duration) (sample.Sample, bool) {
	select {
	case s := <-d.answers:
		return s, true
	case <-d.hurry:
	}
	select {
	case s := <-d.answers:
		return s, true
	case <-time.After(timeoutInHurry):
		return sample.Sample{}, false
	}
}

// keepAnswering replaces each child that fails, ever more slowly while they fail at once.
func (d *Driver) keepAnswering(ctx context.Context) {
	pause := firstPause
	for {
		began := time.Now()
		err := d.answerFromNewChild(ctx)
		slog.Debug("driver child", "error", err)
		if time.Since(began) > maxPause {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = min(2*pause, maxPause)
	}
}

func (d *Driver) answerFromNewChild(ctx context.Context) error {
	c, err := startChild(ctx)
	if err != nil {
		return err
	}
	defer c.end()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.asks:
		}
		s, err := c.ask()
		if err != nil {
			d.asks <- struct{}{} // for the next child
			return err
		}
		d.answers <- s
		if s.Err != "" {
			return errors.New(s.Err)
		}
	}
}

type child struct {
	command *exec.Cmd
	asks    io.WriteCloser
	answers *os.File
	decoder *recording.Decoder
}

func startChild(ctx context.Context) (*child, error) {
	answers, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command := exec.CommandContext(ctx, "/proc/self/exe", Argument)
	command.Args[0] = "ddptop" // by which others know that it has the GPUs open only to watch them
	command.ExtraFiles = []*os.File{theirs}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the job's signals
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return launcher.Keeps(name) // under srun, it would pass for a task
	})
	asks, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		answers.Close()
		return nil, err
	}
	return &child{command, asks, answers, recording.NewDecoder(answers)}, nil
}

func (c *child) ask() (sample.Sample, error) {
	if _, err := c.asks.Write([]byte{'\n'}); err != nil {
		return sample.Sample{}, err
	}
	return c.decoder.Next()
}

func (c *child) end() {
	_ = c.command.Process.Kill()
	_ = c.command.Wait()
	c.answers.Close()
}
