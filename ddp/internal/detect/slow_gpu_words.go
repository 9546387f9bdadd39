package detect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// lagWords tell of one figure in which a card is behind. The clause follows the card's name.
type lagWords struct {
	lag          state.Lags
	clause, note string
	advice       []string
}

func slowGPUFinding(j *state.Job, c seenCard, look *Look) state.Finding {
	lags := c.words()
	place := j.PlaceOf(c.rank)
	place.GPU = opt.Of(c.gpu.Index)
	place.Note = "SLOW " + lags[0].note
	f := state.Finding{
		Key: c.gpu.Host + "/" + strconv.Itoa(c.gpu.Index), Severity: c.severity(),
		Provisional: !c.hasSymptom(func(s *symptom) bool { return s.lasted }),
	}
	for _, one := range lags {
		place.Lags |= one.lag
		f.Advice = append(f.Advice, one.advice...)
	}
	f.Advice = slices.Compact(f.Advice)
	f.Where = []state.Place{place}
	if j.Assumed {
		f.Severity = state.Info
	}
	f.AlsoShowsAt = lonePeer(j, c.rank)
	name := look.slotName(state.Slot{Host: c.gpu.Host, GPU: c.gpu.Index})
	who := subject(j, f.Where)
	if j.Origin == sample.FromGPULog {
		who = name
		name = "it"
	}
	verb := "likely holds"
	if f.Severity == state.Info {
		verb = "may hold"
	}
	clauses := strings.Join(list.Map(lags, func(one lagWords) string { return one.clause }), ", and ")
	f.Summary = fmt.Sprintf("%s %s up the others: %s %s%s.", who, verb, name, clauses, c.driversReason())
	if c.gpu.Name == "" {
		f.Advice = append(f.Advice, "The log does not name its GPUs, so they are taken to be of one model.")
	}
	return f
}

// lonePeer is the other rank of two. Where it waits on the CPU, as under gloo, its GPU is the less busy one, and so it
// looks like the straggler. Of more ranks, those that wait look alike.
func lonePeer(j *state.Job, slow *state.Rank) []state.Place {
	if countPresent(j) != 2 {
		return nil
	}
	peers := list.Filter(slices.Collect(j.PresentRanks), func(r *state.Rank) bool { return r != slow })
	return list.Map(peers, j.PlaceOf)
}

// words has what stands, the likeliest root first.
func (c seenCard) words() []lagWords {
	var all []lagWords
	if c.limit.stands() {
		all = append(all, c.limitWords())
	}
	if c.clock.stands() {
		all = append(all, c.clockWords())
	}
	if s := &c.pcieWidth; s.stands() {
		all = append(all, c.pcieWords(s, state.LagPCIeWidth, "x%d"))
	}
	if s := &c.pcieGeneration; s.stands() {
		all = append(all, c.pcieWords(s, state.LagPCIeGeneration, "Gen%d"))
	}
	if c.nvLinks.stands() {
		all = append(all, c.nvLinkWords())
	}
	return all
}

func (c seenCard) limitWords() lagWords {
	own, peers := humanize.Watts(c.limit.shown.own), humanize.Watts(c.limit.shown.peers)
	return lagWords{
		lag: state.LagPowerLimit, note: "cap, " + own + " W",
		clause: fmt.Sprintf("has a power limit of %s W against its peers' %s W", own, peers),
		advice: []string{fmt.Sprintf("The limit was likely lowered and not put back. If its cooling and supply allow, root can raise it: "+
			"nvidia-smi -i %d -pl %s.", c.gpu.Index, peers)},
	}
}

// clockCause is one of the driver's reasons for a low clock.
type clockCause struct {
	reasons      sample.ClockReasons
	name, advice string
}

const adviceCooling = "Check its fans, airflow and power cables, and compare its temperature with its peers'."

var clockCauses = []clockCause{
	{sample.ClockSetting, "a locked or application clock", ""},
	{sample.PowerCap, "its power cap", "At the same limit, a card that is hotter or has heavier batches runs slower: " +
		"check its cooling, and whether the low clock follows the rank to another GPU."},
	{sample.SyncBoost, "sync boost", "Sync boost holds it to the slowest card of its group: ask whoever runs the node to take it out of that group."},
	{sample.DisplayClock, "a display's clock", "A display holds its clock down: move the display to another card."},
	{sample.SoftwareThermal | sample.HardwareThermal, "heat", adviceCooling},
	{sample.PowerBrake | sample.HardwareSlowdown, "hardware protection", adviceCooling},
	{sample.BoardLimit | sample.ReliabilityLimit, "a limit of the board", adviceCooling},
}

func (c seenCard) clockCauses() []clockCause {
	return list.Filter(clockCauses, func(cause clockCause) bool { return c.clockReasons&cause.reasons != 0 })
}

func (c seenCard) driversReason() string {
	causes := c.clockCauses()
	if !c.clock.stands() || len(causes) == 0 {
		return ""
	}
	return "; the driver blames " + humanize.List(list.Map(causes, func(cause clockCause) string { return cause.name }))
}

func (c seenCard) clockWords() lagWords {
	shown := c.clock.shown
	w := lagWords{
		lag: state.LagClock, note: fmt.Sprintf("clock, %d MHz", shown.own),
		clause: fmt.Sprintf("runs at %d MHz against its peers' %d MHz", shown.own, shown.peers),
	}
	if c.showsMean {
		w.clause = fmt.Sprintf("has averaged %d MHz against its peers' %d MHz", shown.own, shown.peers)
	}
	if _, hasMean := c.meanClock.get(); hasMean && c.showsMean {
		w.clause += " over " + humanize.Span(c.meanClock.span())
	}
	if milliW, known := c.powerMilliW.Get(); known && !c.limit.stands() {
		w.clause += fmt.Sprintf(", drawing only %s of %s W", humanize.Watts(milliW), humanize.Maybe(c.gpu.PowerCapMilliW, humanize.Watts))
	}
	w.advice = c.clockAdvice()
	return w
}

func (c seenCard) clockAdvice() []string {
	unlock := fmt.Sprintf("Its clock was likely set and not put back, as after a benchmark. Root can undo that: "+
		"nvidia-smi -i %d -rgc, and -rac for application clocks.", c.gpu.Index)
	var advice []string
	causes := c.clockCauses()
	for _, cause := range causes {
		switch {
		case cause.reasons == sample.ClockSetting:
			advice = append(advice, unlock)
		case cause.reasons != sample.PowerCap || !c.limit.stands():
			advice = append(advice, cause.advice)
		}
	}
	switch {
	case len(causes) > 0:
		return advice
	case c.powerMilliW.Known():
		return []string{unlock, adviceCooling}
	case c.limit.stands():
		return nil
	}
	return []string{fmt.Sprintf("nvidia-smi -i %d -q -d PERFORMANCE,POWER says what holds its clock down.", c.gpu.Index), adviceCooling}
}

func (c seenCard) pcieWords(s *symptom, lag state.Lags, format string) lagWords {
	own := fmt.Sprintf(format, s.shown.own)
	w := lagWords{
		lag: lag, note: "PCIe, " + own,
		clause: "has PCIe " + own + " against its peers' " + fmt.Sprintf(format, s.shown.peers),
		advice: []string{"That is likely all that its slot offers. It matters where batches or gradients cross PCIe: " +
			"use a better slot, or leave this GPU out."},
	}
	if s.best > s.shown.own {
		w.clause += ", down from " + fmt.Sprintf(format, s.best)
	}
	if s.isFaulty {
		w.advice = []string{"Its PCIe link runs below what card and slot can do: look for AER errors in dmesg, " +
			"then have the card and its riser reseated."}
	}
	return w
}

func (c seenCard) nvLinkWords() lagWords {
	s := &c.nvLinks
	w := lagWords{
		lag: state.LagNVLinks, note: fmt.Sprintf("NVLink, %d up", s.shown.own),
		clause: fmt.Sprintf("has %s up against its peers' %d", humanize.Count(s.shown.own, "NVLink"), s.shown.peers),
		advice: []string{"It likely lacks a bridge, so that its gradients cross PCIe: nvidia-smi topo -m shows which GPUs are joined."},
	}
	if s.best > s.shown.own {
		w.clause += ", down from " + strconv.Itoa(s.best)
	}
	if s.isFaulty {
		w.advice = []string{fmt.Sprintf("nvidia-smi nvlink -s -i %d shows which links are down. Look for an Xid in dmesg, "+
			"and have the bridge reseated or the GPU reset.", c.gpu.Index)}
	}
	return w
}
