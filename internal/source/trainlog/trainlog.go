// Package trainlog reads what a job printed, for a run that ddptop never watched.
//
// Each run gives two Samples of origin FromTrainingLog: one for its start, and one with its progress and an Exit.
// They hold no GPUs and no processes, since a log proves none. Memory does not grow with the input.
package trainlog

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// The limits on an input. The manual states them.
const (
	maxLineBytes = 8 << 10 // the rest of a line is passed over
	maxRuns      = 100     // the latest
	// maxSearchBytes is how much more is read of a file that the other reader has refused, for a first sign of training.
	maxSearchBytes = 16 << 20
)

// Options holds what a file cannot say for itself.
type Options struct {
	// Host is the name that the Samples' host gets.
	Host string
	// Location is the zone of the log's times. Nil means the local one.
	Location *time.Location
	// ReadTables reads nvidia-smi's output from the same bytes. Its error stands unless the log tells of a run.
	ReadTables func(io.Reader, func(sample.Sample)) (notes []string, err error)
}

// Read gives the Samples of any tables, and then those of each run. The notes are sentences on what was assumed.
func Read(r io.Reader, options Options, observe func(sample.Sample)) (notes []string, err error) {
	log := &log{location: cmp.Or(options.Location, time.Local)}
	lines := &lineWriter{take: log.take}
	decoded := transform.NewWriter(lines, unicode.BOMOverride(transform.Nop))
	source := &errorKeeper{r: r}
	input := io.TeeReader(source, decoded)

	tables := 0
	var lastTableAt time.Time
	notes, refusal := options.ReadTables(input, func(s sample.Sample) {
		tables++
		lastTableAt = s.Time
		// A CSV log has millions of lines, which are not worth reading twice.
		lines.isOff = lines.isOff || s.Origin == sample.FromGPULog && tables > 1000
		observe(s)
	})
	if lines.isOff || refusal != nil && tables > 0 {
		return notes, refusal
	}
	if refusal != nil {
		// The source keeps its own error, and the writers have none.
		_, _ = io.CopyN(io.Discard, input, maxSearchBytes)
		if log.hasBegun() {
			_, _ = io.Copy(io.Discard, input)
		}
	}
	_ = decoded.Close()
	lines.flush()
	runs := log.finish(tables > 0)
	if len(runs) == 0 {
		return notes, refusal
	}
	if source.err != nil {
		return nil, source.err
	}
	host := sample.Host{Name: sanitize.Line(options.Host)}
	noTime := cmp.Or(lastTableAt, time.Unix(0, 0).In(log.location))
	for _, run := range runs {
		observe(sample.Sample{Time: cmp.Or(run.began, noTime), Origin: sample.FromTrainingLog, Host: host})
		observe(run.lastSample(host, cmp.Or(run.ended, noTime)))
	}
	return append(notes, log.notes(runs)...), nil
}

func (r run) lastSample(host sample.Host, at time.Time) sample.Sample {
	return sample.Sample{
		Time: at, Origin: sample.FromTrainingLog, Host: host,
		Outputs: []sample.Output{{Source: sample.FromFile, Path: host.Name, Progress: r.progressAt(at)}},
		Exits:   []sample.Exit{{LogRead: true, Log: r.errors}},
	}
}

func (l *log) notes(runs []run) []string {
	notes := []string{"A training log shows only what was printed, so the job's ranks, GPUs and memory over time are unknown."}
	last := runs[len(runs)-1]
	if last.ended.IsZero() {
		notes = append(notes, "The job's lines give no date and time, so the times shown for it mean nothing.")
	} else {
		notes = append(notes, "A run's times are those of its first and last dated lines.")
	}
	if !last.hasEnd {
		notes = append(notes, "The log ends with no error: the job finished, is still running, or was killed without a word.")
	}
	switch {
	case l.droppedRuns > 0:
		notes = append(notes, fmt.Sprintf("The log holds %d runs, of which the last %d are shown.", l.droppedRuns+len(runs), len(runs)))
	case len(runs) > 1:
		notes = append(notes, fmt.Sprintf("The log is taken as %d runs, since it starts again after an error.", len(runs)))
	}
	return notes
}

// errorKeeper tells an input that cannot be read from one that is refused.
type errorKeeper struct {
	r   io.Reader
	err error
}

func (k *errorKeeper) Read(p []byte) (int, error) {
	if k.err != nil {
		return 0, k.err
	}
	n, err := k.r.Read(p)
	if err != io.EOF {
		k.err = err
	}
	return n, err
}

// lineWriter cuts what is written at each newline and carriage return.
type lineWriter struct {
	take  func(line string)
	line  []byte
	isOff bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	if w.isOff {
		return len(p), nil
	}
	for line := range bytes.Lines(p) {
		for redraw := range bytes.SplitAfterSeq(line, []byte("\r")) {
			text := bytes.TrimRight(redraw, "\r\n")
			isEnded := len(text) < len(redraw)
			text = bytes.Trim(text, "\x00") // a crash or logrotate leaves holes
			w.line = append(w.line, text[:min(len(text), maxLineBytes-len(w.line))]...)
			if isEnded {
				w.flush()
			}
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.line) > 0 {
		w.take(strings.ReplaceAll(string(w.line), "\u00a0", " ")) // a log that was copied from a web page has no-break spaces
	}
	w.line = w.line[:0]
}
