package jsondoc

import (
	"encoding/json"
	"io"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Look describes one moment, with the findings that stand.
func Look(s *state.State) Document { return describe(s, s.Findings, presentUsage) }

func describe(s *state.State, findings []state.Finding, usageOf func(*state.Rank) usage) Document {
	d := Document{
		Schema: schemaVersion, Time: stamp(s.Time), Simulated: s.Origin == sample.FromSimulation,
		GPUs: []gpu{}, Jobs: []Job{}, OtherProcesses: []otherProcess{}, Notes: append([]string{}, s.Problems...),
		Hosts: list.Map(s.Hosts, hostOf), Findings: list.Map(findings, func(f state.Finding) Finding { return FindingOf(s, f) }),
	}
	for _, h := range s.Hosts {
		for _, g := range h.GPUs {
			d.GPUs = append(d.GPUs, gpuOf(g))
			for _, held := range g.Holdings {
				if s.IsOtherProcess(held) {
					d.OtherProcesses = append(d.OtherProcesses, otherProcessOf(s, g, held))
				}
			}
		}
	}
	for _, j := range s.Jobs {
		if isListed(&j) {
			d.Jobs = append(d.Jobs, jobOf(j, usageOf))
		}
	}
	return d
}

// Report describes a span of time, with every finding that was raised and the lone processes that have ended.
func Report(s *state.State, notes []string) Document {
	d := describe(s, s.EveryFinding(), lastUsage)
	d.Notes = append(d.Notes, notes...)
	for _, j := range s.Jobs {
		for _, r := range j.Ranks {
			if j.Lone && r.Gone && len(r.GPUs) > 0 {
				d.OtherProcesses = append(d.OtherProcesses, endedProcessOf(&j, &r))
			}
		}
	}
	return d
}

// JobOf describes a job as a Report does.
func JobOf(j state.Job) Job { return jobOf(j, lastUsage) }

// Write writes a Document, a Finding or a Job: indented for people, or on one line for a stream.
func Write[T Document | Finding | Job](w io.Writer, value T, indented bool) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if indented {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

func hostOf(h state.Host) host {
	return host{
		Name: h.Name, Driver: text(h.Driver), SampledAt: moment(h.SampledAt), Error: text(h.Err), Limits: append([]string{}, h.Limits...),
		CPUs: h.CPUs.Pointer(),
	}
}

func gpuOf(g state.GPU) gpu {
	watts := func(milliW opt.Value[int]) *float64 {
		return opt.If(float64(milliW.Or(0))/1000, milliW.Known()).Pointer()
	}
	return gpu{
		Host: g.Host, Index: g.Index, UUID: text(g.UUID), Name: text(g.Name), BusID: text(g.BusID),
		MemoryTotalBytes: g.TotalBytes.Pointer(), MemoryUsedBytes: g.UsedBytes.Pointer(), MemoryFreeBytes: g.FreeBytes.Pointer(),
		UtilizationPercent: g.UtilPercent.Pointer(), TemperatureCelsius: g.TemperatureC.Pointer(), FanPercent: g.FanPercent.Pointer(),
		PowerWatts: watts(g.PowerMilliW), PowerCapWatts: watts(g.PowerCapMilliW), SMClockMHz: g.SMClockMHz.Pointer(), Error: text(g.Err),
		links: linksOf(&g),
	}
}

func otherProcessOf(s *state.State, g state.GPU, held state.Holding) otherProcess {
	p := otherProcess{
		Host: g.Host, PID: held.PID.Pointer(), GPU: g.Index, MemoryBytes: held.Bytes.Pointer(),
		Type: held.Kinds.String(), SMPercent: held.SMPercent.Pointer(), Command: text(held.Command), StartedAt: startOf(held.Program),
	}
	if held.Program != nil {
		p.User = text(held.Program.User)
	}
	j := s.Job(held.JobID)
	if j == nil || !j.Lone || len(j.Ranks) != 1 || j.Ranks[0].PID != held.PID {
		return p
	}
	r := &j.Ranks[0]
	if len(r.GPUs) == 1 {
		p.PeakBytes = r.PeakBytes.Pointer()
	}
	p.Previous = runOf(j.Previous)
	p.Progress = progressOf(j)
	p.IdleSeconds = idleSeconds(r, s.Time).Pointer()
	p.usage = presentUsage(r)
	p.Energy = energyOf(j)
	if len(r.GPUs) == 0 || r.GPUs[0] != g.Index { // utilisation and energy are given with its fullest GPU only
		p.Energy = nil
		p.UtilizationPercent = nil
		p.MeanUtilizationPercent = nil
	}
	return p
}

// endedProcessOf describes a lone process that no GPU lists any more.
func endedProcessOf(j *state.Job, r *state.Rank) otherProcess {
	return otherProcess{
		Host: r.Host, PID: r.PID.Pointer(), GPU: r.GPUs[0], PeakBytes: r.PeakBytes.Pointer(),
		Type: sample.Compute.String(), User: text(j.User), Command: text(j.Command), StartedAt: startOf(r.Program),
		Previous: runOf(j.Previous), Progress: progressOf(j), End: endOf(j.End), Energy: energyOf(j), usage: lastUsage(r),
	}
}

func startOf(p *sample.Program) *time.Time {
	if p == nil {
		return nil
	}
	return moment(p.Started)
}

func idleSeconds(r *state.Rank, now time.Time) opt.Value[int64] {
	if r.IdleSince.IsZero() {
		return opt.If[int64](0, r.UtilPercent.Known())
	}
	return opt.Of(int64(max(now.Sub(r.IdleSince), 0) / time.Second))
}

func presentUsage(r *state.Rank) usage {
	return usage{
		UtilizationPercent: r.UtilPercent.Pointer(), MeanUtilizationPercent: r.MeanUtilPercent.Pointer(),
		CPUPercent: r.CPUPercent.Pointer(), HostRAMBytes: r.HostRAMBytes.Pointer(), Site: siteOf(r.MostlyAt()),
		cpuAllowance: cpuAllowanceOf(r),
		RAMUsedBytes: r.RAMUsedBytes.Pointer(), RAMLimitBytes: r.RAMLimitBytes.Pointer(),
		ShmUsedBytes: r.ShmUsedBytes.Pointer(), ShmSizeBytes: r.ShmSizeBytes.Pointer(),
	}
}

// lastUsage gives an ended rank the utilisation and the site of its last minute.
func lastUsage(r *state.Rank) usage {
	u := presentUsage(r)
	if r.Gone {
		u.UtilizationPercent = r.LastUtilPercent.Pointer()
		u.Site = siteOf(opt.FromPointer(r.LastSite))
	}
	return u
}

func runOf(r *state.Run) *run {
	if r == nil {
		return nil
	}
	return &run{ID: r.ID, PeakBytes: r.PeakBytes, PeakStrayBytes: r.StrayBytes.Pointer(), SecondsPerStep: finite(r.SecondsPerStep)}
}

func jobOf(j state.Job, usageOf func(*state.Rank) usage) Job {
	return Job{
		ID: j.ID, Label: j.Label, Launcher: j.Launcher, LauncherPID: j.LauncherPID.Pointer(),
		User: text(j.User), Command: text(j.Command), Container: text(j.Container), SlurmJobID: text(j.SlurmJob),
		WorldSize: j.WorldSize.Pointer(), Attempt: j.Attempt, State: string(j.Phase), StartedAt: stamp(j.Started), End: endOf(j.End),
		PeakStrayBytes: j.PeakStrayBytes.Pointer(), Previous: runOf(j.Previous), Energy: energyOf(&j),
		Progress: progressOf(&j), Output: outputOf(&j), Epochs: list.Map(j.Epochs, epochOf),
		Ranks: list.Map(j.Ranks, func(r state.Rank) rank {
			return rank{
				Host: r.Host, Rank: r.Number, LocalRank: r.Local.Pointer(), PID: r.PID.Pointer(),
				RankInferred: r.Inferred, PIDInferred: r.PIDInferred, Gone: r.Gone, GPUs: r.SortedGPUs(),
				MemoryBytes: r.Bytes.Pointer(), PeakBytes: r.PeakBytes.Pointer(), StrayBytes: r.StrayBytes.Pointer(), SMPercent: r.SMPercent.Pointer(),
				PeakStrayBytes: r.PeakStrayBytes.Pointer(), usage: usageOf(&r),
			}
		}),
	}
}

// FindingOf converts one finding. A lone process is no job, so its findings name none.
func FindingOf(s *state.State, f state.Finding) Finding {
	out := Finding{
		Kind: string(f.Kind), Severity: f.Severity.String(), Summary: f.Summary, Advice: append([]string{}, f.Advice...),
		Bytes: f.Bytes().Pointer(), FirstSeen: stamp(f.FirstSeen), LastSeen: stamp(f.LastSeen), FullAt: moment(f.FullAt),
		Where: list.Map(f.Where, func(p state.Place) place {
			return place{Host: p.Host, GPU: p.GPU.Pointer(), PID: p.PID.Pointer(), Rank: p.Rank.Pointer(), Bytes: p.Bytes.Pointer(), Site: siteOf(p.Site)}
		}),
	}
	if j := s.Job(f.JobID); j != nil && isListed(j) {
		out.Job = &j.ID
	}
	return out
}

func isListed(j *state.Job) bool { return !j.Lone && !j.MayBeAnother }

func text(value string) *string { return opt.If(value, value != "").Pointer() }

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func moment(t time.Time) *time.Time { return opt.If(stamp(t), !t.IsZero()).Pointer() }
