// Package metrics serves a State to Prometheus. Scripts and alerts depend on these names and labels.
//
// It does without net/http and Prometheus's client library. Nearly all of the binary is resident in every command,
// and those two, with their TLS and protocol buffers, would add a fifth to the live view's memory.
package metrics

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// deathLingers is how long an ended job's job_died stays, which is long enough for an alert to fire.
const deathLingers = 5 * time.Minute

// Exporter answers scrapes from the latest State that it was given, so a scrape never waits for the driver.
type Exporter struct {
	latest  atomic.Pointer[state.State]
	started time.Time
	// staleAfter is the age at which figures count as unknown, and are left out.
	staleAfter time.Duration
}

// The metrics that have labels of their own.
var (
	jobInfo = describe("job_info", "1 for each job that has not ended.",
		"job_id", "user", "launcher", "script", "world_size", "slurm_job_id")
	findings  = describe("findings", "Findings that stand. job_id is empty for those of no job.", "job_id", "kind", "severity")
	sampleAge = describe("sample_age_seconds", "Time since the driver last answered.")
)

// New returns an Exporter of States that come once an interval.
func New(interval time.Duration) *Exporter {
	return &Exporter{started: time.Now(), staleAfter: interval + time.Minute}
}

// Update may be called from any goroutine.
func (e *Exporter) Update(s *state.State) { e.latest.Store(s) }

// Gauges returns every metric that a scrape may hold.
func (e *Exporter) Gauges() []*Gauge {
	return slices.Concat([]*Gauge{jobInfo, findings, sampleAge}, ofHost.gauges, ofGPU.gauges, ofJob.gauges, ofRank.gauges)
}

func (e *Exporter) collect() gauges {
	out := gauges{}
	s := e.latest.Load()
	if s == nil {
		out.set(sampleAge, time.Since(e.started).Seconds())
		return out
	}
	age := time.Since(s.Time)
	out.set(sampleAge, age.Seconds())
	if age > e.staleAfter {
		return out
	}
	for _, h := range s.Hosts {
		ofHost.collect(out, &h)
		for _, g := range h.GPUs {
			ofGPU.collect(out, &g, strconv.Itoa(g.Index), g.UUID)
		}
	}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		if !j.Lone && j.End == nil {
			collectJob(out, s, j)
		}
	}
	collectFindings(out, s)
	return out
}

func collectJob(out gauges, s *state.State, j *state.Job) {
	world := ""
	if size, known := j.WorldSize.Get(); known {
		world = strconv.Itoa(size)
	}
	out.set(jobInfo, 1, j.ID, j.User, j.Launcher, humanize.First(j.Title), world, j.SlurmJob)
	told := *j
	told.Progress = opt.If(s.ProgressOf(j), j.Progress.Known())
	ofJob.collect(out, &told, j.ID)
	for i := range j.Ranks {
		r := &j.Ranks[i]
		if i > 0 && j.Ranks[i-1].Number == r.Number { // a series has one value
			continue
		}
		ofRank.collect(out, r, j.ID, strconv.Itoa(r.Number))
	}
}

func collectFindings(out gauges, s *state.State) {
	type labels struct{ jobID, kind, severity string }
	counts := map[labels]float64{}
	for _, f := range s.Findings {
		j := s.Job(f.JobID)
		if j != nil && j.End != nil && s.Time.Sub(j.End.At) > deathLingers {
			continue
		}
		key := labels{kind: string(f.Kind), severity: f.Severity.String()}
		if j != nil && !j.Lone {
			key.jobID = j.ID
		}
		counts[key]++
	}
	for key, count := range counts {
		out.set(findings, count, key.jobID, key.kind, key.severity)
	}
}
