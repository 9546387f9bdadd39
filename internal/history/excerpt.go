package history

import (
	"slices"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Excerpt cuts looks down to some jobs, so that a recording of them tells nothing of anyone else's.
type Excerpt struct {
	Filter   state.Filter
	before   map[string]map[int]bool
	redactor recording.Redactor
}

// Of returns the part of a look that concerns the jobs, given the State that it led to. It is empty while
// none of them runs, except for the look that shows their end, or where only GPUs are named.
func (e *Excerpt) Of(look []sample.Sample, s *state.State) []sample.Sample {
	now := pidsOf(e.Filter.Apply(s))
	var kept []sample.Sample
	for _, one := range look {
		pids := now[one.Host.Name]
		former := e.before[one.Host.Name]
		if pids == nil && former == nil && (len(e.Filter.Jobs) > 0 || e.Filter.User != "") {
			continue
		}
		concerns := func(pid int) bool { return pids[pid] || former[pid] }
		part := recording.Narrow(one, concerns)
		part.GPUs = slices.DeleteFunc(part.GPUs, func(g sample.GPU) bool { return len(g.Rows) == 0 && !e.Filter.KeepsGPU(g) })
		kept = append(kept, e.redactor.Redact(part, func(p *sample.Program) bool { return concerns(p.PID) }))
		if e.before == nil {
			e.before = map[string]map[int]bool{}
		}
		e.before[one.Host.Name] = pids
	}
	return kept
}

func pidsOf(s *state.State) map[string]map[int]bool {
	pids := map[string]map[int]bool{}
	add := func(host string, pid int) {
		if pids[host] == nil {
			pids[host] = map[int]bool{}
		}
		pids[host][pid] = pid > 0
	}
	isRunning := map[string]bool{}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		if j.End != nil {
			continue
		}
		isRunning[j.ID] = true
		for _, r := range j.Ranks {
			add(r.Host, r.PID.Or(0))
		}
		for _, h := range j.Helpers {
			add(h.Host, h.Program.PID)
		}
		if len(j.Helpers) == 0 && len(j.Ranks) > 0 && j.Phase == state.Starting { // between two attempts
			add(j.Ranks[0].Host, j.LauncherPID.Or(0))
		}
	}
	for _, h := range s.Hosts {
		for _, g := range h.GPUs {
			for _, held := range g.Holdings {
				if isRunning[held.JobID] {
					add(h.Name, held.DriverPID)
				}
			}
		}
	}
	return pids
}
