package screen

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// tightRAMShare is the free share of a job's limit below which the host's free RAM would mislead.
const tightRAMShare = 0.25

// ramSeverity is that of the worst finding about a job's RAM, if there is one.
func (sc *Scene) ramSeverity(j *state.Job) (state.Severity, bool) {
	at := slices.IndexFunc(sc.Findings, func(f state.Finding) bool { return f.JobID == j.ID && f.Traits.OfHostRAM })
	if at < 0 {
		return state.Info, false
	}
	return sc.Findings[at].Severity, true
}

// showsRAMLimit is true where a job's RAM is best seen whole, against its limit.
func (sc *Scene) showsRAMLimit(j *state.Job) bool {
	_, found := sc.ramSeverity(j)
	return found || diedOfRAM(j) || j.AnyRank(func(r *state.Rank) bool { return r.RAMIsOfCgroup })
}

func diedOfRAM(j *state.Job) bool { return j.End != nil && j.End.RAM.Known() }

// ramFigure gives "61.2/64.0 GiB".
func ramFigure(ram state.RAM) string {
	return fmt.Sprintf("%s/%s GiB", humanize.GiB(ram.UsedBytes), humanize.GiB(ram.LimitBytes))
}

// ramFacts has a job's RAM against its cgroup's limit. The header has the host's.
func (sc *Scene) ramFacts(j *state.Job) []fact {
	r := j.NearestRAMLimit()
	if r == nil || !r.RAMIsOfCgroup {
		return nil
	}
	if !r.RAM().HasLessFree(tightRAMShare) {
		return []fact{{whole: draw.Text(draw.Muted, "ram "+ramFigure(r.RAM()))}}
	}
	style := draw.Plain
	if severity, _ := sc.ramSeverity(j); severity > state.Info {
		style = draw.StyleOf(severity)
	}
	phrase := draw.Text(style, "ram "+ramFigure(r.RAM()))
	return []fact{{phrase, phrase}}
}

// tightRAM names the job that is nearest its cgroup's limit. It is empty unless one is near, or on its way there.
func (sc *Scene) tightRAM() string {
	var phrase string
	var tightest state.RAM
	for i := range sc.Jobs {
		j := &sc.Jobs[i]
		r := j.NearestRAMLimit()
		if r == nil || !r.RAMIsOfCgroup {
			continue
		}
		severity, _ := sc.ramSeverity(j)
		isTight := r.RAM().HasLessFree(tightRAMShare) || severity > state.Info
		if isTight && (phrase == "" || r.RAM().FreeBytes() < tightest.FreeBytes()) {
			tightest = r.RAM()
			phrase = humanize.JobName(j) + " ram " + ramFigure(tightest)
		}
	}
	return phrase
}

// ramTraces has one for each of the job's hosts, under the number of its first rank there.
func (sc *Scene) ramTraces() []draw.Trace {
	var traces []draw.Trace
	var hosts []string
	for i := range sc.job.Ranks {
		r := &sc.job.Ranks[i]
		if slices.Contains(hosts, r.Host) || r.Gone && sc.job.End == nil {
			continue
		}
		hosts = append(hosts, r.Host)
		var notes []state.Note
		for peer := range sc.job.PresentRanks {
			if peer.Host == r.Host {
				notes = append(notes, list.Filter(sc.notes.Of(sc.job, peer), func(n state.Note) bool { return n.Traits.OfHostRAM })...)
			}
		}
		t := draw.Trace{
			Number: r.Number, History: r.History.Of(figure.RankRAMUsed), Now: r.RAMUsedBytes,
			Selected: sc.rank != nil && sc.rank.Host == r.Host, Flag: plotStyle(notes, draw.Plain), FlagIsOfFigure: true,
		}
		if !sc.rewound && t.Flag != draw.Plain {
			t.FullAt = forecast(notes, sc.Time)
			t.FullValue = r.RAMLimitBytes.Or(0)
		}
		traces = append(traces, t)
	}
	if len(traces) == 1 {
		traces[0].Number = draw.Unnumbered
		traces[0].Selected = true
	}
	return traces
}
