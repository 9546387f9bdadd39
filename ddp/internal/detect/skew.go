package detect

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// skew finds ranks that hold much more than their peers.
type skew struct {
	heavy  heavyRanks
	onsets map[int]skewOnset // by serial
	// levelBytes is what each rank held when it was last level with its peers, by serial.
	levelBytes map[int]int64
	// peersCaughtUp is true once a rank has been heavy until its peers drew level.
	peersCaughtUp bool
	// glimpsedAt is set while the finding rests on a first look, which does not wait for it to settle.
	glimpsedAt time.Time
}

type skewOnset struct {
	watched                  time.Duration
	excessBytes, medianBytes int64
	// stepped is true if the rank was seen level with its peers, after warm-up, and then rose. Its peers may have fallen instead.
	stepped bool
	// roseAt is set if it was seen to rise from its peers' level, even in warm-up.
	roseAt time.Time
	moment pastMoment
	// rise is where it was then, if its stacks tell.
	rise *state.Appearance
}

func newSkew() Detector[state.Job] {
	return &skew{onsets: map[int]skewOnset{}, levelBytes: map[int]int64{}}
}

func (d *skew) Detect(j *state.Job, look *Look) []state.Finding {
	wasQuiet := len(d.onsets) == 0
	heavy := d.heavy.update(j, look.Moment)
	d.noteOnsets(j, heavy, look)
	d.noteEnds(j, look)
	if len(heavy) == 0 {
		d.glimpsedAt = time.Time{}
		return nil
	}
	if wasQuiet && look.First {
		d.glimpsedAt = look.Now
	}
	f := d.finding(j, heavy, look)
	f.Provisional = look.Now.Sub(d.glimpsedAt) < 2*threshold.SkewSettles
	return []state.Finding{f}
}

func (d *skew) noteOnsets(j *state.Job, heavy []heavyRank, look *Look) {
	began := look.Watched - threshold.SkewSettles
	wasLevel := began > j.AttemptBegan+2*threshold.SkewSettles && j.PastWarmUp(began)
	for r := range j.PresentRanks {
		if peers, hasPeers := r.Peers.Get(); hasPeers && !isHeavy(peers.ExcessBytes(), peers.MedianBytes, false) {
			d.levelBytes[r.Serial] = peers.MedianBytes + peers.ExcessBytes()
		}
	}
	for _, h := range heavy {
		onset, known := d.onsets[h.serial]
		if !known {
			levelBytes, seenLevel := d.levelBytes[h.serial]
			rose := h.medianBytes+h.excessBytes-levelBytes >= h.excessBytes/2
			onset = skewOnset{watched: max(began, 0), excessBytes: h.excessBytes, medianBytes: h.medianBytes, stepped: wasLevel && rose}
			if seenLevel && rose && h.risesAtOnce(j, look.Now.Add(-threshold.SkewSettles)) {
				onset.roseAt = look.Now.Add(-threshold.SkewSettles)
			}
		}
		if look.Now.Sub(onset.roseAt) < threshold.EpochEndKnownAfter {
			onset.moment = momentOf(j, onset.roseAt)
			if r := prior.RankAt(j, h.place); r != nil {
				onset.rise = riseNear(r, onset.roseAt)
			}
		}
		d.onsets[h.serial] = onset
	}
}

// risesAtOnce tells a step at some time from a creep that merely passed the threshold then.
func (h heavyRank) risesAtOnce(j *state.Job, at time.Time) bool {
	r := prior.RankAt(j, h.place)
	if r == nil {
		return false
	}
	around := r.History.Of(figure.RankMemory).Between(at.Add(-threshold.SkewSettles), at.Add(threshold.SkewSettles))
	return around.High-around.Low >= h.excessBytes/2
}

// keepsGrowing is true of a rank that rose in each part of the last minute, long before that counts as a creep.
func (h heavyRank) keepsGrowing(j *state.Job, now time.Time) bool {
	const parts, part = 4, 15 * time.Second
	r := prior.RankAt(j, h.place)
	if r == nil {
		return false
	}
	memory := r.History.Of(figure.RankMemory)
	for i := range time.Duration(parts) {
		end := now.Add(-i * part)
		later, earlier := memory.Between(end.Add(-part), end), memory.Between(end.Add(-2*part), end.Add(-part))
		if !later.Known || !earlier.Known || later.High-earlier.High < threshold.CreepFloorBytes {
			return false
		}
	}
	return true
}

func (d *skew) noteEnds(j *state.Job, look *Look) {
	for serial, onset := range d.onsets {
		if d.heavy.stands(serial) {
			continue
		}
		delete(d.onsets, serial)
		keptItsSize := j.AnyRank(func(r *state.Rank) bool {
			return r.Serial == serial && r.SizeBytes.Or(0) > onset.medianBytes+onset.excessBytes/2
		})
		if keptItsSize && j.PastWarmUp(look.Watched) { // in warm-up, ranks merely take the same steps apart
			d.peersCaughtUp = true
		}
	}
}

const (
	adviceLongSample = "Likely a long sample that stays in this rank's shard: call sampler.set_epoch(epoch) to reshuffle, " +
		"and cap or bucket lengths."
	adviceVariation = "Likely ordinary variation in batch length: the allocator keeps each rank's largest batch so far. " +
		"Length-balanced batches narrow it."
	adviceAutotune = "Less likely, cuDNN chose other kernels here: try torch.backends.cudnn.benchmark = False."
)

func (d *skew) finding(j *state.Job, heavy []heavyRank, look *Look) state.Finding {
	slices.SortFunc(heavy, func(a, b heavyRank) int { return byRank(a.place, b.place) })
	f := state.Finding{Severity: state.Warning}
	for _, h := range heavy {
		h.place.Bytes = opt.Of(h.excessBytes)
		h.place.Note = fmt.Sprintf("HEAVY %d%% over peers", h.percent())
		f.Where = append(f.Where, h.place)
	}
	holds, peers := "holds", "its peers"
	if len(heavy) > 1 {
		holds, peers = "hold up to", "their peers"
	}
	worst := slices.MaxFunc(heavy, func(a, b heavyRank) int { return cmp.Compare(a.excessBytes, b.excessBytes) })
	course, advice := d.course(j, worst, len(heavy), look)
	f.Summary = fmt.Sprintf("%s %s %s (%d%%) more than %s%s.",
		subject(j, f.Where), holds, humanize.Size(worst.excessBytes), worst.percent(), peers, course)
	if line := atOrNear(d.onsets[worst.serial].rise); line != "" && len(heavy) == 1 {
		f.Summary += " It rose " + line + "."
	}
	f.Advice = advice
	switch {
	case j.Pipeline:
		f.Severity = state.Info
		f.Advice = []string{"The command line shows pipeline stages, so this is likely by design: early stages keep more activations. " +
			"Move layers to later stages if room is short."}
	case j.Assumed:
		f.Severity = state.Info
		f.Advice = slices.Insert(f.Advice, 0, "Nothing but their name links these pids, so they may be unrelated runs.")
	}
	return f
}

// course says how the heaviest rank came to be so, which decides the advice.
func (d *skew) course(j *state.Job, worst heavyRank, heavyCount int, look *Look) (clause string, advice []string) {
	onset := d.onsets[worst.serial]
	lasted := look.Watched - onset.watched
	narrowing := worst.medianBytes-onset.medianBytes > onset.excessBytes/3 && worst.excessBytes < onset.excessBytes*2/3
	isRankZero := worst.place.Rank == opt.Of(0)
	isPlaced := onset.moment.endsEpoch || onset.stepped && onset.moment.phrase != ""
	switch {
	case d.peersCaughtUp || narrowing && j.PastWarmUp(look.Watched):
		return ", but peers catch up over time", []string{adviceVariation}
	case heavyCount == 1 && worst.keepsGrowing(j, look.Now):
		return ", and is still growing", []string{adviceLeak, adviceVariation}
	case isPlaced && isRankZero:
		return ", since it stepped up " + onset.moment.phrase, []string{adviceValidation, adviceLongSample}
	case isPlaced && heavyCount == 1:
		return ", since it stepped up " + onset.moment.phrase, []string{adviceLongSample, adviceVariation, adviceAutotune}
	case onset.stepped && isRankZero:
		return ", since it stepped up " + humanize.Span(lasted) + " ago", []string{adviceValidation, adviceLongSample}
	case lasted >= threshold.WarmUp:
		if heavyCount == 1 {
			clause = ", and has for " + humanize.Span(lasted)
		}
		return clause, []string{adviceLongSample, adviceVariation, adviceAutotune}
	case isRankZero:
		return "", []string{adviceValidation, adviceVariation, adviceLongSample}
	}
	return "", []string{adviceVariation, adviceLongSample, adviceAutotune}
}

// Upholds a skew that is too small to be raised, but not to stay.
func (*skew) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		peers, hasPeers := r.Peers.Get()
		return hasPeers && isHeavy(peers.ExcessBytes(), peers.MedianBytes, true)
	}))
}
