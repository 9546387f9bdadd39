package state

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
)

// At returns s as it was at an earlier time, as far as history keeps that: the table of figures, findings and
// events. All else is unknown.
func (s *State) At(t time.Time) *State {
	past := &State{Since: s.Since, Time: t, Origin: s.Origin, Problems: s.Problems}
	past.Events = list.Filter(s.Events, func(e Event) bool { return !e.At.After(t) })
	for _, h := range s.Hosts {
		past.Hosts = append(past.Hosts, h.at(t))
	}
	past.IndexHosts()
	for _, j := range s.Jobs {
		if !j.Started.After(t) {
			past.Jobs = append(past.Jobs, j.at(s, t))
		}
	}
	stillStood := list.Filter(s.Cleared, func(f Finding) bool { return !f.LastSeen.Before(t) })
	for _, f := range slices.Concat(s.Findings, stillStood) {
		if !f.FirstSeen.After(t) {
			past.Findings = append(past.Findings, f.asLastRaised(past.Events, t))
		}
	}
	slices.SortStableFunc(past.Findings, WorstFirst)
	return past
}

// asLastRaised gives a finding the words and places of its latest event, since its own change as it goes on.
// LastSeen becomes the time at which those words were true: t itself, if they never changed.
func (f Finding) asLastRaised(events []Event, t time.Time) Finding {
	for _, e := range slices.Backward(events) {
		if e.FindingKey != f.Key {
			continue
		}
		then := f
		if e.Raised != nil && !f.Traits.TellsOfEnd { // what is learnt later of a death is still about that death
			then = *e.Raised
			then.FirstSeen = f.FirstSeen
		}
		wordsHeld := e.Text == f.Summary && !then.LastSeen.After(t)
		if wordsHeld || f.Traits.TellsOfEnd {
			then.LastSeen = t
		}
		then.Summary = e.Text
		then.Severity = e.Severity
		then.FullAt = time.Time{}
		return then
	}
	return f
}

func (h Host) at(t time.Time) Host {
	h.Err = ""
	for _, f := range figure.All(figure.OfHost) {
		h.History.Rewind(f, f.InHost(&h.Load), t)
	}
	h.GPUs = slices.Clone(h.GPUs)
	for i := range h.GPUs {
		h.GPUs[i] = h.GPUs[i].at(t)
	}
	return h
}

func (g GPU) at(t time.Time) GPU {
	past := GPU{Host: g.Host, History: g.History, GPU: sample.GPU{
		Index: g.Index, UUID: g.UUID, Name: g.Name, BusID: g.BusID, RowsUnavailable: true,
		Memory: sample.Memory{TotalBytes: g.TotalBytes}, PowerCapMilliW: g.PowerCapMilliW,
	}}
	for _, f := range figure.All(figure.OfGPU) {
		g.History.Rewind(f, f.InGPU(&past.GPU), t)
	}
	return past
}

func (j Job) at(s *State, t time.Time) Job {
	if j.End != nil && !j.End.At.After(t) {
		return j
	}
	j.End = nil
	j.Phase = Running
	j.WarmedUp = j.WarmedUp && t.Sub(j.Started) >= WarmUp
	j.Helpers = nil
	if j.PeakStrayBytes.Or(0) > 0 { // history does not say when it came to that
		j.PeakStrayBytes = opt.Value[int64]{}
	}
	j.rewindProgress(t)
	j.Ranks = slices.Clone(j.Ranks)
	for i := range j.Ranks {
		j.Ranks[i] = j.Ranks[i].at(s.FullestGPU(&j.Ranks[i]), j.Started, t)
	}
	ComparePeers(slices.Collect(j.PresentRanks))
	return j
}

func (j *Job) rewindProgress(t time.Time) {
	for _, f := range figure.All(figure.OfJob) {
		j.History.Rewind(f, f.InJob(&j.JobFigures), t)
	}
	last := j.EpochIndexAt(t)
	// History grows coarse with age, but the list still has each epoch's start.
	if j.Epoch.Known() && last >= 0 && last+1 < len(j.Epochs) && j.Epochs[last+1].Number == j.Epochs[last].Number+1 {
		j.Epoch = opt.Of(j.Epochs[last].Number)
	}
	j.Epochs = slices.Clone(j.Epochs[:last+1])
	if last >= 0 {
		var held series.Range
		for i := range j.Ranks {
			held = held.Union(j.Ranks[i].History.Of(figure.RankMemory).Between(j.Epochs[last].Started, t))
		}
		peak := &j.Epochs[last].PeakBytes
		*peak = opt.If(min(held.High, peak.Or(0)), held.Known && peak.Known())
	}
	then, _ := j.Progress.Get()
	// Of a step that starts again with each epoch, coarse history has only the range.
	steps := j.History.Of(figure.JobStep).At(t)
	if !then.StepsAreOfRun && steps.High-steps.Low > max(steps.High/4, 1) {
		j.Step = opt.Value[int]{}
	}
	then.Epoch = j.Epoch
	then.Step = j.Step
	then.SecondsPerStep = opt.If(float64(j.StepMicros.Or(0))/1e6, j.StepMicros.Known())
	then.Loss = opt.Value[float64]{}
	then.At = t
	then.Left = then.TimeLeft()
	j.Progress = opt.If(then, j.Epoch.Known() || j.Step.Known())
}

// at takes the rank's fullest GPU as it is today, or nil.
func (r Rank) at(card *GPU, jobStarted, t time.Time) Rank {
	past := r
	past.Reading = Reading{}
	past.FreeBytes = opt.Value[int64]{}
	past.IdleSince = time.Time{}
	past.Gone = false
	past.Unreachable = false
	past.Orphaned = false
	for _, f := range figure.All(figure.OfRank) {
		r.History.Rewind(f, f.InRank(&past.RankFigures), t)
	}
	if len(r.GPUs) == 1 { // history does not say how several shared it
		past.SizeBytes = past.Bytes
	}
	peak := r.History.Of(figure.RankMemory).Between(jobStarted, t)
	past.PeakBytes = opt.If(peak.High, peak.Known)
	strays := r.History.Of(figure.RankStray).Between(jobStarted, t)
	past.PeakStrayBytes = opt.If(strays.High, strays.Known)
	var free series.Range
	if card != nil && len(card.Instances) == 0 {
		free = card.History.Of(figure.GPUMemoryFree).At(t)
	}
	switch {
	case !past.Bytes.Known():
	case free.Known:
		past.FreeBytes = opt.Of(free.Low)
	case past.CeilingBytes.Known(): // as if its neighbours held what they do today
		past.FreeBytes = opt.Of(max(past.CeilingBytes.Or(0)-past.Bytes.Or(0), 0))
	}
	return past
}
