package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// jumps finds a step in a rank's memory that stays. The allocator keeps what it takes, so one long batch shows
// as a step, not as a pulse.
type jumps struct {
	ranks   map[int]*jumpWatch // by serial
	heavy   heavyRanks
	lastRun opt.Value[time.Duration]
}

// jumpResolution spaces the detector's work, so that its cost does not follow the sampling rate.
const jumpResolution = 5 * time.Second

type jumpWatch struct {
	levels
	slot opt.Value[state.Slot] // that the levels are of
	// highestBytes is the most that the rank has held for a minute.
	highestBytes int64
	// longestStay is that of its earlier jumps, before they fell back.
	longestStay time.Duration
	latest      *jump
}

type jump struct {
	at                 time.Time
	moment             pastMoment
	watched            time.Duration
	fromBytes, toBytes int64
	together           bool // most of its peers stepped too
	familiar           bool // it has held this much before, and may yet give it back as it did then
	fellAt             opt.Value[time.Duration]
	// alone is true while the rank stands out from its peers, or has none.
	alone bool
	rise  *state.Appearance // nil if no stack says where it was
	looks int               // at the new size
}

func (j *jump) bytes() int64 { return j.toBytes - j.fromBytes }

func (j *jump) warns() bool {
	return j.alone && !j.together && !j.familiar && !j.fellAt.Known() && j.looks >= threshold.JumpMinLooks
}

func newJump() Detector[state.Job] { return &jumps{ranks: map[int]*jumpWatch{}} }

func (d *jumps) Detect(j *state.Job, look *Look) []state.Finding {
	d.heavy.update(j, look.Moment)
	for r := range j.PresentRanks {
		// A rank that has let go of its GPU, or is now fullest on another, has no step to show.
		w := d.ranks[r.Serial]
		if w == nil || w.slot != r.Fullest && r.Bytes.Known() {
			d.ranks[r.Serial] = &jumpWatch{slot: r.Fullest}
		}
		d.ranks[r.Serial].add(r.SizeBytes, look.Moment)
	}
	lastRun, hasRun := d.lastRun.Get()
	if !hasRun || look.Watched-lastRun >= jumpResolution {
		d.lastRun = opt.Of(look.Watched)
		d.advance(j, look.Moment)
	}
	return d.findings(j, look)
}

func (d *jumps) advance(j *state.Job, at state.Moment) {
	holders := 0
	for r := range j.PresentRanks {
		d.ranks[r.Serial].advance(at)
		if r.Fullest.Known() {
			holders++
		}
	}
	for r := range j.PresentRanks {
		d.follow(j, r, holders, at)
	}
}

func (d *jumps) follow(j *state.Job, r *state.Rank, holders int, at state.Moment) {
	w := d.ranks[r.Serial]
	from, to, ok := w.step(at)
	if !ok {
		return
	}
	steppedAt := w.reachedAt((from + to) / 2)
	stillInWindow := w.stays() && at.Watched-w.latest.watched <= threshold.JumpBaseline+threshold.JumpStays
	switch {
	case stillInWindow:
		w.latest.toBytes = max(w.latest.toBytes, to)
	case isJump(from, to) && j.PastWarmUp(steppedAt):
		w.latest = &jump{
			at: at.Now.Add(steppedAt - at.Watched), watched: at.Watched - threshold.JumpStays, fromBytes: from, toBytes: to,
			together: d.peersStepped(j, r, to-from), familiar: to-w.highestBytes < (to-from)/4, looks: w.countSince(steppedAt) - 1,
		}
		w.latest.rise = riseNear(r, w.latest.at)
	}
	w.highestBytes = max(w.highestBytes, to)
	if !w.stays() {
		return
	}
	if at.Watched-w.latest.watched < threshold.EpochEndKnownAfter {
		w.latest.moment = momentOf(j, w.latest.at)
	}
	w.followStay(at)
	if holders > 1 || len(j.Ranks) == 1 { // peers that are exiting say nothing about whether it stands out
		w.latest.alone = d.heavy.stands(r.Serial) || holders == 1
	}
}

func (w *jumpWatch) stays() bool { return w.latest != nil && !w.latest.fellAt.Known() }

func (w *jumpWatch) followStay(at state.Moment) {
	w.latest.looks++
	stay := at.Watched - w.latest.watched
	halfway := (w.latest.fromBytes + w.latest.toBytes) / 2
	if w.lastTwoAreBelow(halfway) {
		w.latest.fellAt = opt.Of(at.Watched)
		w.longestStay = max(w.longestStay, stay)
	} else if stay > max(threshold.JumpReturnsWithin, 2*w.longestStay) {
		w.latest.familiar = false
	}
}

// peersStepped is asked a minute after the step, so it covers a minute on either side.
func (d *jumps) peersStepped(j *state.Job, r *state.Rank, stepBytes int64) bool {
	peers, stepped := 0, 0
	for peer := range j.PresentRanks {
		size, known := peer.SizeBytes.Get()
		recent := d.ranks[peer.Serial].recent
		if peer == r || !known || len(recent) == 0 {
			continue
		}
		peers++
		if isJump(recent[0].bytes, size) || size-recent[0].bytes >= stepBytes/2 {
			stepped++
		}
	}
	return 2*stepped > peers
}

type placedJump struct {
	*jump
	place state.Place
}

func (d *jumps) findings(j *state.Job, look *Look) []state.Finding {
	var found []state.Finding
	var together []placedJump
	for r := range j.PresentRanks {
		latest := d.ranks[r.Serial].latest
		switch {
		case latest == nil:
		case latest.together:
			if look.Watched-latest.watched <= threshold.NewsLasts {
				together = append(together, placedJump{latest, j.PlaceOf(r)})
			}
		case latest.warns() || look.Watched-latest.fellAt.Or(latest.watched) <= threshold.NewsLasts:
			f := jumpFinding(j, look, placedJump{latest, j.PlaceOf(r)})
			f.Key = strconv.Itoa(r.Number)
			if latest.warns() {
				f.Severity = unlessByDesign(j, state.Warning)
				f.Where[0].LeadUp.Clause = "after a jump of " + humanize.Size(latest.bytes())
			}
			found = append(found, f)
		}
	}
	if len(together) > 0 {
		found = append(found, jumpFinding(j, look, together...))
	}
	return found
}

func jumpFinding(j *state.Job, look *Look, all ...placedJump) state.Finding {
	f := state.Finding{Advice: []string{
		"Likely one long sample or large batch, whose memory the allocator keeps: cap the length, or lower the batch budget.",
		adviceFragmentation,
	}}
	for _, one := range all {
		one.place.Bytes = opt.Of(one.bytes())
		one.place.Site = one.rise.Site()
		one.place.Note = "JUMPED " + humanize.Size(one.bytes()) + " at " + humanize.Clock(one.at, look.Now)
		f.Where = append(f.Where, one.place)
	}
	largest := slices.MaxFunc(all, func(a, b placedJump) int { return cmp.Compare(a.bytes(), b.bytes()) })
	outcome := "and stayed there"
	switch {
	case largest.fellAt.Known():
		outcome = "then fell back"
	case largest.together || largest.familiar:
		f.Advice = slices.Insert(f.Advice, 0,
			"Likely a change of phase, such as evaluation or a longer sequence length. Size the job for its largest phase.")
	case !largest.alone:
		outcome = "drawing level with its peers"
	case largest.place.Rank == opt.Of(0) && len(j.Ranks) > 1:
		f.Advice = slices.Insert(f.Advice, 0, adviceValidation)
	}
	when := "at " + humanize.Clock(largest.at, look.Now)
	if largest.moment.phrase != "" {
		when = largest.moment.phrase + " (" + humanize.Clock(largest.at, look.Now) + ")"
	}
	f.Summary = fmt.Sprintf("%s jumped from %s to %s %s, %s.", subject(j, f.Where),
		humanize.Size(largest.fromBytes), humanize.Size(largest.toBytes), when, outcome)
	if where := atOrNear(largest.rise); where != "" {
		f.Summary += " The memory came " + where + "."
	}
	if largest.rise != nil && largest.rise.Doing == state.Validating {
		f.Advice = []string{"Validation takes the memory: run it under torch.no_grad(), with no larger a batch than in training."}
	}
	return f
}

func (*jumps) Upholds(f *prior.Finding, j *state.Job) Support {
	return Prevails.when(everyRank(f, j, keepsItsGrowth))
}
