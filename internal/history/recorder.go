package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// stalledLooks waiting to be written mean that the disk has stalled.
	stalledLooks = 5
	retryAfter   = time.Minute
	closeTimeout = time.Second
	tidyPeriod   = 5 * time.Minute
)

var errStalled = errors.New("the disk does not answer")

// Recorder is the Sink that writes to a Folder. After an error or a panic it tries again, in new files.
type Recorder struct {
	folder  Folder
	writer  string
	trim    Trim
	looks   chan look
	closing chan struct{}
	done    chan struct{}
	problem notice
	// tidying stays set after a panic there, which tidyProblem then tells of.
	tidying     atomic.Bool
	tidyProblem notice

	// The goroutine's own:
	open     map[string]*openFile
	failedAt time.Time
	tidiedAt time.Time
}

type openFile struct {
	file    *os.File
	writer  *recording.Writer
	stem    string
	named   time.Time
	hour    time.Time
	indexed []string
}

// Record starts a Recorder. It touches the disk only once there is something to write.
func (f Folder) Record(trim Trim) *Recorder {
	r := &Recorder{
		folder: f, trim: trim, writer: fmt.Sprintf("%08x", rand.Uint32()), open: map[string]*openFile{},
		looks: make(chan look, backlogLooks), closing: make(chan struct{}), done: make(chan struct{}),
	}
	crash.Go(r.run)
	return r
}

// Write never blocks.
func (r *Recorder) Write(samples []sample.Sample, s *state.State) {
	select {
	case r.looks <- look{samples, s}:
		if len(r.looks) > stalledLooks {
			r.report(errStalled)
		}
	default:
	}
}

// Problem says in one line why history is not being kept as it should, or nothing if it is.
func (r *Recorder) Problem() string { return cmp.Or(r.problem.get(), r.tidyProblem.get()) }

// Finish is Close. The Recorder's own errors are told by Problem.
func (r *Recorder) Finish(workErr error) error {
	r.Close()
	return workErr
}

// Close writes what is waiting, unless the disk takes too long.
func (r *Recorder) Close() {
	close(r.closing)
	select {
	case <-r.done:
	case <-time.After(closeTimeout):
		r.report(errStalled)
	}
}

func (r *Recorder) report(err error) {
	var inPath *fs.PathError
	if errors.As(err, &inPath) {
		err = inPath.Err
	}
	r.problem.set("History is not being saved: %v (%s).", err, r.folder)
}

func (r *Recorder) run() {
	defer close(r.done)
	for {
		select {
		case l := <-r.looks:
			r.take(l)
		case <-r.closing:
			for len(r.looks) > 0 {
				r.take(<-r.looks)
			}
			r.closeAll()
			return
		}
	}
}

func (r *Recorder) take(l look) {
	if time.Since(r.failedAt) < retryAfter {
		return
	}
	began := time.Now()
	samples, err := r.trim.apply(l)
	if err == nil && len(samples) == 0 {
		return
	}
	if err == nil {
		err = crash.Try(func() error { return r.writeAll(samples, l.state) })
	}
	slog.Debug("recorder", "took", time.Since(began), "waiting", len(r.looks), "error", err)
	if err != nil {
		r.report(err)
		r.closeAll()
		r.failedAt = time.Now()
	} else if len(r.looks) == 0 {
		r.problem.clear()
	}
	if len(samples) > 0 {
		r.tidyIfDue(samples[0].Time)
	}
}

func (r *Recorder) tidyIfDue(now time.Time) {
	if time.Since(r.tidiedAt) < tidyPeriod || r.tidying.Load() {
		return
	}
	r.tidiedAt = time.Now()
	r.tidying.Store(true)
	crash.Go(func() { r.runTidy(func() { r.folder.tidy(now, capBytes, r.writer) }) })
}

func (r *Recorder) runTidy(tidy func()) {
	began := time.Now()
	err := crash.Contain(tidy)
	slog.Debug("tidy", "took", time.Since(began), "error", err)
	if err != nil {
		r.tidyProblem.set("Old history is not being thinned or removed: %v (%s).", err, r.folder)
		return
	}
	r.tidying.Store(false)
}

func (r *Recorder) writeAll(samples []sample.Sample, now *state.State) error {
	for _, s := range samples {
		if err := r.write(s, now); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) write(s sample.Sample, now *state.State) error {
	f := r.open[s.Host.Name]
	if f == nil || f.file == nil || !f.hour.Equal(s.Time.Truncate(fileSpan)) {
		next, err := r.rotate(f, s)
		if err != nil {
			return err
		}
		f = next
	}
	if err := f.writer.Write(s); err != nil {
		return err
	}
	return f.index(now)
}

func (r *Recorder) rotate(previous *openFile, s sample.Sample) (*openFile, error) {
	f := &openFile{named: s.Time.Truncate(time.Second), hour: s.Time.Truncate(fileSpan)}
	if previous != nil {
		previous.close()
		if !f.named.After(previous.named) { // names keep a writer's files in order, even if the clock goes back
			f.named = previous.named.Add(time.Second)
		}
	}
	f.stem = r.folder.stem(s.Host.Name, f.named, r.writer)
	r.open[s.Host.Name] = f
	if err := os.MkdirAll(string(r.folder), 0o700); err != nil {
		return nil, err
	}
	file, err := createPrivate(f.stem + rawSuffix)
	if err != nil {
		return nil, err
	}
	f.file = file
	f.writer = recording.NewWriter(file)
	return f, nil
}

func createPrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// index notes each job that runs during this file, a line each: its id, its launcher's pid and its Slurm id.
func (f *openFile) index(s *state.State) error {
	before := len(f.indexed)
	for _, j := range s.Jobs {
		if j.Lone || j.End != nil || slices.ContainsFunc(f.indexed, func(line string) bool { return strings.HasPrefix(line, j.ID) }) {
			continue
		}
		f.indexed = append(f.indexed, j.ID+" "+strconv.Itoa(j.LauncherPID.Or(0))+" "+j.SlurmJob+"\n")
	}
	if len(f.indexed) == before {
		return nil
	}
	return os.WriteFile(f.stem+indexSuffix, []byte(strings.Join(f.indexed, "")), 0o600)
}

// close drops its errors: every look was flushed, and checked, as it was written.
func (f *openFile) close() {
	if f.file == nil {
		return
	}
	_ = crash.Try(f.writer.Close) // a writer that has panicked may do so again
	removeIfEmpty(f.file)         // the disk was full
	_ = f.file.Close()
	f.file, f.writer = nil, nil
}

func (r *Recorder) closeAll() {
	for _, f := range r.open {
		f.close()
	}
}
