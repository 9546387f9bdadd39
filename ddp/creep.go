package ddp

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// creepDetector finds ranks whose memory keeps growing, and forecasts when their card is full.
type creepDetector struct {
	trends map[*rank]*trend
	latest []state.Finding // it changes only when a minute closes
}

func (d *creepDetector) detect(j *job, at moment) []state.Finding {
	if !j.pastWarmUp(at.watched) {
		return nil
	}
	if d.trends == nil {
		d.trends = map[*rank]*trend{}
	}
	changed := false
	for _, r := range j.present {
		size, known := r.size()
		if !known {
			continue
		}
		if d.trends[r] == nil {
			d.trends[r] = &trend{minuteBegan: at.watched}
		}
		changed = d.trends[r].add(at, size, r.fullest.slot.memory()) || changed
	}
	if changed {
		d.latest = d.findings(j, at)
	}
	return d.latest
}

type creeping struct {
	rank *rank
	*trend
}

func (d *creepDetector) findings(j *job, at moment) []state.Finding {
	var all []creeping
	for _, r := range j.present {
		if t := d.trends[r]; t != nil && t.isCreep() && (t.course == growing || at.watched-t.stoppedAt < creepForgottenAfter) {
			all = append(all, creeping{r, t})
		}
	}
	if len(all) == 0 {
		return nil
	}
	// The finding is about the ranks that matter most: those that warn, else those still growing.
	f := state.Finding{Kind: state.KindCreep}
	if active := filter(all, func(c creeping) bool { return c.course == growing }); len(active) > 0 {
		all = active
		if slices.ContainsFunc(active, creeping.isSerious) {
			f.Severity = state.Warning
			most := slices.MaxFunc(active, byGrowth).growth()
			all = filter(active, func(c creeping) bool { return c.isSerious() || c.growth() >= most/4 })
		}
	}
	worst := slices.MaxFunc(all, byGrowth)
	for _, c := range all {
		place := c.place(at)
		c.rank.lead = c.lead(at)
		if !place.FullAt.IsZero() && (f.FullAt.IsZero() || place.FullAt.Before(f.FullAt)) {
			f.FullAt, worst = place.FullAt, c
		}
		f.Where = append(f.Where, place)
	}
	if f.Severity == state.Warning && !f.FullAt.IsZero() && f.FullAt.Sub(at.now) < creepCriticalWithin {
		f.Severity = state.Critical
	}
	f.Severity = j.severityUnlessByDesign(f.Severity)
	f.Summary, f.Advice = creepSummary(j, all, worst, f.FullAt, at), creepAdvice(worst.trend)
	return []state.Finding{f}
}

func (c creeping) place(at moment) state.Place {
	place := c.rank.place()
	place.Bytes, place.Note = opt.Of(c.high-c.base), "grew "+humanize.Size(c.high-c.base)+", then stopped"
	if c.course == growing {
		place.Note = "GROWING " + rate(c.bytesPerSecond())
	}
	if left, known := c.timeLeft(at).Get(); known {
		place.FullAt = at.now.Add(left).Truncate(time.Second)
		place.Note += ", full in ~" + humanize.Span(left)
	}
	return place
}

func (c creeping) lead(at moment) lead {
	if c.course != growing {
		return lead{}
	}
	clause := fmt.Sprintf("after growing %s %s over %s", humanize.Size(c.high-c.base), c.manner(), humanize.Span(at.watched-c.firstHigh))
	return lead{clause: clause, steady: !c.inRareSteps()}
}

func byGrowth(a, b creeping) int { return cmp.Compare(a.growth(), b.growth()) }

func (c creeping) isSerious() bool {
	if room, known := c.room.Get(); known {
		return float64(c.growth()) >= creepRoomShare*float64(room)
	}
	return float64(c.growth()) >= creepSizeShare*float64(c.base)
}

func (t *trend) manner() string {
	if t.inRareSteps() {
		return "in " + humanize.Count(t.steps, "jump")
	}
	return "steadily"
}

// rate picks the unit of time that gives a readable figure.
func rate(bytesPerSecond float64) string {
	if perMinute := int64(bytesPerSecond * 60); perMinute >= 50<<20 {
		return humanize.Size(perMinute) + "/min"
	}
	return humanize.Size(int64(bytesPerSecond*3600)) + "/h"
}

func creepSummary(j *job, all []creeping, worst creeping, fullAt time.Time, at moment) string {
	subject := j.subject(mapped(all, func(c creeping) *rank { return c.rank })...)
	if worst.course != growing {
		return fmt.Sprintf("%s grew %s over %s, then %s.", subject, humanize.Size(worst.high-worst.base), humanize.Span(worst.lastHigh-worst.firstHigh),
			map[course]string{levelled: "levelled off", fellBack: "fell back", atCeiling: "lived on with a full card"}[worst.course])
	}
	summary := fmt.Sprintf("%s %s %s, %s", subject, humanize.Verb(len(all), "grow"), rate(worst.bytesPerSecond()), worst.manner())
	if fullAt.IsZero() {
		return fmt.Sprintf("%s: %s so far.", summary, humanize.Size(worst.high-worst.base))
	}
	return fmt.Sprintf("%s: at this rate %s is full in ~%s (%s).",
		summary, worst.rank.fullestOrLast(), humanize.Span(fullAt.Sub(at.now)), humanize.Clock(fullAt, at.now))
}

func (r *rank) fullestOrLast() string {
	if r.fullest != nil {
		return r.fullest.slot.String()
	}
	return "its GPU"
}

func creepAdvice(t *trend) []string {
	const (
		leak      = "Likely a loss or statistic that is kept with its graph: accumulate loss.item() or .detach(), not the tensor."
		long      = "Likely ever longer samples, whose memory the allocator keeps: cap the length, or lower the batch budget."
		fragments = "With varying shapes it may be fragmentation: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
		cache     = "It may be a cache that is still filling. PyTorch frees its own before it fails, so a full card is not yet the end."
	)
	switch {
	case t.course != growing:
		return []string{"Likely a cache that filled, and no leak. It is reported again if it reaches new highs."}
	case t.inRareSteps():
		return []string{long, fragments, leak}
	}
	return []string{leak, fragments, cache}
}
