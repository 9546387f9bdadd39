package monitor

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source"
)

// deathsTimeout is how long the first look waits for them, so that a screen most often opens with them on it.
const deathsTimeout = 200 * time.Millisecond

// deaths shows the jobs that died before the first look. Each is played to a tracker of its own and added to the
// States after the Listeners have had them, so it alerts nobody and leaves the live tracker as it is.
type deaths struct {
	play   func(host sample.Host, run *state.Run, observe source.Observe)
	host   sample.Host
	runs   []*state.Run
	played chan death // nil before the first look
	shown  []death
}

// death is a State that has one job, with its findings and events.
type death struct {
	*state.State
	run *state.Run
}

// addTo returns live with the deaths that have been played, and that its own history lacks.
func (d *deaths) addTo(live *state.State, known *prior.Knowledge) *state.State {
	if d.played == nil && len(live.Hosts) == 1 && live.Hosts[0].Err == "" {
		d.host = live.Hosts[0].Host
		d.runs = prior.RecentDeaths(known.Runs, live.Time)
		d.start(live, known)
	}
	for len(d.played) > 0 {
		d.shown = append(d.shown, <-d.played)
	}
	d.shown = slices.DeleteFunc(d.shown, func(dead death) bool { return d.isIn(live, dead.run) })
	if slices.ContainsFunc(d.shown, func(dead death) bool { return dead.clashesWith(live) }) {
		// Its sentences hold its letter, so it takes playing them again to give it another.
		d.start(live, known)
		return d.addTo(live, known)
	}
	if len(d.shown) == 0 {
		return live
	}
	s := *live
	for _, dead := range d.shown {
		if dead.Since.Before(s.Since) {
			s.Since = dead.Since
		}
		s.Jobs = slices.Concat(dead.Jobs, s.Jobs)
		s.Findings = slices.Concat(dead.Findings, s.Findings)
		s.Cleared = slices.Concat(dead.Cleared, s.Cleared)
		s.Events = slices.Concat(dead.Events, s.Events)
	}
	slices.SortStableFunc(s.Jobs, func(a, b state.Job) int { return a.Started.Compare(b.Started) })
	slices.SortStableFunc(s.Findings, state.WorstFirst)
	slices.SortStableFunc(s.Events, func(a, b state.Event) int { return a.At.Compare(b.At) })
	return &s
}

func (d *deaths) isIn(live *state.State, run *state.Run) bool {
	return slices.ContainsFunc(live.Jobs, func(j state.Job) bool { return prior.IsRunOf(run, &j, d.host.BootID) })
}

func (dead death) clashesWith(live *state.State) bool {
	own := dead.Jobs[0]
	return slices.ContainsFunc(live.Jobs, func(j state.Job) bool { return j.ID == own.ID || !j.Lone && j.Label == own.Label })
}

func (d *deaths) start(live *state.State, known *prior.Knowledge) {
	runs := list.Filter(d.runs, func(run *state.Run) bool { return !d.isIn(live, run) })
	played := make(chan death, len(runs))
	d.played = played
	d.shown = nil
	if len(runs) == 0 {
		return
	}
	names := namesFor(runs, live, known)
	done := make(chan struct{})
	crash.Go(func() {
		defer close(done)
		for i, run := range runs {
			began := time.Now()
			var s *state.State
			err := crash.Contain(func() { s = d.replay(run, &prior.Knowledge{Jobs: names[i : i+1], Runs: known.Runs}) })
			slog.Debug("death", "job", run.ID, "took", time.Since(began), "found", s != nil, "error", err)
			if s != nil {
				renumberRanks(&s.Jobs[0], i)
				played <- death{s, run}
			}
		}
	})
	select {
	case <-done:
	case <-time.After(deathsTimeout):
	}
}

// namesFor gives each run its peaks, and an id and a letter that no other job has. That is the letter that a running
// recorder has for it, or else one from the end of the alphabet, which leaves A to the next job.
func namesFor(runs []*state.Run, live *state.State, known *prior.Knowledge) []prior.Job {
	taken := prior.Of(live, 0).Jobs
	isTaken := func(label string) bool {
		return slices.ContainsFunc(taken, func(j prior.Job) bool { return j.Label == label })
	}
	for _, run := range runs {
		name := prior.Job{Watch: prior.Watch{FreshUntil: live.Time}, ID: run.ID, Ranks: run.Ranks}
		for slices.ContainsFunc(taken, func(j prior.Job) bool { return j.ID == name.ID }) {
			name.ID += "-0"
		}
		for _, j := range known.Jobs {
			if j.Fresh(live.Time) && j.SharesProcess(run.Lone, run.Ranks) {
				name.Label = j.Label
			}
		}
		for spare := 0; !run.Lone && (name.Label == "" || isTaken(name.Label)); spare++ {
			name.Label = spareLabel(spare)
		}
		taken = append(taken, name)
	}
	return taken[len(live.Jobs):]
}

// spareLabel gives Z to A, then ZZ and so on.
func spareLabel(serial int) string {
	return strings.Repeat("Z", serial/26) + string(rune('Z'-serial%26))
}

// replay returns nil if history does not hold the death.
func (d *deaths) replay(run *state.Run, known *prior.Knowledge) *state.State {
	tracker := ddp.NewTracker()
	tracker.Recall(known)
	var last sample.Sample
	d.play(d.host, run, func(look ...sample.Sample) {
		last = look[0]
		tracker.Observe(look...)
	})
	// The recording may stop while the launcher still lives.
	tracker.Observe(sample.Sample{Time: last.Time.Add(time.Second), Origin: last.Origin, Host: last.Host})
	s := tracker.State()
	name := known.Jobs[0]
	s.Jobs = list.Filter(s.Jobs, func(j state.Job) bool { return j.ID == name.ID && j.Label == name.Label && j.Death != nil })
	if len(s.Jobs) == 0 {
		return nil
	}
	isOfIt := func(f state.Finding) bool { return f.JobID == name.ID && !f.Traits.OfGPU }
	s.Findings = list.Filter(s.Findings, isOfIt)
	s.Cleared = list.Filter(s.Cleared, isOfIt)
	s.Events = list.Filter(s.Events, func(e state.Event) bool { return e.JobID == name.ID })
	return s
}

// renumberRanks gives the ranks serials that neither the live tracker nor another death has.
func renumberRanks(j *state.Job, place int) {
	const serialsPerDeath = 1 << 20
	j.Ranks = slices.Clone(j.Ranks)
	for i := range j.Ranks {
		j.Ranks[i].Serial = -(place+1)*serialsPerDeath + i
	}
}
