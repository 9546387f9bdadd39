package track

import (
	"cmp"
	"slices"

	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

const maxRuns = 256

func (j *job) bootID() string { return j.lastLaunch.host.last.Host.BootID }

// nameScript keeps what it knew once a dying process no longer shows its command line or its folder.
func (j *job) nameScript() {
	if script := launcher.Script(j.Program); script != "" && (j.Program.Folder != "" || j.Folder == "") {
		j.Script = script
		j.Folder = j.Program.Folder
	}
}

func (t *Tracker) rememberRun(j *job) {
	run := prior.RunOf(&j.Job, j.bootID(), t.now)
	if run == nil || j.Title == "" || j.ranks[0].Program == nil {
		return
	}
	run.Curve = prior.CurveOf(&j.Job, run.Ended)
	t.runs = withLatest(t.runs, run, maxRuns)
	t.runsChanged = true
}

// setBesideEarlierRuns finds the last run of the job's script, and the last of its command with another world size.
// A run may end after the next has begun, so the answer can change for as long as the job lives.
func (t *Tracker) setBesideEarlierRuns(j *job) {
	j.Previous = nil
	j.Rescaled = nil
	own := &state.Run{User: j.User, Folder: j.Folder, Script: j.Script}
	// The recorders' account of a run comes last, and so has the word: they may have seen more of it.
	for _, run := range slices.Concat(t.runs, t.knownRuns) {
		isOfScript := prior.SameScript(run, own)
		isRescaled := run.User == j.User && run.Title == j.Title && run.Size != j.Size() && run.ReachedItsSize
		if !isOfScript && !isRescaled || !t.isOver(run, j) {
			continue
		}
		if isOfScript {
			j.Previous = lastEnded(j.Previous, run)
		}
		if isRescaled {
			j.Rescaled = lastEnded(j.Rescaled, run)
		}
	}
}

func lastEnded(last, run *state.Run) *state.Run {
	if cmp.Or(last, run).Ended.After(run.Ended) {
		return last
	}
	return run
}

// isOver reports whether a run has ended by now, watched or not, as seen from a job's host.
func (t *Tracker) isOver(run *state.Run, j *job) bool {
	isIt := func(live *job) bool { return prior.IsRunOf(run, &live.Job, live.bootID()) }
	if run.Ended.After(t.now) || isIt(j) {
		return false
	}
	if !run.Unfinished {
		return true
	}
	if run.BootID != j.bootID() { // it may still run, on another machine of this name
		return run.Ended.Before(j.Started)
	}
	lives := func(r state.RunRank) bool {
		process, known := r.Process.Get()
		return known && j.lastLaunch.host.layout.Find(process) != nil
	}
	return !slices.ContainsFunc(run.Ranks, lives) && !slices.ContainsFunc(t.live, isIt)
}
