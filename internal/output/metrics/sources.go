package metrics

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// source is where the value of a metric is found in a host, a GPU, a job or a rank.
type source[T any] struct {
	name, help string
	read       func(*T) opt.Value[float64]
}

// Each has its rows of the table of figures, and these facts, which have no history and so no row there.
var (
	ofHost = newFamily(figure.OfHost, inHost, nil, []source[state.Host]{
		{"host_cpus", "Logical CPUs that are online.",
			func(h *state.Host) opt.Value[float64] { return count(h.CPUs) }},
	})
	ofGPU = newFamily(figure.OfGPU, inGPU, []string{"gpu", "uuid"}, []source[state.GPU]{
		{"gpu_up", "1 if the GPU can be read, 0 if it is lost.", isUp},
		{"gpu_power_limit_watts", "The most power that the card may draw.",
			func(g *state.GPU) opt.Value[float64] { return inBaseUnit(figure.MilliWatts, g.PowerCapMilliW) }},
		{"gpu_pcie_max_generation", "The highest PCIe generation of this card in this slot.",
			func(g *state.GPU) opt.Value[float64] { return count(g.PCIe.MaxGeneration) }},
		{"gpu_pcie_max_width", "The most PCIe lanes of this card in this slot.",
			func(g *state.GPU) opt.Value[float64] { return count(g.PCIe.MaxWidth) }},
		{"gpu_nvlinks", "NVLinks that the card has.",
			func(g *state.GPU) opt.Value[float64] { return count(g.NVLinks.Count) }},
	})
	ofJob = newFamily(figure.OfJob, inJob, []string{"job_id"}, []source[state.Job]{
		{"job_epochs", "The number of epochs that a job says it has.",
			func(j *state.Job) opt.Value[float64] { return count(progressOf(j).Epochs) }},
		{"job_steps", "The number of steps that a job says its epoch, or its run, has.",
			func(j *state.Job) opt.Value[float64] { return count(progressOf(j).Steps) }},
		{"job_loss", "The loss that a job last printed. Absent while that is nan or inf.",
			func(j *state.Job) opt.Value[float64] { return progressOf(j).Loss }},
		{"job_remaining_seconds", "The time that the rest of a job takes at its pace. Absent while it is not moving.", timeLeft},
		{"job_progress_timestamp_seconds", "When a job was first seen at the epoch and step that it last printed.", progressTime},
		{"job_energy_joules", "The whole draw of a job's GPUs, for as long as that was seen.",
			func(j *state.Job) opt.Value[float64] { return opt.If(j.Energy.Joules, j.Energy.Known()) }},
	})
	ofRank = newFamily(figure.OfRank, inRank, []string{"job_id", "rank"}, []source[state.Rank]{
		{"rank_cpu_allowed_ratio", "Cores that affinity and quota allow a rank and its workers. Ranks may share them.",
			func(r *state.Rank) opt.Value[float64] { return inBaseUnit(figure.Percent, r.AllowedCPUPercent()) }},
	})
)

func inHost(f *figure.Figure, h *state.Host) figure.Field { return f.InHost(&h.Load) }
func inGPU(f *figure.Figure, g *state.GPU) figure.Field   { return f.InGPU(&g.GPU) }
func inJob(f *figure.Figure, j *state.Job) figure.Field   { return f.InJob(&j.JobFigures) }
func inRank(f *figure.Figure, r *state.Rank) figure.Field { return f.InRank(&r.RankFigures) }

// family is the metrics of one scope, with a gauge for each source.
type family[T any] struct {
	sources []source[T]
	gauges  []*Gauge
}

func newFamily[T any](scope figure.Scope, find func(*figure.Figure, *T) figure.Field, labels []string, sources []source[T]) family[T] {
	for _, f := range figure.All(scope) {
		if f.Metric.Name != "" {
			read := func(of *T) opt.Value[float64] { return inBaseUnit(f.Unit, find(f, of).Get()) }
			sources = append(sources, source[T]{f.Metric.Name, f.Metric.Help, read})
		}
	}
	out := family[T]{sources: sources}
	for _, s := range sources {
		out.gauges = append(out.gauges, describe(s.name, s.help, labels...))
	}
	return out
}

// collect leaves out what is unknown.
func (f family[T]) collect(out gauges, of *T, labels ...string) {
	for i, s := range f.sources {
		if value, known := s.read(of).Get(); known {
			out.set(f.gauges[i], value, labels...)
		}
	}
}

func inBaseUnit[N int | int64](unit figure.Unit, value opt.Value[N]) opt.Value[float64] {
	return opt.If(unit.InBaseUnit(int64(value.Or(0))), value.Known())
}

func count(value opt.Value[int]) opt.Value[float64] { return inBaseUnit(figure.Count, value) }

// isUp is unknown for a card that the user may not open.
func isUp(g *state.GPU) opt.Value[float64] {
	if g.Err != "" {
		return opt.If(0.0, !g.Denied)
	}
	return opt.If(1.0, !g.Denied)
}

func progressOf(j *state.Job) state.Progress { return j.Progress.Or(state.Progress{}) }

func timeLeft(j *state.Job) opt.Value[float64] {
	left, known := progressOf(j).Left.Get()
	return opt.If(left.Seconds(), known)
}

func progressTime(j *state.Job) opt.Value[float64] {
	at := progressOf(j).At
	return opt.If(at.Sub(time.Unix(0, 0)).Seconds(), !at.IsZero())
}
