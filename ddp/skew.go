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

// skewDetector finds ranks that hold much more than their peers.
type skewDetector struct {
	heavy latch[*rank, heavyRank]
	onset map[*rank]skewOnset
	// caughtUp counts the ranks that were heavy until their peers drew level.
	caughtUp int
	sizes    []int64
}

type heavyRank struct {
	rank           *rank
	excess, median int64
}

type skewOnset struct {
	watched time.Duration
	median  int64
	excess  int64
	// stepped is true if the rank was seen level with its peers, after warm-up, before it became heavy.
	stepped bool
}

func (d *skewDetector) detect(j *job, at moment) []state.Finding {
	d.sizes = d.sizes[:0]
	for _, r := range j.present {
		if size, known := r.size(); known {
			d.sizes = append(d.sizes, size)
		}
	}
	slices.Sort(d.sizes)
	for _, r := range j.present {
		size, known := r.size()
		if !known || len(d.sizes) < 2 {
			continue
		}
		share, floor := skewShare, skewFloorBytes
		if d.heavy.stands(r) {
			share, floor = skewClearShare, skewFloorBytes*3/4
		}
		median := medianWithout(d.sizes, size)
		if excess := size - median; excess >= floor && float64(excess) >= share*float64(median) {
			d.heavy.see(at, r, heavyRank{r, excess, median})
		}
	}
	heavy := d.heavy.settle(at, skewSettles)
	d.remember(j, heavy, at)
	if len(heavy) == 0 {
		return nil
	}
	return []state.Finding{d.finding(j, heavy, at)}
}

// medianWithout is the median of sorted sizes with one occurrence of size left out.
func medianWithout(sorted []int64, size int64) int64 {
	skipped, _ := slices.BinarySearch(sorted, size)
	nth := func(i int) int64 {
		if i >= skipped {
			i++
		}
		return sorted[i]
	}
	others := len(sorted) - 1
	return (nth((others-1)/2) + nth(others/2)) / 2
}

func (d *skewDetector) remember(j *job, heavy []heavyRank, at moment) {
	if d.onset == nil {
		d.onset, j.heavy = map[*rank]skewOnset{}, map[*rank]bool{}
	}
	clear(j.heavy)
	for _, h := range heavy {
		j.heavy[h.rank] = true
		if _, known := d.onset[h.rank]; !known {
			began := at.watched - skewSettles
			d.onset[h.rank] = skewOnset{max(began, 0), h.median, h.excess, began > j.attemptBegan+time.Minute && j.pastWarmUp(began)}
		}
	}
	for r, onset := range d.onset {
		if !j.heavy[r] {
			// In warm-up, ranks merely take the same steps apart.
			if size, _ := r.size(); size > onset.median+onset.excess/2 && j.pastWarmUp(at.watched) {
				d.caughtUp++
			}
			delete(d.onset, r)
		}
	}
}

const (
	adviceLongSample = "A long sample stays in this rank's shard: call sampler.set_epoch(epoch) so that shards are reshuffled, " +
		"and cap or bucket lengths."
	adviceVariation = "Ordinary variation in batch length: the allocator keeps each rank's largest batch so far. " +
		"Length-balanced batches narrow it."
	adviceValidation = "Validation, logging or checkpointing runs on rank 0 only: " +
		"use torch.no_grad() and the per-rank batch size there, or share it out."
	adviceAutotune = "cuDNN may have chosen other kernels on this rank: try torch.backends.cudnn.benchmark = False."
)

func (d *skewDetector) finding(j *job, heavy []heavyRank, at moment) state.Finding {
	slices.SortFunc(heavy, func(a, b heavyRank) int { return cmp.Compare(a.rank.number(), b.rank.number()) })
	worst := slices.MaxFunc(heavy, func(a, b heavyRank) int { return cmp.Compare(a.excess, b.excess) })
	percent := func(h heavyRank) int64 { return (100*h.excess + h.median/2) / max(h.median, 1) }
	f := state.Finding{Kind: state.KindSkew, Severity: state.Warning, Where: mapped(heavy, func(h heavyRank) state.Place {
		place := h.rank.place()
		place.Bytes, place.Note = opt.Of(h.excess), fmt.Sprintf("HEAVY %d%% over peers", percent(h))
		return place
	})}
	amount, peers := "holds", "its peers"
	if len(heavy) > 1 {
		amount, peers = "hold up to", "their peers"
	}
	onset, course := d.onset[worst.rank], ""
	f.Advice = []string{adviceVariation, adviceLongSample, adviceAutotune}
	narrowing := worst.median-onset.median > onset.excess/3 && worst.excess < onset.excess*2/3
	switch lasted := at.watched - onset.watched; {
	case d.caughtUp > 0 || narrowing && j.pastWarmUp(at.watched):
		course = ", but peers catch up over time"
		f.Advice = []string{adviceVariation}
	case onset.stepped && worst.rank.number() == 0:
		course = ", since it stepped up " + humanize.Span(lasted) + " ago"
		f.Advice = []string{adviceValidation, adviceLongSample}
	case lasted >= warmUp:
		course = ", and has for " + humanize.Span(lasted)
		if len(heavy) > 1 {
			course = ""
		}
		f.Advice = []string{adviceLongSample, adviceVariation, adviceAutotune}
	case worst.rank.number() == 0:
		f.Advice = []string{adviceValidation, adviceVariation, adviceLongSample}
	}
	f.Summary = fmt.Sprintf("%s %s %s (%d%%) more than %s%s.",
		j.subject(mapped(heavy, func(h heavyRank) *rank { return h.rank })...), amount, humanize.Size(worst.excess), percent(worst), peers, course)
	switch {
	case j.about.pipeline:
		f.Severity = state.Info
		f.Advice = []string{"The command line shows pipeline stages, and early stages keep more activations. " +
			"Move layers to later stages if room is short."}
	case j.lastPart.loose:
		f.Severity = state.Info
		f.Advice = slices.Insert(f.Advice, 0, "Nothing but their name links these pids, so they may be unrelated runs.")
	}
	return f
}
