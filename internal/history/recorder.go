package history

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// backlogLooks may wait for a slow disk before looks are dropped.
	backlogLooks  = 30
	retryAfter    = time.Minute
	closePatience = time.Second
	tidyPeriod    = 5 * time.Minute
)

var errStalled = errors.New("the disk does not answer")

// Recorder writes history from a goroutine of its own, so that a stalled mount holds up nothing else.
type Recorder struct {
	folder  Folder
	writer  string
	looks   chan look
	closing chan struct{}
	done    chan struct{}
	problem atomic.Pointer[string]
	tidying atomic.Bool

	// The goroutine's own:
	open     map[string]*openFile
	failedAt time.Time
	tidiedAt time.Time
}

type look struct {
	samples []sample.Sample
	state   *state.State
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
func (f Folder) Record() *Recorder {
	r := &Recorder{
		folder: f, writer: fmt.Sprintf("%08x", rand.Uint32()), open: map[string]*openFile{},
		looks: make(chan look, backlogLooks), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go r.run()
	return r
}

// Write never blocks. The State is only for the index of jobs.
func (r *Recorder) Write(samples []sample.Sample, s *state.State) {
	select {
	case r.looks <- look{samples, s}:
		if len(r.looks) > backlogLooks/6 {
			r.report(errStalled)
		}
	default:
	}
}

// Problem says in one line why history is not being saved, or nothing if it is.
func (r *Recorder) Problem() string {
	if problem := r.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

// Close writes what is waiting, unless the disk takes too long.
func (r *Recorder) Close() {
	close(r.closing)
	select {
	case <-r.done:
	case <-time.After(closePatience):
		r.report(errStalled)
	}
}

func (r *Recorder) report(err error) {
	var inPath *fs.PathError
	if errors.As(err, &inPath) {
		err = inPath.Err
	}
	problem := fmt.Sprintf("History is not being saved: %v (%s).", err, r.folder)
	r.problem.Store(&problem)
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
	if len(l.samples) == 0 || time.Since(r.failedAt) < retryAfter {
		return
	}
	var err error
	for i := 0; i < len(l.samples) && err == nil; i++ {
		err = r.write(l.samples[i], l.state)
	}
	if err != nil {
		r.report(err)
		r.closeAll()
		r.failedAt = time.Now()
	} else if len(r.looks) == 0 {
		r.problem.Store(nil)
	}
	if time.Since(r.tidiedAt) >= tidyPeriod && r.tidying.CompareAndSwap(false, true) {
		r.tidiedAt = time.Now()
		go func() {
			defer r.tidying.Store(false)
			r.folder.tidy(l.samples[0].Time, capBytes, r.writer)
		}()
	}
}

func (r *Recorder) write(s sample.Sample, now *state.State) error {
	f := r.open[s.Host.Name]
	if f == nil || f.file == nil || !f.hour.Equal(s.Time.Truncate(fileSpan)) {
		var err error
		if f, err = r.rotate(f, s); err != nil {
			return err
		}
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
	f.stem, r.open[s.Host.Name] = r.folder.stem(s.Host.Name, f.named, r.writer), f
	if err := os.MkdirAll(string(r.folder), 0o700); err != nil {
		return nil, err
	}
	file, err := createPrivate(f.stem + rawSuffix)
	if err != nil {
		return nil, err
	}
	f.file, f.writer = file, recording.NewWriter(file)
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
	_ = f.writer.Close()
	if info, err := f.file.Stat(); err == nil && info.Size() == 0 { // the disk was full
		_ = os.Remove(f.file.Name())
	}
	_ = f.file.Close()
	f.file, f.writer = nil, nil
}

func (r *Recorder) closeAll() {
	for _, f := range r.open {
		f.close()
	}
}
