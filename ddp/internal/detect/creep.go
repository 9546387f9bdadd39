package detect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// creep finds ranks whose memory keeps growing, and forecasts when their card is full.
type creep struct {
	trends map[int]*rankTrend // by serial
	// latest changes only when a minute closes, or when a rank that it may speak of has stopped reporting.
	latest []state.Finding
}

type rankTrend struct {
	trend
	place  state.Place
	slot   state.Slot
	seenAt time.Duration
	// expired is true once the rank has given no size for some time.
	expired bool
}

func newCreep() Detector[state.Job] { return &creep{trends: map[int]*rankTrend{}} }

func (d *creep) Detect(j *state.Job, look *Look) []state.Finding {
	if !j.PastWarmUp(look.Watched) {
		return nil
	}
	changed := false
	for i := range j.Ranks {
		if d.follow(j, &j.Ranks[i], look.Moment) {
			changed = true
		}
	}
	if changed {
		d.latest = d.findings(j, look)
	}
	return d.latest
}

// follow reports whether the rank's trend has changed.
func (d *creep) follow(j *state.Job, r *state.Rank, at state.Moment) bool {
	t := d.trends[r.Serial]
	size, known := r.SizeBytes.Get()
	if !known {
		expires := t != nil && !t.expired && at.Watched-t.seenAt >= threshold.CreepExpires
		if expires {
			t.expired = true
		}
		return expires
	}
	if t == nil || t.expired { // what it holds after letting go is no part of the old rise
		t = &rankTrend{trend: trend{minuteBegan: at.Elapsed}}
		d.trends[r.Serial] = t
	}
	t.place = j.PlaceOf(r)
	t.slot, _ = r.Fullest.Get()
	t.seenAt = at.Watched
	return t.add(at, size, r.CardMemory)
}

func (d *creep) findings(j *state.Job, look *Look) []state.Finding {
	var all []*rankTrend
	for r := range j.PresentRanks {
		t := d.trends[r.Serial]
		if t != nil && !t.expired && t.isNews(look.Elapsed) {
			all = append(all, t)
		}
	}
	if len(all) == 0 {
		return nil
	}
	all, severity := mostTelling(all)
	f := state.Finding{Severity: severity}
	worst := slices.MaxFunc(all, byGrowth)
	own := calendarOf(j, look.Now)
	for _, t := range all {
		place := t.describe(j, t.place, own, look.Moment)
		if !place.FullAt.IsZero() && (f.FullAt.IsZero() || place.FullAt.Before(f.FullAt)) {
			f.FullAt = place.FullAt
			worst = t
		}
		f.Where = append(f.Where, place)
	}
	f.Severity = unlessByDesign(j, own.urgency(f.Severity, f.FullAt, look.Now))
	f.Summary = creepSummary(j, f, worst, own, look)
	f.Advice = creepAdvice(&worst.trend)
	return []state.Finding{f}
}

// mostTelling keeps the ranks that warn and those near them, else those still growing, else all.
func mostTelling(all []*rankTrend) ([]*rankTrend, state.Severity) {
	active := list.Filter(all, func(t *rankTrend) bool { return t.course == growing })
	if len(active) == 0 {
		return all, state.Info
	}
	if !slices.ContainsFunc(active, (*rankTrend).isSerious) {
		return active, state.Info
	}
	maxBytes := slices.MaxFunc(active, byGrowth).creptBytes()
	return list.Filter(active, func(t *rankTrend) bool { return t.isSerious() || t.creptBytes() >= maxBytes/4 }), state.Warning
}

func byGrowth(a, b *rankTrend) int { return cmp.Compare(a.creptBytes(), b.creptBytes()) }

// describe adds the growth and the forecast to a place.
func (t *trend) describe(j *state.Job, place state.Place, own calendar, at state.Moment) state.Place {
	grown := humanize.Size(t.grownBytes())
	place.Bytes = opt.Of(t.grownBytes())
	if t.course != growing {
		place.Note = "grew " + grown + ", then stopped"
		return place
	}
	place.Note = "GROWING " + rateByClock(t.bytesPerSecond())
	place.LeadUp = state.LeadUp{
		Clause: fmt.Sprintf("after growing %s %s over %s", grown, t.manner(), spanUpToNow(j, at.Elapsed-t.firstHigh, at.Now)),
		Steady: !t.inRareSteps(),
	}
	if left, known := t.timeLeft(at).Get(); known {
		place.FullAt = at.Now.Add(left).Truncate(time.Second)
		if !own.endsBefore(left) {
			place.Note += ", full in ~" + humanize.Span(left)
		}
	}
	return place
}

func (t *trend) manner() string {
	if t.inRareSteps() {
		return "in " + humanize.Count(t.steps, "jump")
	}
	return "steadily"
}

func creepSummary(j *state.Job, f state.Finding, worst *rankTrend, own calendar, look *Look) string {
	who := subject(j, f.Where)
	grown := humanize.Size(worst.grownBytes())
	if worst.course != growing {
		outcomes := [...]string{levelled: "levelled off", fellBack: "fell back", atCeiling: "lived on with a full card"}
		return fmt.Sprintf("%s grew %s over %s, then %s.", who, grown, humanize.Span(worst.lastHigh-worst.firstHigh), outcomes[worst.course])
	}
	pace := own.rate(worst.bytesPerSecond(), worst.timeLeft(look.Moment))
	grows := fmt.Sprintf("%s %s %s, %s", who, humanize.Verb(len(f.Where), "grow"), pace, worst.manner())
	if f.FullAt.IsZero() {
		return fmt.Sprintf("%s: %s so far.", grows, grown)
	}
	return own.forecast(grows, look.slotName(worst.slot)+" is full", f.FullAt, look.Now)
}

const adviceLeak = "Likely a loss or statistic that is kept with its graph: accumulate loss.item() or .detach(), not the tensor."

func creepAdvice(t *trend) []string {
	const (
		long  = "Likely ever longer samples, whose memory the allocator keeps: cap the length, or lower the batch budget."
		cache = "It may be a cache that is still filling. PyTorch frees its own before it fails, so a full card is not yet the end."
	)
	switch {
	case t.course != growing:
		return []string{"Likely a cache that filled, and no leak. It is reported again if it reaches new highs."}
	case t.inRareSteps():
		return []string{long, adviceFragmentation, adviceLeak}
	}
	return []string{adviceLeak, adviceFragmentation, cache}
}

func (*creep) Upholds(f *prior.Finding, j *state.Job) Support {
	return Prevails.when(everyRank(f, j, keepsItsGrowth))
}
