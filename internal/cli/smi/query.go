package smi

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/local"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	stampLayout = "2006/01/02 15:04:05.000"
	// retiringDriver is the first release known to refuse the fields marked as retired.
	retiringDriver = 590
)

// header returns what stands above the first look only.
func (s *session) header() string {
	if s.action.isMonitor() {
		return s.monitorHeader()
	}
	if len(s.fields) == 0 || s.noHeader {
		return ""
	}
	var cells []string
	for _, f := range s.fields {
		cells = append(cells, f.Header())
	}
	return strings.Join(cells, ", ") + "\n"
}

// ofCard returns a reading for each field. Those of a process are left empty.
func (s *session) ofCard(index int, fields []smifield.Field) []smifield.Reading {
	ids := make([]smifield.ID, len(fields))
	for i, f := range fields {
		ids[i] = f.ID
	}
	stamp := s.now().Format(stampLayout)
	readings := s.driver.Attributes(index, ids...)
	for i, f := range fields {
		switch {
		case f.ID == smifield.None:
			readings[i].Code = smifield.NotSupported
		case f.ID == smifield.Timestamp:
			readings[i].Text = stamp
		case f.Retired && s.release() >= retiringDriver:
			readings[i].Code = smifield.Deprecated
		}
	}
	return readings
}

func (s *session) release() int {
	major, _, _ := strings.Cut(s.attribute(0, smifield.DriverVersion).Text, ".")
	release, _ := strconv.Atoi(major)
	return release
}

func (s *session) writeRow(out *strings.Builder, readings []smifield.Reading) {
	for i, f := range s.fields {
		if i > 0 {
			out.WriteString(", ")
		}
		out.WriteString(cell(f, readings[i], !s.noUnits))
	}
	out.WriteByte('\n')
}

func (s *session) queryGPUs(out *strings.Builder) {
	for _, index := range s.reachable(out) {
		s.writeRow(out, s.ofCard(index, s.fields))
	}
}

// app is a compute process on one card.
type app struct {
	pid             int
	bytes           opt.Value[int64]
	job             string
	rank, localRank opt.Value[int]
	stray           bool
}

func (s *session) queryProcesses(out *strings.Builder) *failure {
	appsOn := s.listedApps
	if slices.ContainsFunc(s.fields, func(f smifield.Field) bool { return f.ID.OfJob() }) {
		tracked, err := s.track()
		if err != nil {
			return ownFailure(err)
		}
		appsOn = func(index int) []app { return trackedApps(tracked, index) }
	}
	for _, index := range s.reachable(out) {
		apps := appsOn(index)
		if len(apps) == 0 {
			continue
		}
		readings := s.ofCard(index, s.fields)
		for _, a := range apps {
			for i, f := range s.fields {
				if f.ID.OfProcess() {
					readings[i] = s.ofApp(a, f.ID)
				}
			}
			s.writeRow(out, readings)
		}
	}
	return nil
}

func (s *session) listedApps(index int) []app {
	var apps []app
	processes, _ := s.driver.ListProcesses(index, sample.Compute|sample.MPSClient)
	for _, p := range processes {
		apps = append(apps, app{pid: p.PID, bytes: p.Bytes})
	}
	return apps
}

func readingOf[T int | int64](value opt.Value[T]) smifield.Reading {
	if !value.Known() {
		return smifield.Reading{Code: smifield.NotSupported}
	}
	return smifield.Reading{Number: uint64(value.Or(0))}
}

func (s *session) ofApp(a app, id smifield.ID) smifield.Reading {
	switch id {
	case smifield.PID:
		return readingOf(opt.Of(a.pid))
	case smifield.ProcessName:
		if name, found := s.nameOf(a.pid); found {
			return smifield.Reading{Text: name}
		}
		return smifield.Reading{Code: smifield.NotFound}
	case smifield.ProcessMemory:
		return readingOf(a.bytes)
	case smifield.Job:
		if a.job != "" {
			return smifield.Reading{Text: a.job}
		}
	case smifield.Rank:
		return readingOf(a.rank)
	case smifield.LocalRank:
		return readingOf(a.localRank)
	case smifield.Stray:
		if a.stray {
			return smifield.Reading{Number: 1}
		}
		return smifield.Reading{}
	}
	return smifield.Reading{Code: smifield.NotSupported}
}

// processName returns what NVML gives as a name: the first word of the command line.
func (s *session) processName(pid int) (string, bool) {
	const maxBytes = 4096
	fs, err := s.openProc()
	if err != nil {
		return "", false
	}
	name := fs.FirstArg(pid)
	return sanitize.Line(sanitize.Clip(name, maxBytes)), len(name) > 0
}

func (s *session) openProc() (fs *proc.FS, err error) {
	if s.fs == nil {
		s.fs, err = proc.Open("/")
	}
	return s.fs, err
}

// jobWatch follows jobs from look to look, for the fields that nvidia-smi lacks.
type jobWatch struct {
	collector *local.Collector
	tracker   *ddp.Tracker
}

// track looks at every card, whichever were asked for: a rank's own GPU decides what is a stray on another.
func (s *session) track() (*state.State, error) {
	if s.jobs == nil {
		fs, err := s.openProc()
		if err != nil {
			return nil, err
		}
		s.jobs = &jobWatch{local.New(s.driver, fs), ddp.NewTracker()}
	}
	s.jobs.tracker.Observe(s.jobs.collector.Sample(s.now))
	return s.jobs.tracker.State(), nil
}

func trackedApps(tracked *state.State, index int) []app {
	var apps []app
	for _, h := range tracked.GPU(tracked.Hosts[0].Name, index).Holdings {
		if !h.Kinds.Computes() {
			continue
		}
		a := app{pid: h.DriverPID, bytes: h.Bytes, stray: h.Use == state.Stray}
		if job := tracked.Job(h.JobID); job != nil && !job.Lone {
			a.job = job.ID
			a.rank = h.Rank
			if at := slices.IndexFunc(job.Ranks, func(r state.Rank) bool { return opt.Of(r.Number) == h.Rank }); at >= 0 {
				a.localRank = job.Ranks[at].Local
			}
		}
		apps = append(apps, a)
	}
	return apps
}
