package detect

import (
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// stall finds a job whose GPUs all idle or spin, and whose counter stands. A rank that waits in NCCL reads 100% but
// draws little power, so the idle rank is the suspect.
type stall struct {
	since opt.Value[time.Duration]
	looks int // since then
	// recalledStart is when a recorder's stall began, if the last look upheld one.
	recalledStart time.Time
	counter       counter
	// printsEvery is the time between the counter's last two moves, if the GPUs have waited throughout.
	printsEvery time.Duration
	// These are by serial.
	bytesThen map[int]int64
	busyAt    map[int]time.Duration // when it last worked on the host while its GPU idled
}

func newStall() Detector[state.Job] {
	return &stall{bytesThen: map[int]int64{}, busyAt: map[int]time.Duration{}}
}

func (d *stall) Detect(j *state.Job, look *Look) []state.Finding {
	recalledStart := d.recalledStart
	d.recalledStart = time.Time{}
	counterMoved := d.counter.follow(j, look.Now)
	if counterMoved {
		d.printsEvery = look.Watched - d.since.Or(look.Watched)
	}
	if !allGPUsWait(j) {
		d.since = opt.Value[time.Duration]{}
		d.printsEvery = 0
		return nil
	}
	if !d.since.Known() || look.Gap || counterMoved || d.memoryMoved(j) {
		d.since = opt.Of(look.Watched)
		d.looks = 0
		for r := range j.PresentRanks {
			d.bytesThen[r.Serial] = r.Bytes.Or(0)
		}
	} else if !recalledStart.IsZero() { // it counts on from there, so the stall outlasts that recorder
		d.since = opt.Of(min(d.since.Or(0), look.Watched-look.Now.Sub(recalledStart)))
		d.looks = max(d.looks, threshold.StallMinLooks)
	}
	for r := range j.PresentRanks {
		if idles(r) && r.BusyOnHost {
			d.busyAt[r.Serial] = look.Watched
		}
	}
	d.looks++
	noticedAfter := max(threshold.StallNoticed, 2*d.printsEvery)
	if sitesStandStill(j) {
		noticedAfter = threshold.StillNoticed
	}
	if look.Watched-d.since.Or(0) < noticedAfter || d.looks < threshold.StallMinLooks {
		return nil
	}
	return []state.Finding{d.finding(j, look)}
}

// allGPUsWait is false while a host does not answer, since its GPUs may be at work.
func allGPUsWait(j *state.Job) bool {
	computes := func(c state.Context) bool { return c.Use == state.Own && c.Activity == state.Computing }
	holders := 0
	for i := range j.Ranks {
		r := &j.Ranks[i]
		if r.Unreachable && !r.Gone || slices.ContainsFunc(r.Contexts, computes) {
			return false
		}
		if r.Fullest.Known() {
			holders++
		}
	}
	return holders > 0
}

// idles is true of a rank that has GPUs of its own, and of which none spins.
func idles(r *state.Rank) bool {
	isActive := func(c state.Context) bool { return c.Use == state.Own && c.Activity != state.Idling }
	return r.Fullest.Known() && !slices.ContainsFunc(r.Contexts, isActive)
}

func (d *stall) memoryMoved(j *state.Job) bool {
	for r := range j.PresentRanks {
		change := r.Bytes.Or(0) - d.bytesThen[r.Serial]
		if r.Fullest.Known() && max(change, -change) >= threshold.StallMoveBytes {
			return true
		}
	}
	return false
}

func (d *stall) finding(j *state.Job, look *Look) state.Finding {
	var idle, spinning []state.Place
	since := d.since.Or(0)
	worksOnHost := false
	for r := range j.PresentRanks {
		switch {
		case idles(r):
			idle = append(idle, placeAtSite(j, r))
			busyAt, ever := d.busyAt[r.Serial]
			duringStall := ever && busyAt-since >= threshold.BusyCountsAfter
			worksOnHost = worksOnHost || duringStall && look.Watched-busyAt < threshold.BusyLasts
		case r.Fullest.Known():
			spinning = append(spinning, placeAtSite(j, r))
		}
	}
	f, singledOut := describeByStacks(j)
	if !singledOut {
		f = describeStall(j, idle, spinning)
		if sites := whereTheyAre(j, f.Where); sites != "" {
			f.Summary += " " + humanize.Capital(sites) + "."
		}
	}
	f.Began = look.Now.Add(since - look.Watched)
	f.Summary = fmt.Sprintf("%s has likely stalled for %s: %s", jobName(j), humanize.Span(look.Watched-since), f.Summary)
	if progress, known := j.Progress.Get(); known {
		stood := max(look.Now.Sub(progress.At), look.Watched-since)
		f.Summary += fmt.Sprintf(" Its counter has stood at %s for %s.", humanize.Position(j.Position()), humanize.Span(stood))
	}
	for r := range j.PresentRanks {
		if r.Suspended {
			resume := fmt.Sprintf("Rank %d is suspended, by Ctrl-Z or a debugger: kill -CONT %d resumes it.", r.Number, r.PID.Or(0))
			f.Advice = slices.Insert(f.Advice, 0, resume)
			break
		}
	}
	warnsAfter := threshold.StallWarns
	if !j.PastWarmUp(since) {
		warnsAfter = threshold.StallWarnsAtStart
	}
	if worksOnHost {
		f.Advice = slices.Insert(f.Advice, 0, "The idle rank still works on the host, so it is likely saving, evaluating or preparing data.")
	} else if look.Watched-since >= warnsAfter {
		f.Severity = unlessByDesign(j, state.Warning)
	}
	return f
}

// describeStall gives the suspects, the advice and the end of the sentence.
func describeStall(j *state.Job, idle, spinning []state.Place) state.Finding {
	switch {
	case len(idle) == 0:
		return state.Finding{
			Where:   noted(spinning, "SPINNING at low power"),
			Summary: "every GPU spins at low power, as ranks do while they wait in a collective.",
			Advice: []string{
				"If it never got going, peer-to-peer is likely broken by ACS or IOMMU: try NCCL_P2P_DISABLE=1.",
				"Ranks are likely in different collectives, or one on another node has died: set NCCL_DEBUG=INFO and TORCH_DISTRIBUTED_DEBUG=DETAIL.",
			},
		}
	case len(spinning) == 0:
		return state.Finding{
			Where:   noted(idle, "IDLE"),
			Summary: "its GPUs are idle and their memory does not move.",
			Advice: []string{
				"The ranks likely wait for data, a file system or the network" + howToSeeWhere(j, idle[0]),
				"The work may be over, with a thread or worker keeping the processes alive.",
			},
		}
	}
	return state.Finding{
		Where:   noted(idle, "IDLE while its peers wait"),
		Summary: fmt.Sprintf("%s %s idle while the others spin, waiting.", rankNames(j, idle), humanize.Verb(len(idle), "sit")),
		Advice: []string{
			"The idle rank is likely stuck outside the collective, often loading data" + howToSeeWhere(j, idle[0]) + " Try num_workers=0.",
			"Ranks likely took different paths, as with an uneven number of batches: every rank must reach every collective.",
		},
	}
}

// howToSeeWhere ends a sentence, with a command if there is a process to give it and its site is not known.
func howToSeeWhere(j *state.Job, suspect state.Place) string {
	pid, known := suspect.PID.Get()
	if !known || suspect.Site.Known() || j.Origin == sample.FromGPULog {
		return "."
	}
	return fmt.Sprintf(": sudo ddptop stacks --job %d shows where.", pid)
}

func noted(where []state.Place, note string) []state.Place {
	for i := range where {
		where[i].Note = note
	}
	return where
}

func (d *stall) Upholds(f *prior.Finding, j *state.Job) Support {
	counterMoved := j.Position().Differs(f.Position) || d.counter.movedAt.After(f.FirstSeen)
	holds := !counterMoved && allGPUsWait(j) && everyRank(f, j, func(r *state.Rank, _ state.Place, beforeBytes int64) bool {
		change := r.SizeBytes.Or(0) - beforeBytes
		return max(change, -change) < threshold.StallMoveBytes
	})
	if holds {
		d.recalledStart = f.Began
	}
	return Prevails.when(holds)
}
