// Package smi is nvidia-smi's read-only command line: its table, its list, its CSV queries, -q, dmon, pmon, topo and
// nvlink, with its messages and exit codes. Whatever the real nvidia-smi would answer better goes to that, whole.
package smi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/local"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// exitInterrupted is a shell's status for a program that Ctrl-C ended.
const exitInterrupted = 130

// driver is the part of gpu.Driver that is needed here.
type driver interface {
	local.Driver
	Attributes(index int, ids ...smifield.ID) []smifield.Reading
	ListProcesses(index int, lists sample.Kinds) ([]smifield.Process, smifield.Code)
	ProcessUse(index int, since time.Time) map[int]smifield.Use
	NVLinks(index int) ([]smifield.NVLink, smifield.Code)
	PCIePath(from, to int) smifield.Reading
	Slices(index int, withFigures bool) []smifield.Slice
}

// failure is how a command ends badly. nvidia-smi's own messages go to stdout, as its do, and ours to stderr.
type failure struct {
	code           smifield.Code
	stdout, stderr string
	// handOn is set where the real nvidia-smi may do better.
	handOn bool
}

// Command is one run.
type Command struct {
	Stdout, Stderr io.Writer
	// Timeout is how long the driver may take over one call.
	Timeout time.Duration
	// NeverHandOn is for a caller that has more to do, since handing on replaces the process.
	NeverHandOn bool
}

// Run takes nvidia-smi's arguments and returns its exit code. It does not return if it hands them on.
func (c Command) Run(ctx context.Context, args []string) int {
	r, failed := parse(args)
	if failed != nil {
		failed.handOn = true // its releases differ in what they accept
	} else {
		if r.isPartial || r.action == showHelp && viaLink() {
			_ = c.handOn(args) // if it cannot be run, a part of the answer beats none
		}
		failed = c.untilCancelled(ctx, r)
	}
	if failed == nil {
		return 0
	}
	if failed.handOn && !r.hasOwnField() {
		if err := c.handOn(args); err != nil {
			failed = ownFailure(err)
		}
	}
	_, _ = io.WriteString(c.Stdout, failed.stdout)
	if failed.stderr != "" {
		_, _ = fmt.Fprintln(c.Stderr, "ddptop: "+sanitize.Clean(failed.stderr))
	}
	return int(failed.code)
}

func ownFailure(err error) *failure { return &failure{code: smifield.OtherError, stderr: err.Error()} }

// untilCancelled works apart, since neither the driver nor a full pipe can be interrupted.
func (c Command) untilCancelled(ctx context.Context, r request) *failure {
	done := make(chan *failure, 1)
	crash.Go(func() { done <- c.answer(ctx, r) })
	select {
	case failed := <-done:
		return failed
	case <-ctx.Done():
		if r.loop > 0 {
			return nil // that is how a loop ends
		}
		return &failure{code: exitInterrupted}
	}
}

func (c Command) answer(ctx context.Context, r request) *failure {
	if text := help(r.action); text != "" {
		_, failed := write(c.Stdout, text)
		return failed
	}
	pulse := &source.Pulse{}
	s, failed := within(pulse, c.Timeout, func() (*session, *failure) { return open(r, pulse) })
	if failed != nil {
		failed.handOn = failed.handOn || viaLink() // the real one waits for a driver that is slow to start
		return failed
	}
	out := c.Stdout
	if r.file != "" {
		file, err := os.Create(r.file)
		if err != nil {
			return ownFailure(err)
		}
		defer file.Close()
		out = file
	}
	header := s.header()
	due := time.Now()
	for round := 1; ; round++ {
		text, failed := within(pulse, c.Timeout, s.look)
		if failed != nil {
			return failed
		}
		gone, failed := write(out, header+text)
		if gone || failed != nil {
			return failed
		}
		header = ""
		if r.loop == 0 || round == r.rounds {
			return s.outcome()
		}
		due = due.Add(r.loop)
		if time.Until(due) < 0 { // a slow look is not made up for
			due = time.Now()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(due)):
		}
	}
}

// write reports a reader that has gone, which is no failure.
func write(out io.Writer, text string) (gone bool, failed *failure) {
	_, err := io.WriteString(out, text)
	switch {
	case err == nil:
		return false, nil
	case errors.Is(err, syscall.EPIPE):
		return true, nil
	}
	return false, ownFailure(err)
}

func within[T any](pulse *source.Pulse, limit time.Duration, work func() (T, *failure)) (T, *failure) {
	type outcome struct {
		value  T
		failed *failure
	}
	o, answered := source.Await(pulse, limit, func() outcome {
		value, failed := work()
		return outcome{value, failed}
	})
	if !answered {
		o.failed = ownFailure(errors.New("the NVIDIA driver did not answer within " + humanize.Span(limit)))
	}
	return o.value, o.failed
}

// session is a request on an open driver.
type session struct {
	request
	driver  driver
	now     func() time.Time
	nameOf  func(pid int) (string, bool)
	indexes []int
	jobs    *jobWatch
	fs      *proc.FS // opened when first needed
	// counted holds the last reading of each counter whose rise dmon shows.
	counted map[counter]counterReading
	// fault is the code of a card that could not be read.
	fault smifield.Code
}

func open(r request, pulse *source.Pulse) (*session, *failure) {
	d, err := gpu.OpenTraced(pulse.Begin)
	if err != nil {
		failed := noDriver(err)
		failed.handOn = true // it may look for the library elsewhere
		return nil, failed
	}
	s := &session{request: r, driver: d, now: time.Now}
	s.nameOf = s.processName
	return s, s.choose()
}

func noDriver(err error) *failure {
	var unavailable *gpu.UnavailableError
	if !errors.As(err, &unavailable) {
		return ownFailure(err)
	}
	f := &failure{code: smifield.Code(unavailable.Code)}
	switch f.code {
	case smifield.NoDriver:
		f.stdout = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. " +
			"Make sure that the latest NVIDIA driver is installed and running.\n\n"
	case smifield.NoLibrary:
		f.stdout = "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system. " +
			"Please make sure that the NVIDIA Display Driver is properly installed and present in your system.\n"
		f.stderr = unavailable.Reason
	default:
		f.stdout = "Failed to initialize NVML: " + meaning(f.code) + "\n"
		f.code = min(f.code, smifield.OtherError)
	}
	return f
}

// choose finds the cards that were asked for, and touches as few others as it can.
func (s *session) choose() *failure {
	if s.action == showVersion {
		return nil
	}
	none := &failure{code: smifield.NotFound, stdout: "No devices were found\n", handOn: true} // it has more ways to name one
	count := int(s.attribute(0, smifield.Count).Number)
	if count == 0 {
		return none
	}
	if s.ids == nil {
		for index := range count {
			s.indexes = append(s.indexes, index)
		}
		return nil
	}
	for _, id := range s.ids {
		id = strings.TrimSpace(id)
		index := 0
		for index < count && !s.isNamed(id, index) {
			index++
		}
		if index == count {
			return none
		}
		s.indexes = append(s.indexes, index)
	}
	return nil
}

func (s *session) isNamed(id string, index int) bool {
	const maxIndexDigits = 4
	g := sample.GPU{Index: index}
	switch {
	case strings.HasPrefix(id, "GPU-"):
		g.UUID = s.attribute(index, smifield.UUID).Text
	case strings.Contains(id, ":"):
		g.BusID = s.attribute(index, smifield.BusID).Text
	case len(id) > maxIndexDigits:
		return id == s.attribute(index, smifield.Serial).Text
	}
	return state.NamesGPU(id, g)
}

func (s *session) attribute(index int, id smifield.ID) smifield.Reading {
	return s.driver.Attributes(index, id)[0]
}

// look returns one round of output.
func (s *session) look() (string, *failure) {
	var out strings.Builder
	var failed *failure
	switch s.action {
	case showVersion:
		s.version(&out)
	case listGPUs:
		s.list(&out)
	case queryGPUs:
		s.queryGPUs(&out)
	case queryProcesses:
		failed = s.queryProcesses(&out)
	case showLog:
		s.log(&out)
	case monitorGPUs:
		s.dmon(&out)
	case monitorProcesses:
		s.pmon(&out)
	case showTopology:
		s.topology(&out)
	case showNVLinks:
		s.nvlinkStatus(&out)
	default:
		s.table(&out)
	}
	return out.String(), failed
}

// reachable returns the chosen cards that the driver gives a handle for, and says so of the others.
func (s *session) reachable(out *strings.Builder) []int {
	var indexes []int
	for _, index := range s.indexes {
		if code := s.attribute(index, smifield.Index).Code; code != smifield.OK {
			s.fault = code
			fmt.Fprintf(out, "Unable to determine the device handle for GPU%d: %s\n", index, meaning(code))
		} else {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// noteLoss catches a card that was lost after the driver gave its handle.
func (s *session) noteLoss(readings []smifield.Reading) {
	if slices.ContainsFunc(readings, func(r smifield.Reading) bool { return r.Code == smifield.Lost }) {
		s.fault = smifield.Lost
	}
}

func (s *session) outcome() *failure {
	if s.fault == smifield.OK {
		return nil
	}
	return &failure{code: min(s.fault, smifield.OtherError)}
}

func (s *session) version(out *strings.Builder) {
	release, cuda := s.driver.Versions()
	// NVML's own version is CUDA's major number and then the driver's, of which nvidia-smi shows two parts.
	library := s.attribute(0, smifield.NVMLVersion).Text
	if parts := strings.Split(library, "."); len(parts) > 2 {
		library = parts[1] + "." + parts[2]
	}
	fmt.Fprintf(out, "NVIDIA-SMI version  : %s\nNVML version        : %s\nDRIVER version      : %[1]s\nCUDA Version        : %[3]s\n",
		orNA(release), orNA(library), orNA(cuda))
}

func (s *session) writeIdentity(out *strings.Builder, index int) {
	r := s.driver.Attributes(index, smifield.Name, smifield.UUID)
	fmt.Fprintf(out, "GPU %d: %s (UUID: %s)\n", index, orNA(r[0].Text), orNA(r[1].Text))
}

func (s *session) list(out *strings.Builder) {
	for _, index := range s.reachable(out) {
		s.writeIdentity(out, index)
		for _, slice := range s.driver.Slices(index, false) {
			_, profile, _ := strings.Cut(slice.Name, "MIG ")
			fmt.Fprintf(out, "  MIG %-11s Device %2d: (UUID: %s)\n", orNA(profile), slice.Device, orNA(slice.UUID))
		}
	}
}
