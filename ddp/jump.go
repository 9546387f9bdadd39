package ddp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// jumpDetector finds a step in a rank's memory that stays. The allocator keeps what it takes, so one long
// batch shows as a step, not as a pulse.
type jumpDetector struct {
	steps   map[*rank]*stepWatch
	lastRun opt.Value[time.Duration]
}

// jumpResolution spaces the detector's work, so that its cost does not follow the sampling rate.
const jumpResolution = 5 * time.Second

type stepWatch struct {
	recent []level // the last jumpBaseline and jumpStays
	least  opt.Value[int64]
	// highest is the most that the rank has held for a minute, before the window.
	highest int64
	// longestStay is that of its earlier jumps, before they fell back.
	longestStay time.Duration
	jump        *jump
}

type level struct {
	watched time.Duration
	bytes   int64
}

type jump struct {
	rank     *rank
	at       time.Time
	watched  time.Duration
	from, to int64
	together bool // most of its peers stepped too
	familiar bool // it has held this much before, and may yet give it back as it did then
	fellAt   opt.Value[time.Duration]
	// alone is true while the rank stands out from its peers, or has none.
	alone bool
}

func (d *jumpDetector) detect(j *job, at moment) []state.Finding {
	if d.steps == nil {
		d.steps = map[*rank]*stepWatch{}
	}
	for _, r := range j.present {
		w := d.steps[r]
		if w == nil {
			w = &stepWatch{}
			d.steps[r] = w
		}
		size, known := r.size()
		if !known || at.gap {
			w.recent, w.least = w.recent[:0], opt.Value[int64]{}
		}
		if known {
			w.least = opt.Of(min(size, w.least.Or(size)))
		}
	}
	if last, ran := d.lastRun.Get(); !ran || at.watched-last >= jumpResolution {
		d.lastRun = opt.Of(at.watched)
		holders := 0
		for _, r := range j.present {
			if d.steps[r].advance(at); r.fullest != nil {
				holders++
			}
		}
		for _, r := range j.present {
			d.follow(j, r, holders, at)
		}
	}
	return d.findings(j, at)
}

func (w *stepWatch) advance(at moment) {
	if least, known := w.least.Get(); known {
		w.recent, w.least = append(w.recent, level{at.watched, least}), opt.Value[int64]{}
	}
	// Three levels are the least that can show a step, however far apart the samples are.
	for len(w.recent) > 3 && at.watched-w.recent[0].watched > jumpBaseline+jumpStays {
		w.recent = slices.Delete(w.recent, 0, 1)
	}
}

// step compares the least of the last minute with the median of the time before.
func (w *stepWatch) step(at moment) (from, to int64, ok bool) {
	split := slices.IndexFunc(w.recent, func(l level) bool { return at.watched-l.watched < jumpStays }) - 1
	if split < 1 {
		return 0, 0, false
	}
	byBytes := func(a, b level) int { return cmp.Compare(a.bytes, b.bytes) }
	to = slices.MinFunc(w.recent[split:], byBytes).bytes
	if to-slices.MinFunc(w.recent[:split], byBytes).bytes < jumpFloorBytes {
		return to, to, true // the common case needs no median
	}
	before := slices.SortedFunc(slices.Values(w.recent[:split]), byBytes)
	return before[(len(before)-1)/2].bytes, to, true
}

// reachedAt returns since when the rank has held this much.
func (w *stepWatch) reachedAt(bytes int64) time.Duration {
	i := len(w.recent) - 1
	for i > 0 && w.recent[i-1].bytes >= bytes {
		i--
	}
	return w.recent[i].watched
}

func isJump(from, to int64) bool {
	return to-from >= jumpFloorBytes && float64(to-from) >= jumpShare*float64(from)
}

func (d *jumpDetector) follow(j *job, r *rank, holders int, at moment) {
	w := d.steps[r]
	from, to, ok := w.step(at)
	if !ok {
		return
	}
	switch last, stepped := w.jump, w.reachedAt((from+to)/2); {
	case last != nil && at.watched-last.watched <= jumpBaseline+jumpStays && !last.fellAt.Known():
		last.to = max(last.to, to) // the same step, still in the window
	case isJump(from, to) && j.pastWarmUp(stepped):
		w.jump = &jump{
			rank: r, at: at.now.Add(stepped - at.watched), watched: at.watched - jumpStays, from: from, to: to,
			together: d.peersStepped(j, r, to-from), familiar: to-w.highest < (to-from)/4,
		}
	}
	w.highest = max(w.highest, to)
	if last := w.jump; last != nil && !last.fellAt.Known() {
		halfway, n := (last.from+last.to)/2, len(w.recent)
		if max(w.recent[n-1].bytes, w.recent[n-2].bytes) < halfway {
			last.fellAt, w.longestStay = opt.Of(at.watched), max(w.longestStay, at.watched-last.watched)
		} else if at.watched-last.watched > max(jumpReturnsWithin, 2*w.longestStay) {
			last.familiar = false
		}
		// Peers that are exiting say nothing about whether it stands out.
		if holders > 1 || len(j.ranks) == 1 {
			last.alone = j.heavy[r] || holders == 1
		}
	}
}

// peersStepped is asked a minute after the step, so it covers a minute on either side.
func (d *jumpDetector) peersStepped(j *job, r *rank, step int64) bool {
	peers, stepped := 0, 0
	for _, peer := range j.present {
		size, known := peer.size()
		if recent := d.steps[peer].recent; peer != r && known && len(recent) > 0 {
			if peers++; isJump(recent[0].bytes, size) || size-recent[0].bytes >= step/2 {
				stepped++
			}
		}
	}
	return 2*stepped > peers
}

func (d *jumpDetector) findings(j *job, at moment) []state.Finding {
	var found []state.Finding
	var together []*jump
	for _, r := range j.present {
		last := d.steps[r].jump
		if last == nil {
			continue
		}
		switch warns := last.warns(); {
		case last.together:
			if at.watched-last.watched <= newsLasts {
				together = append(together, last)
			}
		case warns || at.watched-last.fellAt.Or(last.watched) <= newsLasts:
			f := jumpFinding(j, at, last)
			if f.Key = strconv.Itoa(r.number()); warns {
				f.Severity = j.severityUnlessByDesign(state.Warning)
				r.lead.clause = cmp.Or(r.lead.clause, "after a jump of "+humanize.Size(last.to-last.from))
			}
			found = append(found, f)
		}
	}
	if len(together) > 0 {
		found = append(found, jumpFinding(j, at, together...))
	}
	return found
}

func (j *jump) warns() bool { return j.alone && !j.together && !j.familiar && !j.fellAt.Known() }

func jumpFinding(j *job, at moment, jumps ...*jump) state.Finding {
	largest := slices.MaxFunc(jumps, func(a, b *jump) int { return cmp.Compare(a.to-a.from, b.to-b.from) })
	f := state.Finding{Kind: state.KindJump, Where: mapped(jumps, func(one *jump) state.Place {
		place := one.rank.place()
		place.Bytes = opt.Of(one.to - one.from)
		place.Note = "JUMPED " + humanize.Size(one.to-one.from) + " at " + humanize.Clock(one.at, at.now)
		return place
	})}
	f.Advice = []string{
		"Likely one long sample or large batch, whose memory the allocator keeps: cap the length, or lower the batch budget.",
		"With varying shapes it may be fragmentation: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
	}
	outcome := "and stayed there"
	switch {
	case largest.fellAt.Known():
		outcome = "then fell back"
	case largest.together || largest.familiar:
		f.Advice = slices.Insert(f.Advice, 0,
			"Likely a change of phase, such as evaluation or a longer sequence length. Size the job for its largest phase.")
	case !largest.alone:
		outcome = "drawing level with its peers"
	case largest.rank.number() == 0 && len(j.ranks) > 1:
		f.Advice = slices.Insert(f.Advice, 0, adviceValidation)
	}
	f.Summary = fmt.Sprintf("%s jumped from %s to %s at %s, %s.", j.subject(mapped(jumps, func(one *jump) *rank { return one.rank })...),
		humanize.Size(largest.from), humanize.Size(largest.to), humanize.Clock(largest.at, at.now), outcome)
	return f
}
