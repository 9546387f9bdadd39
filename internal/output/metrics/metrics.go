// Package metrics serves a State to Prometheus. Scripts and alerts depend on these names and labels.
package metrics

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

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

	gpuUsed, gpuTotal, gpuUtil, gpuUp, rankMemory, rankStray, jobInfo, findings, age *prometheus.Desc
}

// New returns an Exporter of States that come once an interval.
func New(interval time.Duration) *Exporter {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("ddptop_"+name, help, labels, nil)
	}
	return &Exporter{
		started: time.Now(), staleAfter: interval + time.Minute,
		gpuUsed:    describe("gpu_memory_used_bytes", "Used GPU memory, as nvidia-smi counts it.", "gpu", "uuid"),
		gpuTotal:   describe("gpu_memory_total_bytes", "Total GPU memory.", "gpu", "uuid"),
		gpuUtil:    describe("gpu_utilization_ratio", "Share of time in which any kernel ran.", "gpu", "uuid"),
		gpuUp:      describe("gpu_up", "1 if the GPU can be read, 0 if it is lost.", "gpu", "uuid"),
		rankMemory: describe("rank_memory_bytes", "Memory that a rank holds on its own GPUs.", "job_id", "rank"),
		rankStray:  describe("rank_stray_bytes", "Memory that a rank and its workers hold on other GPUs.", "job_id", "rank"),
		jobInfo: describe("job_info", "1 for each job that has not ended.",
			"job_id", "user", "launcher", "script", "world_size", "slurm_job_id"),
		findings: describe("findings", "Findings that stand. job_id is empty for those of no job.", "job_id", "kind", "severity"),
		age:      describe("sample_age_seconds", "Time since the driver last answered."),
	}
}

// Update may be called from any goroutine.
func (e *Exporter) Update(s *state.State) { e.latest.Store(s) }

// Describe is for prometheus.Collector.
func (e *Exporter) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{e.gpuUsed, e.gpuTotal, e.gpuUtil, e.gpuUp, e.rankMemory, e.rankStray, e.jobInfo, e.findings, e.age} {
		out <- d
	}
}

type gauges chan<- prometheus.Metric

func (g gauges) set(d *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(d, err)
	}
	g <- metric
}

func (g gauges) setIfKnown(d *prometheus.Desc, value opt.Value[int64], labels ...string) {
	if known, ok := value.Get(); ok {
		g.set(d, float64(known), labels...)
	}
}

// Collect is for prometheus.Collector.
func (e *Exporter) Collect(metrics chan<- prometheus.Metric) {
	out, s, since := gauges(metrics), e.latest.Load(), e.started
	if s != nil {
		since = s.Time
	}
	if out.set(e.age, time.Since(since).Seconds()); s == nil || time.Since(since) > e.staleAfter {
		return
	}
	for _, h := range s.Hosts {
		for _, g := range h.GPUs {
			e.collectGPU(out, g)
		}
	}
	for i := range s.Jobs {
		if j := &s.Jobs[i]; !j.Lone && j.End == nil {
			e.collectJob(out, j)
		}
	}
	counts := map[[3]string]float64{}
	for _, f := range s.Findings {
		id := ""
		if j := s.Job(f.JobID); j != nil && j.End != nil && s.Time.Sub(j.End.At) > deathLingers {
			continue
		} else if j != nil && !j.Lone {
			id = j.ID
		}
		counts[[3]string{id, string(f.Kind), f.Severity.String()}]++
	}
	for labels, count := range counts {
		out.set(e.findings, count, labels[:]...)
	}
}

func (e *Exporter) collectGPU(out gauges, g state.GPU) {
	index, up := strconv.Itoa(g.Index), 1.0
	if g.Err != "" {
		up = 0
	}
	out.set(e.gpuUp, up, index, g.UUID)
	out.setIfKnown(e.gpuUsed, g.UsedBytes, index, g.UUID)
	out.setIfKnown(e.gpuTotal, g.TotalBytes, index, g.UUID)
	if percent, known := g.UtilPercent.Get(); known {
		out.set(e.gpuUtil, float64(percent)/100, index, g.UUID)
	}
}

func (e *Exporter) collectJob(out gauges, j *state.Job) {
	world := ""
	if size, known := j.WorldSize.Get(); known {
		world = strconv.Itoa(size)
	}
	out.set(e.jobInfo, 1, j.ID, j.User, j.Launcher, humanize.First(j.Title), world, j.SlurmJob)
	for i, r := range j.Ranks {
		if i == 0 || j.Ranks[i-1].Number != r.Number { // a repeated series would fail the whole scrape
			out.setIfKnown(e.rankMemory, r.Bytes, j.ID, strconv.Itoa(r.Number))
			out.setIfKnown(e.rankStray, r.StrayBytes, j.ID, strconv.Itoa(r.Number))
		}
	}
}

// Serve answers on the listener until the context ends.
func (e *Exporter) Serve(ctx context.Context, listener net.Listener) error {
	const mostScrapes = 16
	registry := prometheus.NewRegistry()
	if err := registry.Register(e); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostScrapes}))
	routes.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
