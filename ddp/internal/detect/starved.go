package detect

import (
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

// starved finds ranks whose GPUs wait for data.
type starved struct {
	stackFindings
	// These serve where there are no stacks.
	idleAt, busyAt map[int]time.Duration // by serial
	swinging       longStreak
}

func newStarved() Detector[state.Job] {
	return &starved{idleAt: map[int]time.Duration{}, busyAt: map[int]time.Duration{}}
}

func (d *starved) Detect(j *state.Job, look *Look) []state.Finding { return d.detect(d, j, look) }

const (
	adviceMoreWorkers = "Likely too few loader workers: raise num_workers, up to the CPU cores per rank, " +
		"and set persistent_workers=True and pin_memory=True."
	adviceNoWorkers = "It loads its data in the training process: give the DataLoader num_workers=4 or more."
	adviceDearItems = "Each sample is likely slow to prepare: cache what is decoded or computed, or move augmentation to the GPU."
	adviceStorage   = "If the workers use little CPU, they likely wait for storage: copy the data to a local disk, or pack small files into shards."
	adviceOneLoader = "Only some ranks wait, so their shards likely hold larger samples, or lie on slower storage."
)

func (d *starved) byStacks(j *state.Job) []state.Finding {
	minShare := threshold.StarvedShare
	if len(d.latest) > 0 {
		minShare = threshold.StarvedClearShare
	}
	f := state.Finding{Severity: state.Warning}
	sites := map[state.Site]int{}
	var shares float64
	var utilPercents int
	for r := range j.PresentRanks {
		share := loaderShare(r)
		if share < minShare {
			continue
		}
		own := state.SumTallies(lastTallies(r, threshold.TalliesPerMinute)).Loader
		place := j.PlaceOf(r)
		place.Site = opt.Of(state.CommonestFirst(own)[0])
		place.Note = fmt.Sprintf("STARVED %d%%, in its loader", percentOf(share))
		f.Where = append(f.Where, place)
		for site, count := range own {
			sites[site] += count
		}
		shares += share
		utilPercents += r.UtilPercent.Or(0)
	}
	count := len(f.Where)
	if count == 0 {
		return nil
	}
	its := "its"
	if count > 1 {
		its = "their"
	}
	percent := percentOf(shares / float64(count))
	site := humanize.SiteIn(state.CommonestFirst(sites)[0])
	f.Summary = fmt.Sprintf("%s %s %d%% of %s time waiting for data, mostly at %s, and %s.",
		subject(j, f.Where), humanize.Verb(count, "spend"), percent, its, site, gpusBusy(count, utilPercents))
	f.AsEffect = fmt.Sprintf("Waiting for data takes %d%% of the time, mostly at %s.", percent, site)
	f.Advice = starvedAdvice(j, count)
	return []state.Finding{f}
}

func starvedAdvice(j *state.Job, starvedRanks int) []string {
	hasWorkers := slices.ContainsFunc(j.Helpers, func(h state.Helper) bool {
		return h.Role == state.LoaderWorker || h.Role == state.Subprocess
	})
	advice := []string{adviceMoreWorkers, adviceDearItems, adviceStorage}
	if !hasWorkers {
		advice = []string{adviceNoWorkers, adviceDearItems}
	}
	if 2*starvedRanks <= countPresent(j) {
		advice = slices.Insert(advice, 0, adviceOneLoader)
	}
	return advice
}

// byUtilization is only a hint: GPUs that swing between idle and busy wait for something, and mostly that is data.
func (d *starved) byUtilization(j *state.Job, look *Look) []state.Finding {
	allSwing := j.PastWarmUp(look.Watched)
	utilPercents := 0
	for r := range j.PresentRanks {
		d.noteActivity(r, look.Moment)
		allSwing = allSwing && d.swings(r, look.Moment)
		utilPercents += r.UtilPercent.Or(0)
	}
	ranks := countPresent(j)
	// The mean itself covers a minute.
	if !d.swinging.hasLasted(look.Moment, allSwing && ranks > 0, threshold.SwingLasts-threshold.UtilizationWindow) {
		return nil
	}
	where := list.Map(slices.Collect(j.PresentRanks), j.PlaceOf)
	return []state.Finding{{
		Where: where,
		Summary: fmt.Sprintf("%s likely %s for data: utilisation swings between idle and busy, and is %d%% on the whole.",
			subject(j, where), humanize.Verb(ranks, "wait"), utilPercents/ranks),
		Advice: []string{adviceMoreWorkers, adviceDearItems, adviceStorage},
	}}
}

func (d *starved) noteActivity(r *state.Rank, at state.Moment) {
	if idles(r) {
		d.idleAt[r.Serial] = at.Watched
	} else if r.Fullest.Known() {
		d.busyAt[r.Serial] = at.Watched
	}
}

func (d *starved) swings(r *state.Rank, at state.Moment) bool {
	idleAt, wasIdle := d.idleAt[r.Serial]
	busyAt, wasBusy := d.busyAt[r.Serial]
	didBoth := wasIdle && wasBusy && at.Watched-min(idleAt, busyAt) <= threshold.UtilizationWindow
	return didBoth && r.UtilPercent.Or(100) < threshold.SwingUtilPercent
}

func (*starved) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		return r.UtilPercent.Or(100) < threshold.StarvedUtilPercent
	}))
}
