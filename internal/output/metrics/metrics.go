// Package metrics serves a State to Prometheus. Scripts and alerts depend on these names and labels.
//
// It does without net/http and Prometheus's client library. Nearly all of the binary is resident in every command,
// and those two, with their TLS and protocol buffers, would add a fifth to the live view's memory.
package metrics

import (
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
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

	figures                       map[figure.ID]*Gauge
	gpuUp, jobInfo, findings, age *Gauge
}

// New returns an Exporter of States that come once an interval.
func New(interval time.Duration) *Exporter {
	e := &Exporter{
		started: time.Now(), staleAfter: interval + time.Minute, figures: map[figure.ID]*Gauge{},
		gpuUp: describe("gpu_up", "1 if the GPU can be read, 0 if it is lost.", "gpu", "uuid"),
		jobInfo: describe("job_info", "1 for each job that has not ended.",
			"job_id", "user", "launcher", "script", "world_size", "slurm_job_id"),
		findings: describe("findings", "Findings that stand. job_id is empty for those of no job.", "job_id", "kind", "severity"),
		age:      describe("sample_age_seconds", "Time since the driver last answered."),
	}
	e.describeFigures(figure.OfHost)
	e.describeFigures(figure.OfGPU, "gpu", "uuid")
	e.describeFigures(figure.OfJob, "job_id")
	e.describeFigures(figure.OfRank, "job_id", "rank")
	return e
}

func (e *Exporter) describeFigures(scope figure.Scope, labels ...string) {
	for _, f := range figure.All(scope) {
		if f.Metric.Name != "" {
			e.figures[f.ID] = describe(f.Metric.Name, f.Metric.Help, labels...)
		}
	}
}

// Update may be called from any goroutine.
func (e *Exporter) Update(s *state.State) { e.latest.Store(s) }

// Gauges returns every metric that a scrape may hold.
func (e *Exporter) Gauges() []*Gauge {
	return slices.AppendSeq([]*Gauge{e.gpuUp, e.jobInfo, e.findings, e.age}, maps.Values(e.figures))
}

func (e *Exporter) collect() gauges {
	out := gauges{}
	s := e.latest.Load()
	if s == nil {
		out.set(e.age, time.Since(e.started).Seconds())
		return out
	}
	age := time.Since(s.Time)
	out.set(e.age, age.Seconds())
	if age > e.staleAfter {
		return out
	}
	for _, h := range s.Hosts {
		for _, f := range figure.All(figure.OfHost) {
			e.collectFigure(out, f, f.InHost(&h.Load))
		}
		for i := range h.GPUs {
			e.collectGPU(out, &h.GPUs[i])
		}
	}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		if !j.Lone && j.End == nil {
			e.collectJob(out, j)
		}
	}
	e.collectFindings(out, s)
	return out
}

func (e *Exporter) collectFigure(out gauges, f *figure.Figure, field figure.Field, labels ...string) {
	value, known := field.Get().Get()
	if known && e.figures[f.ID] != nil {
		out.set(e.figures[f.ID], f.Unit.InBaseUnit(value), labels...)
	}
}

func (e *Exporter) collectGPU(out gauges, g *state.GPU) {
	index := strconv.Itoa(g.Index)
	up := 1.0
	if g.Err != "" {
		up = 0
	}
	if !g.Denied { // whether such a card is up is unknown
		out.set(e.gpuUp, up, index, g.UUID)
	}
	for _, f := range figure.All(figure.OfGPU) {
		e.collectFigure(out, f, f.InGPU(&g.GPU), index, g.UUID)
	}
}

func (e *Exporter) collectJob(out gauges, j *state.Job) {
	world := ""
	if size, known := j.WorldSize.Get(); known {
		world = strconv.Itoa(size)
	}
	out.set(e.jobInfo, 1, j.ID, j.User, j.Launcher, humanize.First(j.Title), world, j.SlurmJob)
	for _, f := range figure.All(figure.OfJob) {
		e.collectFigure(out, f, f.InJob(&j.JobFigures), j.ID)
	}
	for i := range j.Ranks {
		r := &j.Ranks[i]
		if i > 0 && j.Ranks[i-1].Number == r.Number { // a series has one value
			continue
		}
		for _, f := range figure.All(figure.OfRank) {
			e.collectFigure(out, f, f.InRank(&r.RankFigures), j.ID, strconv.Itoa(r.Number))
		}
	}
}

func (e *Exporter) collectFindings(out gauges, s *state.State) {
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
		out.set(e.findings, count, key.jobID, key.kind, key.severity)
	}
}
