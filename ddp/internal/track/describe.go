package track

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// describe takes what a job's processes say of it. That changes only when they are grouped anew.
func (j *job) describe(now time.Time) {
	j.Helpers = nil
	if len(j.launches) == 0 {
		return
	}
	l := j.launches[0]
	j.lastLaunch = l
	j.Launcher = l.Launcher.Name
	j.Assumed = l.Assumed
	j.LauncherPID = opt.Value[int]{}
	if l.Leader != nil {
		j.LauncherPID = opt.Of(l.Leader.PID)
	}
	for _, each := range j.launches {
		j.describeHelpers(each)
	}
	var first *sample.Program
	switch {
	case len(l.Ranks) > 0:
		hasArgs := func(r *group.Rank) bool { return len(r.Process.Args) > 0 }
		first = l.Ranks[max(slices.IndexFunc(l.Ranks, hasArgs), 0)].Process.Program
		j.UnderRun = l.Ranks[0].Process.IsUnderRun()
	case j.Program == nil:
		first = l.Remnants[0].Workers[0].Program
	default:
		return
	}
	j.describeProgram(l, first)
	if !j.Started.IsZero() {
		return
	}
	j.Started = cmp.Or(first.Started, now)
	if l.LeaderIsLauncher() {
		j.Started = l.Leader.Started
	}
}

func (j *job) describeProgram(l launch, first *sample.Program) {
	program := first
	// Spawned and retitled ranks do not show the script.
	if l.Leader != nil && (launcher.IsSpawned(first) || l.Launcher.Serves) {
		program = l.Leader.Program
	} else if j.Program != nil && launcher.IsSpawned(first) {
		program = j.Program
	}
	j.Program = program
	j.User = program.User
	j.UID = opt.If(program.UID, program.UID >= 0)
	j.Command = cmp.Or(strings.Join(program.Args, " "), program.Name)
	j.Title = launcher.Title(program)
	j.nameScript()
	j.Container = program.Container
	j.SlurmJob = cmp.Or(program.Vars["SLURM_JOB_ID"], program.SlurmJob)
	j.IdlesByDesign = l.Launcher.Serves || launcher.IdlesByDesign(first) || launcher.IdlesByDesign(program)
	j.Pipeline = launcher.ShowsPipeline(first) || launcher.ShowsPipeline(program)
	j.WorldSize = opt.Value[int]{}
	for _, r := range l.Ranks {
		j.WorldSize = cmp.Or(j.WorldSize, r.Identity.WorldSize)
	}
}

func (j *job) describeHelpers(l launch) {
	for _, h := range l.Helpers {
		helper := state.Helper{Host: l.host.name, Program: h.Process.Program, Role: h.Role}
		helper.Dedicated = h.Role != state.JobLauncher || h.Process != l.Leader || l.LeaderIsDedicated()
		if h.Of != nil {
			helper.Rank = opt.Of(h.Of.Number)
		}
		j.Helpers = append(j.Helpers, helper)
	}
}

// place makes a process the rank's own.
func (r *rank) place(h *host, process *group.Rank) {
	r.host = h
	r.process = process
	r.Host = h.name
	r.Number = process.Number
	r.Local = opt.Of(process.Local)
	r.Inferred = process.Inferred
	r.Orphaned = process.Launch.Orphaned
	r.Gone = false

	p := process.Process
	r.PID = opt.If(p.PID, p.PID > 0)
	r.PIDInferred = p.PIDGuessed
	r.Spawned = launcher.IsSpawned(p.Program)
	r.Program = nil
	if p.Seen() {
		r.Program = p.Program
	}
}
