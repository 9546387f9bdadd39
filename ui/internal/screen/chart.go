package screen

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// topic is what one chart is about.
type topic struct {
	// ofJob is the figure that is drawn for a job's ranks, and ofMachine the one for the GPUs when no job is selected.
	ofJob, ofMachine figure.ID
	hue              draw.Hue
	// spare marks one that only fills a large pane. The chart key passes over it.
	spare bool
	// needsJob marks one that has no ofMachine.
	needsJob bool
}

// utilizationHue is shared with the rows' sparklines.
const utilizationHue = draw.Green

// topics are in order of worth.
var topics = []topic{
	{ofJob: figure.RankMemory, ofMachine: figure.GPUMemoryUsed, hue: draw.Blue},
	{ofJob: figure.RankUtilization, ofMachine: figure.GPUUtilization, hue: utilizationHue},
	{ofJob: figure.JobStepTime, hue: draw.Olive, needsJob: true},
	{ofJob: figure.GPUPower, ofMachine: figure.GPUPower, hue: draw.Violet},
	{ofJob: figure.GPUTemperature, ofMachine: figure.GPUTemperature, hue: draw.Rose},
	{ofJob: figure.RankHostRAM, ofMachine: figure.HostRAMUsed, hue: draw.Teal},
	{ofJob: figure.GPUNVLinkTraffic, ofMachine: figure.GPUNVLinkTraffic, hue: draw.Blue},
	{ofJob: figure.GPUPCIeTraffic, ofMachine: figure.GPUPCIeTraffic, hue: draw.Violet},
	{ofJob: figure.RankCPU, ofMachine: figure.HostCPU, hue: draw.Olive, spare: true},
}

func (sc *Scene) figureOf(t topic) figure.ID {
	if sc.job == nil {
		return t.ofMachine
	}
	if t.ofJob == figure.RankHostRAM && sc.showsRAMLimit(sc.job) {
		return figure.RankRAMUsed
	}
	return t.ofJob
}

// ramLeads is true where RAM is the selected job's trouble, and the user has chosen no chart.
func (sc *Scene) ramLeads() bool {
	if sc.firstTopic.Known() || sc.job == nil {
		return false
	}
	isForecast := func(f state.Finding) bool {
		return f.JobID == sc.job.ID && f.Traits.OfHostRAM && f.Severity > state.Info && !f.FullAt.IsZero()
	}
	return diedOfRAM(sc.job) || slices.ContainsFunc(sc.Findings, isForecast)
}

// chartTopics returns those that have values, as indices of topics. The user's choice is first, and spare ones last.
func (sc *Scene) chartTopics() []int {
	var turning, spare []int
	first := sc.firstTopic.Or(0)
	for i := range topics {
		at := (first + i) % len(topics)
		switch {
		case topics[at].needsJob && sc.job == nil:
		case !sc.hasValues(sc.figureOf(topics[at])):
		case topics[at].spare:
			spare = append(spare, at)
		case topics[at].ofJob == figure.RankHostRAM && sc.ramLeads():
			turning = slices.Insert(turning, 0, at)
		default:
			turning = append(turning, at)
		}
	}
	return append(turning, spare...)
}

// shownTopics are the chartTopics that may be drawn together. A chart reads the history of every rank, so in a very
// large job more than one would slow the keys. The chart key still reaches the others.
func (sc *Scene) shownTopics() []int {
	const maxRanksForGrid = 256
	order := sc.chartTopics()
	if sc.job != nil && len(sc.job.Ranks) > maxRanksForGrid {
		return order[:min(len(order), 1)]
	}
	return order
}

func (sc *Scene) hasValues(id figure.ID) bool {
	hasBegun := func(history series.Series) bool {
		_, begun := history.Start()
		return begun
	}
	if sc.job == nil {
		return slices.ContainsFunc(sc.machineTraces(id), func(t draw.Trace) bool { return hasBegun(t.History) })
	}
	for i := range sc.job.Ranks {
		if hasBegun(sc.HistoryOf(sc.job, &sc.job.Ranks[i], id)) {
			return true
		}
	}
	return false
}

func (s *Session) turnChart() {
	if s.scene.State == nil {
		return
	}
	order := s.scene.chartTopics()
	if len(order) < 2 || topics[order[1]].spare {
		s.message = "No other figure has values."
		return
	}
	s.firstTopic = opt.Of(order[1])
}

// chartOf leaves the size, and the time ahead, to the grid.
func (sc *Scene) chartOf(t topic, isFirst bool) draw.Chart {
	id := sc.figureOf(t)
	title := draw.Indent(1)
	if isFirst && sc.job != nil {
		title.Add(draw.Strong, sc.shortJobName()).Space(2)
	}
	if id == figure.JobStepTime {
		title.Add(t.hue.Style(), "Seconds per step")
	} else {
		title.Add(t.hue.Style(), figure.Get(id).Title).Add(draw.Muted, ", "+sc.Symbol(figure.Get(id).Unit))
	}
	c := draw.Chart{Hue: t.hue, Title: title, Noun: "GPU", ClockTimes: sc.isPast()}
	if sc.job == nil {
		c.Traces = sc.machineTraces(id)
		c.Scale = draw.ScaleOfHost(sc.shownHost(), id, sc.Time, sc.window)
		return c
	}
	c.Traces = sc.jobTraces(id)
	c.Epochs = sc.job.Epochs
	c.Scale = sc.scaleOf(sc.job, id)
	c.Started = sc.job.Started
	c.ClockTimes = c.ClockTimes || sc.job.End != nil
	if !sc.job.Lone {
		c.Noun = "rank"
	}
	if id == figure.RankMemory && sc.job.Previous != nil {
		c.Previous = sc.job.Previous
		c.Scale = c.Scale.Holding(c.Previous, c.Started)
	}
	return c
}

func (sc *Scene) shortJobName() string {
	if sc.job.Lone {
		return "pid " + humanize.RankPID(&sc.job.Ranks[0])
	}
	return sc.job.Label
}

// machineTraces has one for each GPU, or one for the host.
func (sc *Scene) machineTraces(id figure.ID) []draw.Trace {
	h := sc.shownHost()
	f := figure.Get(id)
	if f.Scope() == figure.OfHost {
		return []draw.Trace{{Number: draw.Unnumbered, History: h.History.Of(id), Now: f.InHost(&h.Load).Get(), Selected: true}}
	}
	traces := make([]draw.Trace, len(h.GPUs))
	for i := range h.GPUs {
		g := &h.GPUs[i]
		isSelected := len(h.GPUs) == 1 || sc.other != nil && sc.other.gpus[0] == g.Index
		traces[i] = draw.Trace{Number: g.Index, History: g.History.Of(id), Now: f.InGPU(&g.GPU).Get(), Selected: isSelected}
	}
	return traces
}

// jobTraces has one for each rank, or one for the whole job.
func (sc *Scene) jobTraces(id figure.ID) []draw.Trace {
	if id == figure.RankRAMUsed {
		return sc.ramTraces()
	}
	f := figure.Get(id)
	if f.Scope() != figure.OfJob {
		return sc.rankTraces(id)
	}
	t := draw.Trace{Number: draw.Unnumbered, History: sc.job.History.Of(id), Selected: true}
	if sc.job.End == nil {
		t.Now = f.InJob(&sc.job.JobFigures).Get()
	}
	return []draw.Trace{t}
}

func (sc *Scene) rankTraces(id figure.ID) []draw.Trace {
	traces := make([]draw.Trace, 0, len(sc.job.Ranks))
	isOfCard := figure.Get(id).Scope() == figure.OfGPU
	for i := range sc.job.Ranks {
		r := &sc.job.Ranks[i]
		if isOfCard && r.Gone && sc.job.End == nil { // its card's figures are no longer its own
			continue
		}
		notes := sc.notes.Of(sc.job, r)
		t := draw.Trace{Number: r.Number, History: sc.HistoryOf(sc.job, r, id), Selected: r == sc.rank, Flag: plotStyle(notes, draw.Plain)}
		if id == figure.RankMemory {
			t.Flag = memoryStyle(notes, draw.Plain)
			t.FlagIsOfFigure = true
		}
		if sc.job.End == nil {
			t.Now = sc.FigureOf(sc.job, r, id)
		}
		if sc.job.Lone {
			t.Number = draw.Unnumbered
		}
		if sc.job.Lone && isOfCard && len(r.GPUs) > 0 {
			t.Number = r.GPUs[0]
		}
		if id == figure.RankMemory && !sc.rewound { // only the latest forecast is kept
			t.FullAt = forecast(list.Filter(notes, func(n state.Note) bool { return !n.Traits.OfHostRAM }), sc.Time)
			t.FullValue = r.CeilingBytes.Or(0)
		}
		traces = append(traces, t)
	}
	// Where every rank is flagged, only the selected one is marked, or none would stand out.
	if sc.rank != nil && !slices.ContainsFunc(traces, func(t draw.Trace) bool { return t.Flag == draw.Plain }) {
		for i := range traces {
			if !traces[i].Selected {
				traces[i].Flag = draw.Plain
				traces[i].FullAt = time.Time{}
			}
		}
	}
	return traces
}

// forecast is when the worst note that looks ahead has its memory full, or zero.
func forecast(notes []state.Note, now time.Time) time.Time {
	for _, note := range notes {
		if note.FullAt.After(now) {
			return note.FullAt
		}
	}
	return time.Time{}
}
