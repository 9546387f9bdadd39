package ddp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// State returns what is known now.
func (t *Tracker) State() *state.State {
	s := &state.State{Since: t.since, Time: t.now, Events: slices.Clip(t.ledger.events)}
	for _, h := range t.hosts {
		s.Origin = cmp.Or(s.Origin, h.last.Origin)
		s.Hosts = append(s.Hosts, h.snapshot())
	}
	jobs := slices.Concat(t.ended, t.live)
	slices.SortStableFunc(jobs, byJobStart)
	s.Jobs = mapped(jobs, (*job).snapshot)
	for _, e := range t.ledger.entries {
		if e.stands {
			s.Findings = append(s.Findings, e.Finding)
		} else {
			s.Cleared = append(s.Cleared, e.Finding)
		}
	}
	slices.SortStableFunc(s.Findings, state.WorstFirst)
	return s
}

func (h *host) snapshot() state.Host {
	out := state.Host{Host: h.last.Host, Load: h.last.Load, SampledAt: h.last.Time, Err: h.err, Limits: h.limits()}
	out.Name = h.name
	for _, c := range h.cards {
		g := state.GPU{GPU: c.GPU, Host: h.name, History: c.history.Snapshot()}
		if h.err != "" {
			g.GPU = sample.GPU{Index: c.Index, UUID: c.UUID, Name: c.Name, BusID: c.BusID, Err: "its host does not answer"}
		} else {
			g.Holdings = mapped(c.holdings, h.holdingSnapshot)
		}
		out.GPUs = append(out.GPUs, g)
	}
	return out
}

func (h *host) holdingSnapshot(held holding) state.Holding {
	out := state.Holding{
		PID: opt.If(held.PID, held.PID > 0), DriverPID: held.PID, Kinds: held.Kinds, Instance: held.Instance, Bytes: held.Bytes,
		SMPercent: held.SMPercent, Use: held.use, Role: held.role, Command: held.Name,
	}
	if n := h.layout.byKey[held.holder]; n != nil && n.seen() {
		out.PID, out.Program, out.Command = opt.Of(n.PID), n.Program, cmp.Or(strings.Join(n.Args, " "), n.Name)
	}
	if held.job != nil {
		out.JobID = held.job.id
		if held.job.lone {
			out.Use = state.Other
		} else if held.rank != nil {
			out.Rank = opt.Of(held.rank.number())
		}
	}
	return out
}

func (j *job) snapshot() state.Job {
	program, p := j.about.program, j.lastPart
	out := state.Job{
		ID: j.id, Label: j.label, Lone: j.lone, Launcher: p.launcher.Name,
		User: program.User, UID: opt.If(program.UID, program.UID >= 0),
		Program: program, Command: strings.Join(program.Args, " "), Title: j.about.title,
		Container: program.Container, SlurmJob: cmp.Or(program.Vars["SLURM_JOB_ID"], program.SlurmJob),
		WorldSize: j.about.worldSize, Attempt: j.attempt, Phase: j.phase(), Started: j.started, End: j.end,
		Ranks: mapped(j.ranks, (*rank).snapshot),
	}
	if p.leader != nil {
		out.LauncherPID = opt.Of(p.leader.PID)
	}
	for _, p := range j.parts {
		for _, h := range p.helpers {
			helper := state.Helper{Host: p.host.name, Program: h.node.Program, Role: h.role}
			helper.Dedicated = h.role != state.JobLauncher || h.node != p.leader || p.leaderIsDedicated()
			if h.of != nil {
				helper.Rank = opt.Of(h.of.number)
			}
			out.Helpers = append(out.Helpers, helper)
		}
	}
	return out
}

func (r *rank) snapshot() state.Rank {
	n := r.seat.node
	out := state.Rank{
		Host: r.host.name, Number: r.number(), Local: opt.Of(r.seat.local), Inferred: r.seat.inferred,
		PID: r.pid(), PIDInferred: n.pidGuessed, Gone: r.gone, GPUs: r.gpus,
		Rank: figure.Rank{Bytes: r.bytes, StrayBytes: r.stray}, PeakBytes: r.peak, FreeBytes: r.free, CeilingBytes: r.ceiling,
		CPUPercent: r.use.cpuPercent, RSSBytes: r.use.rssBytes, History: r.history.Snapshot(), Spawned: launcher.IsSpawned(n.Program),
	}
	if n.seen() {
		out.Program = n.Program
	}
	if r.fullest != nil {
		out.SMPercent = r.fullest.SMPercent
	}
	for _, worker := range r.workers {
		for _, h := range r.host.held[worker.key] {
			if h.use == state.Stray && !r.gone && r.host.err == "" {
				out.StrayBytes = opt.Sum(out.StrayBytes, h.Bytes)
			}
		}
	}
	return out
}
