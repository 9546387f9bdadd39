package page

import (
	"maps"
	"slices"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/plain"
)

// plots are those of one job, or of the machines, over one time.
type plots struct {
	// Memory is drawn large, above the list of Events.
	Memory *plot
	Events capped[event]
	Groups []plotGroup
}

type plotGroup struct {
	Title string
	Plots []*plot
	// Level are those of figures that never changed. They open on a click.
	Level []*plot
}

// Any is false where no figure has values.
func (p plots) Any() bool { return p.Memory != nil || len(p.Groups) > 0 }

func jobPlots(s *state.State, j *state.Job, findings []state.Finding) plots {
	from, to := j.Span(s.LastSeen(j))
	t := newTimeline(from, to)
	t.markEpochs(j.Epochs)
	p := plots{Events: t.markEvents(eventsOf(s, j))}
	ranks := rankSubjects(s, j, findings)
	hosts, gpus := machineSubjects(s, j, findings)
	p.Memory = plotOf(t, figure.Get(figure.RankMemory), ranks, previousCurve(t, j))
	p.addGroup("By rank", t, rankFigures(), ranks)
	p.addGroup("Progress", t, figure.All(figure.OfJob), []subject{{name: plain.JobName(j), history: j.History}})
	p.addGroup("By GPU, whoever used it", t, figure.All(figure.OfGPU), gpus)
	p.addGroup("By host", t, figure.All(figure.OfHost), hosts)
	return p
}

// rankFigures leaves out those that are drawn elsewhere.
func rankFigures() []*figure.Figure {
	leftOut := append(slices.Collect(maps.Values(limitFigures)), figure.RankMemory)
	return list.Filter(figure.All(figure.OfRank), func(f *figure.Figure) bool { return !slices.Contains(leftOut, f.ID) })
}

// eventsOf has a job's own events, and those of its cards while it ran.
func eventsOf(s *state.State, j *state.Job) []state.Event {
	isOnItsCard := func(p state.Place) bool {
		return slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return r.Host == p.Host && slices.Contains(r.GPUs, p.GPU.Or(-1)) })
	}
	ofItsCards := map[string]bool{}
	for _, f := range s.EveryFinding() {
		if f.Traits.OfGPU && slices.ContainsFunc(f.Where, isOnItsCard) {
			ofItsCards[f.Key] = true
		}
	}
	lastSeen := s.LastSeen(j)
	return list.Filter(s.Events, func(e state.Event) bool {
		return e.JobID == j.ID || ofItsCards[e.FindingKey] && !e.At.Before(j.Started) && !e.At.After(lastSeen)
	})
}

func machinePlots(s *state.State) plots {
	if !s.Since.Before(s.Time) {
		return plots{}
	}
	t := newTimeline(s.Since, s.Time)
	p := plots{Events: t.markEvents(s.Events)}
	hosts, gpus := machineSubjects(s, nil, s.EveryFinding())
	p.addGroup("By GPU", t, figure.All(figure.OfGPU), gpus)
	p.addGroup("By host", t, figure.All(figure.OfHost), hosts)
	return p
}

func (p *plots) addGroup(title string, t *timeline, figures []*figure.Figure, subjects []subject) {
	group := plotGroup{Title: title}
	for _, f := range figures {
		drawn := plotOf(t, f, subjects, nil)
		switch {
		case drawn == nil:
		case drawn.isLevel:
			group.Level = append(group.Level, drawn)
		default:
			group.Plots = append(group.Plots, drawn)
		}
	}
	if len(group.Plots) > 0 || len(group.Level) > 0 {
		p.Groups = append(p.Groups, group)
	}
}

// previousCurve draws the previous run as if it had begun with this one.
func previousCurve(t *timeline, j *state.Job) []series.Range {
	if j.Previous == nil || len(j.Previous.Curve) == 0 {
		return nil
	}
	run := j.Previous
	curve := series.New(maxColumns)
	for _, point := range run.Curve {
		curve.Add(j.Started.Add(point.Age), point.Bytes)
	}
	last := run.Curve[len(run.Curve)-1]
	curve.Add(j.Started.Add(max(run.Ended.Sub(run.Started), last.Age)), last.Bytes)
	return t.columnsOf(curve)
}
