package digest

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// version changes only when a key changes its meaning. A new fact is a new key, which older releases pass over.
const version = 1

var (
	errForeign = errors.New("the file is no digest of this host and release")
	errDamaged = errors.New("the digest is damaged")
)

type document struct {
	Version int    `json:"ddptop_digest"`
	Owner   string `json:"owner"`
	Jobs    []job  `json:"jobs"`
	GPUs    []gpu  `json:"gpus"`
}

type watch struct {
	Since      time.Time `json:"since"`
	SeenAt     time.Time `json:"seen_at"`
	FreshUntil time.Time `json:"fresh_until"`
}

type job struct {
	watch
	ID       string    `json:"id"`
	Label    string    `json:"label,omitempty"`
	EndedAt  time.Time `json:"ended_at,omitzero"`
	Ranks    []rank    `json:"ranks"`
	Readings []reading `json:"readings,omitempty"`
	Findings []finding `json:"findings,omitempty"`
	Openings []opening `json:"openings,omitempty"`
	Pace     pace      `json:"pace,omitzero"`
}

type pace struct {
	SecondsPerStep  float64 `json:"seconds_per_step,omitempty"`
	SecondsPerEpoch float64 `json:"seconds_per_epoch,omitempty"`
}

type reading struct {
	PID          int       `json:"pid"`
	StartTicks   uint64    `json:"start_ticks"`
	UtilPercent  *int      `json:"util_percent,omitempty"`
	CPUPercent   *int      `json:"cpu_percent,omitempty"`
	HostRAMBytes *int64    `json:"host_ram_bytes,omitempty"`
	BusyOnHost   bool      `json:"busy_on_host,omitempty"`
	IdleSince    time.Time `json:"idle_since,omitzero"`
	Site         site      `json:"site,omitempty"`
}

type rank struct {
	Number     int    `json:"rank"`
	PID        int    `json:"pid,omitempty"`
	StartTicks uint64 `json:"start_ticks,omitempty"`
	PeakBytes  *int64 `json:"peak_bytes,omitempty"`
}

type gpu struct {
	watch
	Index    int       `json:"index"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Key         string    `json:"key"`
	Kind        string    `json:"kind"`
	Severity    string    `json:"severity"`
	Summary     string    `json:"summary"`
	Advice      []string  `json:"advice"`
	Where       []place   `json:"where"`
	FirstSeen   time.Time `json:"first_seen"`
	FullAt      time.Time `json:"full_at,omitzero"`
	Began       time.Time `json:"began,omitzero"`
	Provisional bool      `json:"provisional,omitempty"`
	HeardOnce   bool      `json:"heard_once,omitempty"`
	Epoch       *int      `json:"epoch,omitempty"`
	Step        *int      `json:"step,omitempty"`
}

type place struct {
	Host      string    `json:"host"`
	GPU       *int      `json:"gpu,omitempty"`
	PID       *int      `json:"pid,omitempty"`
	Rank      *int      `json:"rank,omitempty"`
	Bytes     *int64    `json:"bytes,omitempty"`
	SizeBytes *int64    `json:"size_bytes,omitempty"`
	Note      string    `json:"note,omitempty"`
	FullAt    time.Time `json:"full_at,omitzero"`
	LeadUp    string    `json:"lead_up,omitempty"`
	Steady    bool      `json:"steady,omitempty"`
	Site      site      `json:"site,omitempty"`
	Lags      uint8     `json:"lags,omitempty"`
}

func documentOf(k *prior.Knowledge, owner string) document {
	return document{Version: version, Owner: owner, Jobs: list.Map(k.Jobs, jobOf), GPUs: list.Map(k.GPUs, gpuOf)}
}

func jobOf(j prior.Job) job {
	return job{
		watch: watch(j.Watch), ID: j.ID, Label: j.Label, EndedAt: j.EndedAt,
		Ranks: list.Map(j.Ranks, rankOf), Readings: list.Map(j.Readings, readingOf), Findings: list.Map(j.Findings, findingOf),
		Pace: pace{j.Pace.SecondsPerStep.Or(0), j.Pace.EpochTime.Or(0).Seconds()}, Openings: list.Map(j.Openings, openingOf),
	}
}

func readingOf(r prior.Reading) reading {
	return reading{
		PID: r.Process.PID, StartTicks: r.Process.StartTicks, UtilPercent: r.UtilPercent.Pointer(), CPUPercent: r.CPUPercent.Pointer(),
		HostRAMBytes: r.HostRAMBytes.Pointer(), BusyOnHost: r.BusyOnHost, IdleSince: r.IdleSince, Site: siteOf(r.Site),
	}
}

func rankOf(r prior.Rank) rank {
	process, _ := r.Process.Get()
	return rank{r.Number, process.PID, process.StartTicks, r.PeakBytes.Pointer()}
}

func gpuOf(g prior.GPU) gpu { return gpu{watch(g.Watch), g.Index, list.Map(g.Findings, findingOf)} }

func findingOf(f prior.Finding) finding {
	out := finding{
		Key: f.Key, Kind: string(f.Kind), Severity: f.Severity.String(), Summary: f.Summary, Advice: f.Advice,
		FirstSeen: f.FirstSeen, FullAt: f.FullAt, Began: f.Began, Provisional: f.Provisional, HeardOnce: f.HeardOnce,
		Epoch: f.Position.Epoch.Pointer(), Step: f.Position.Step.Pointer(),
	}
	for i, p := range f.Where {
		out.Where = append(out.Where, place{
			Host: p.Host, GPU: p.GPU.Pointer(), PID: p.PID.Pointer(), Rank: p.Rank.Pointer(), Bytes: p.Bytes.Pointer(),
			SizeBytes: f.SizesBytes[i].Pointer(), Note: p.Note, FullAt: p.FullAt, LeadUp: p.LeadUp.Clause, Steady: p.LeadUp.Steady,
			Site: siteOf(p.Site), Lags: uint8(p.Lags),
		})
	}
	return out
}

var (
	soundID    = regexp.MustCompile(`^[0-9a-f]{8}(-\d+)*$`)
	soundLabel = regexp.MustCompile(`^[A-Z]{0,6}$`)
	severities = map[string]state.Severity{"info": state.Info, "warning": state.Warning, "critical": state.Critical}
)

func decode(content []byte, owner string) (prior.Knowledge, error) {
	var d document
	if err := json.Unmarshal(content, &d); err != nil {
		return prior.Knowledge{}, err
	}
	return d.decode(owner)
}

func (d document) decode(owner string) (prior.Knowledge, error) {
	if d.Version != version || d.Owner != owner {
		return prior.Knowledge{}, errForeign
	}
	if slices.ContainsFunc(d.Jobs, job.isDamaged) || slices.ContainsFunc(d.GPUs, gpu.isDamaged) {
		return prior.Knowledge{}, errDamaged
	}
	return prior.Knowledge{Jobs: list.Map(d.Jobs, job.decode), GPUs: list.Map(d.GPUs, gpu.decode)}, nil
}

func (j job) isDamaged() bool {
	return !soundID.MatchString(j.ID) || !soundLabel.MatchString(j.Label) || slices.ContainsFunc(j.Findings, finding.isDamaged)
}

func (g gpu) isDamaged() bool { return slices.ContainsFunc(g.Findings, finding.isDamaged) }

func (f finding) isDamaged() bool {
	_, known := severities[f.Severity]
	return !known || f.Summary == "" || f.FirstSeen.IsZero()
}

func (j job) decode() prior.Job {
	return prior.Job{
		Watch: prior.Watch(j.watch), ID: j.ID, Label: j.Label, EndedAt: j.EndedAt, Openings: list.Map(j.Openings, opening.decode),
		Ranks: list.Map(j.Ranks, rank.decode), Readings: list.Map(j.Readings, reading.decode), Findings: list.Map(j.Findings, finding.decode),
		Pace: prior.Pace{
			SecondsPerStep: opt.If(j.Pace.SecondsPerStep, state.Seconds(j.Pace.SecondsPerStep).Known()), EpochTime: state.Seconds(j.Pace.SecondsPerEpoch),
		},
	}
}

func (r reading) decode() prior.Reading {
	return prior.Reading{
		Process: sample.ProcessID{PID: r.PID, StartTicks: r.StartTicks}, UtilPercent: opt.FromPointer(r.UtilPercent),
		CPUPercent: opt.FromPointer(r.CPUPercent), HostRAMBytes: opt.FromPointer(r.HostRAMBytes),
		BusyOnHost: r.BusyOnHost, IdleSince: r.IdleSince.Local(), Site: r.Site.decode(),
	}
}

func (r rank) decode() prior.Rank {
	process := sample.ProcessID{PID: r.PID, StartTicks: r.StartTicks}
	return prior.Rank{Number: r.Number, Process: opt.If(process, r.PID > 0), PeakBytes: opt.FromPointer(r.PeakBytes)}
}

func (g gpu) decode() prior.GPU {
	return prior.GPU{Watch: prior.Watch(g.watch), Index: g.Index, Findings: list.Map(g.Findings, finding.decode)}
}

// decode cleans the text, as all that comes from a file. It was masked when it entered the recorder's Samples.
func (f finding) decode() prior.Finding {
	out := prior.Finding{Finding: state.Finding{
		Key: sanitize.Clean(f.Key), Kind: state.Kind(f.Kind), Severity: severities[f.Severity], Summary: sanitize.Clean(f.Summary),
		Advice: list.Map(f.Advice, sanitize.Clean), FirstSeen: f.FirstSeen.Local(), FullAt: f.FullAt.Local(),
		Began: f.Began.Local(), Provisional: f.Provisional, HeardOnce: f.HeardOnce,
	}}
	out.Position = state.Position{Epoch: opt.FromPointer(f.Epoch), Step: opt.FromPointer(f.Step)}
	for _, p := range f.Where {
		out.SizesBytes = append(out.SizesBytes, opt.FromPointer(p.SizeBytes))
		out.Where = append(out.Where, state.Place{
			Host: sanitize.Clean(p.Host), GPU: opt.FromPointer(p.GPU), PID: opt.FromPointer(p.PID), Rank: opt.FromPointer(p.Rank),
			Bytes: opt.FromPointer(p.Bytes), Note: sanitize.Clean(p.Note), FullAt: p.FullAt.Local(),
			LeadUp: state.LeadUp{Clause: sanitize.Clean(p.LeadUp), Steady: p.Steady}, Site: p.Site.decode(), Lags: state.Lags(p.Lags),
		})
	}
	return out
}
