package state

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
)

// At returns s as it was at an earlier time, as far as history keeps that: memory, utilisation, findings and
// events. Every other figure is unknown.
func (s *State) At(t time.Time) *State {
	past := *s
	past.Time = t
	past.Events = keep(s.Events, func(e Event) bool { return !e.At.After(t) })
	past.Hosts = slices.Clone(s.Hosts)
	for i := range past.Hosts {
		h := &past.Hosts[i]
		h.Load, h.Err, h.GPUs = sample.Load{}, "", slices.Clone(h.GPUs)
		for j, g := range h.GPUs {
			h.GPUs[j] = g.at(t)
		}
	}
	past.Jobs = nil
	for _, j := range s.Jobs {
		if !j.Started.After(t) {
			past.Jobs = append(past.Jobs, past.jobAt(j, t))
		}
	}
	past.Findings, past.Cleared = nil, nil
	for i, f := range slices.Concat(s.Findings, s.Cleared) {
		if f.FirstSeen.After(t) || i >= len(s.Findings) && f.LastSeen.Before(t) {
			continue
		}
		// Its words change as it goes on. The event keeps those it was raised with.
		for _, e := range past.Events {
			if e.FindingKey == f.Key {
				f.Summary, f.Severity, f.FullAt = e.Text, e.Severity, time.Time{}
			}
		}
		past.Findings = append(past.Findings, f)
	}
	slices.SortStableFunc(past.Findings, WorstFirst)
	return &past
}

func bytesAt(historyMiB series.Series, t time.Time) opt.Value[int64] {
	r := historyMiB.At(t)
	return opt.If(int64(r.High)*sample.MiB, r.Known)
}

func (g GPU) at(t time.Time) GPU {
	used, util := bytesAt(g.UsedMiB, t), g.UtilHistory.At(t)
	free := opt.If(max(g.UsedBytes.Or(0)+g.FreeBytes.Or(0)-used.Or(0), 0), g.FreeBytes.Known() && used.Known())
	g.Holdings, g.GPU = nil, sample.GPU{
		Index: g.Index, UUID: g.UUID, Name: g.Name, BusID: g.BusID, RowsUnavailable: true,
		UtilPercent: opt.If((util.Low+util.High)/2, util.Known),
		Memory:      sample.Memory{TotalBytes: g.TotalBytes, UsedBytes: used, FreeBytes: free},
	}
	return g
}

func (s *State) jobAt(j Job, t time.Time) Job {
	if j.End != nil && !j.End.At.After(t) {
		return j
	}
	j.End, j.Phase, j.Helpers, j.Ranks = nil, Running, nil, slices.Clone(j.Ranks)
	for i := range j.Ranks {
		r := &j.Ranks[i]
		peak := r.HistoryMiB.Between(j.Started, t)
		*r = Rank{
			Host: r.Host, Number: r.Number, Local: r.Local, Inferred: r.Inferred, PID: r.PID, PIDInferred: r.PIDInferred, Program: r.Program,
			GPUs: r.GPUs, CeilingBytes: r.CeilingBytes, HistoryMiB: r.HistoryMiB,
			Bytes: bytesAt(r.HistoryMiB, t), PeakBytes: opt.If(int64(peak.High)*sample.MiB, peak.Known),
		}
		r.FreeBytes = opt.If(max(r.CeilingBytes.Or(0)-r.Bytes.Or(0), 0), r.Bytes.Known() && r.CeilingBytes.Known())
	}
	return j
}
