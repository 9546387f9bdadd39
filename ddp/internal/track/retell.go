package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

// retell takes a Sample of a training log. It has no processes to group and nothing to measure: a run's first Sample
// gives its start, and its second gives a job that has ended. What tables of the same file have shown stays as it is.
func (t *Tracker) retell(s *sample.Sample) {
	h := t.host(s.Host.Name)
	if h.looks == 0 {
		h.last = *s
		t.now = s.Time
		t.since = cmp.Or(t.since, s.Time)
	}
	if len(s.Exits) == 0 {
		h.runBegan = s.Time
		return
	}
	j := t.newJob(launch{&group.Launch{Host: s.Host, Key: "log " + s.Time.UTC().String()}, h})
	j.Origin = s.Origin
	j.Launcher = state.UnknownLauncher
	j.Program = &sample.Program{}
	j.Started = cmp.Or(h.runBegan, s.Time)
	j.MayBeAnother = slices.ContainsFunc(slices.Concat(t.live, t.ended), func(other *job) bool {
		return !other.Lone && other.lastLaunch.host == h
	})
	j.Label = t.labelFor(j)
	for _, output := range s.Outputs {
		printed, known := output.Progress.Get()
		j.Output = opt.Of(output)
		j.Progress = opt.If(state.Progress{Progress: printed}, known)
	}
	j.endAsTold(joblog.Judge(s.Exits[0].Log), h, s.Time)
	t.report(j, state.Moment{Now: s.Time})
	t.ended = append(t.ended, j)
	t.retireEnded()
}

func (j *job) endAsTold(verdict state.Verdict, h *host, at time.Time) {
	j.End = &state.End{At: at, Position: j.Position(), Verdict: verdict}
	if verdict.Cause.Failed() {
		j.Death = j.blame(verdict, nil, h, at)
	}
}
