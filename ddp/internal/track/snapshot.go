package track

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Snapshot returns the hosts and jobs as they are now, sharing nothing that a later look will change.
func (t *Tracker) Snapshot() *state.State {
	s := &state.State{Since: t.since, Time: t.now, Runs: t.runs}
	for _, h := range t.hosts {
		s.Origin = cmp.Or(s.Origin, h.last.Origin)
		out := h.snapshot()
		out.Limits = append(out.Limits, t.outputLimits(h)...)
		out.Limits = append(out.Limits, t.stackLimits(h)...)
		s.Hosts = append(s.Hosts, out)
	}
	s.IndexHosts()
	jobs := slices.Concat(t.ended, t.live)
	slices.SortStableFunc(jobs, byJobStart)
	s.Jobs = list.Map(jobs, (*job).snapshot)
	s.JustEnded = list.Map(t.justEnded, (*job).snapshot)
	return s
}

func (h *host) snapshot() state.Host {
	out := state.Host{
		Host: h.last.Host, Load: h.last.Load, SampledAt: h.last.Time, Err: h.err, Limits: h.limits(), History: h.history.Snapshot(),
	}
	out.Name = h.name
	out.GPUs = list.Map(h.cards, func(c *card) state.GPU {
		g := state.GPU{Host: h.name, InContainer: c.InContainer, History: c.History.Snapshot()}
		if h.err != "" {
			g.GPU = sample.GPU{Index: c.Index, UUID: c.UUID, Name: c.Name, BusID: c.BusID, Err: "its host does not answer"}
			return g
		}
		g.GPU = c.GPU.GPU
		g.Holdings = make([]state.Holding, 0, len(c.rows))
		if h.fresh { // this look has worked them out
			g.Holdings = append(g.Holdings, c.Holdings...)
		} else {
			g.Holdings = h.appendHoldings(g.Holdings, c)
		}
		return g
	})
	return out
}

func (j *job) snapshot() state.Job {
	if j.End != nil { // it changes no more
		return j.Job
	}
	out := j.Job
	out.Phase = j.phase()
	out.History = j.History.Snapshot()
	j.printing.epochsShared = true
	out.Strays = slices.Clone(j.Strays)
	out.Ranks = list.Map(j.ranks, (*rank).snapshot)
	return out
}

func (r *rank) snapshot() state.Rank {
	out := r.Rank
	out.Contexts = slices.Clone(r.Contexts)
	out.History = r.History.Snapshot()
	return out
}

// withLatest adds an item and drops the oldest beyond maxItems. It returns a new slice, since States share the old.
func withLatest[T any](items []T, latest T, maxItems int) []T {
	return slices.Concat(items[max(len(items)+1-maxItems, 0):], []T{latest})
}
