package ddp

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// stallDetector finds a job whose GPUs all idle or spin. A rank that waits in NCCL reads 100% but draws
// little power, so the idle rank is the suspect.
type stallDetector struct {
	stalled bool
	since   time.Duration
	busyAt  map[*rank]time.Duration // when it last worked on the host
	bytes   map[*rank]int64         // at since
	// working is each card's usual draw while the job computes, in milliwatts.
	working map[*card]float64
}

type activity int

const (
	computing activity = iota
	idling
	spinning
)

func (d *stallDetector) activityOf(c *card) activity {
	util, known := c.UtilPercent.Get()
	power, powered := c.PowerMilliW.Get()
	switch {
	case known && util <= stallIdlePercent:
		return idling
	case c.spins(d.working[c]):
		return spinning
	case powered:
		const smoothing = 0.05
		d.working[c] += smoothing * (float64(power) - d.working[c])
	}
	return computing
}

// spins reports whether the card is busy at a small share of its cap, or of what it drew at work.
func (c *card) spins(workingMilliW float64) bool {
	power, powered := c.PowerMilliW.Get()
	usual := max(workingMilliW, float64(c.PowerCapMilliW.Or(0)))
	return c.UtilPercent.Or(0) >= stallSpinPercent && powered && float64(power) < stallPowerShare*usual
}

func (d *stallDetector) detect(j *job, at moment) []state.Finding {
	if d.working == nil {
		d.working, d.bytes, d.busyAt = map[*card]float64{}, map[*rank]int64{}, map[*rank]time.Duration{}
	}
	var idle []*rank
	holders, quiet, moved := 0, true, false
	for _, r := range j.present {
		if r.fullest == nil {
			continue
		}
		holders++
		activity := computing
		for _, h := range r.held {
			if h.use == state.Own {
				activity = d.activityOf(h.slot.card)
				quiet = quiet && activity != computing
			}
		}
		if activity == idling {
			idle = append(idle, r)
		}
		change := r.bytes.Or(0) - d.bytes[r]
		moved = moved || max(change, -change) >= stallMoveBytes
	}
	unheard := slices.ContainsFunc(j.ranks, func(r *rank) bool { return !r.gone && r.host.err != "" })
	if !quiet || holders == 0 || unheard {
		d.stalled = false
		return nil
	}
	if !d.stalled || moved || at.gap {
		d.stalled, d.since = true, at.watched
		for _, r := range j.present {
			d.bytes[r] = r.bytes.Or(0)
		}
	}
	for _, r := range idle {
		if r.use.busy {
			d.busyAt[r] = at.watched
		}
	}
	if at.watched-d.since < stallNoticed {
		return nil
	}
	return []state.Finding{d.finding(j, idle, holders, at)}
}

func (d *stallDetector) finding(j *job, idle []*rank, holders int, at moment) state.Finding {
	lasted, warnsAfter := at.watched-d.since, stallWarns
	if !j.pastWarmUp(d.since) {
		warnsAfter = stallWarnsAtStart
	}
	f := state.Finding{Kind: state.KindStall}
	suspects, note := idle, "IDLE while its peers wait"
	opening := fmt.Sprintf("%s has likely stalled for %s: ", humanize.Capital(j.name()), humanize.Span(lasted))
	switch len(idle) {
	case 0:
		suspects, note = filter(j.present, func(r *rank) bool { return r.fullest != nil }), "SPINNING at low power"
		f.Summary = opening + "every GPU spins at low power, as ranks do while they wait in a collective."
		f.Advice = []string{
			"If it never got going, peer-to-peer is likely broken by ACS or IOMMU: try NCCL_P2P_DISABLE=1.",
			"Ranks are in different collectives, or one on another node has died: set NCCL_DEBUG=INFO and TORCH_DISTRIBUTED_DEBUG=DETAIL.",
		}
	case holders:
		note = "IDLE"
		f.Summary = opening + "its GPUs are idle and their memory does not move."
		f.Advice = []string{
			"The ranks wait for data, a file system or the network: py-spy dump --pid PID shows where.",
			"The work may be over, with a thread or worker keeping the processes alive.",
		}
	default:
		f.Summary = opening + fmt.Sprintf("%s %s idle while the others spin, waiting.", j.rankNames(idle...), humanize.Verb(len(idle), "sit"))
		f.Advice = []string{
			"The idle rank is stuck outside the collective, often loading data: py-spy dump --pid " +
				humanize.Maybe(idle[0].pid(), strconv.Itoa) + " shows where. Try num_workers=0.",
			"Ranks took different paths, as with an uneven number of batches: every rank must reach every collective.",
		}
	}
	if at := slices.IndexFunc(j.present, func(r *rank) bool { return r.use.suspended }); at >= 0 {
		f.Advice = slices.Insert(f.Advice, 0,
			fmt.Sprintf("Rank %d is suspended, by Ctrl-Z or a debugger: kill -CONT resumes it.", j.present[at].number()))
	}
	if slices.ContainsFunc(idle, func(r *rank) bool { last, ever := d.busyAt[r]; return ever && at.watched-last < time.Minute }) {
		f.Advice = slices.Insert(f.Advice, 0, "The idle rank still works on the host, so it is likely saving, evaluating or preparing data.")
	} else if lasted >= warnsAfter {
		f.Severity = j.severityUnlessByDesign(state.Warning)
	}
	f.Where = mapped(suspects, func(r *rank) state.Place {
		place := r.place()
		place.Note = note
		return place
	})
	return f
}
