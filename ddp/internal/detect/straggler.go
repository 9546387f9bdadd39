package detect

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// straggler finds a rank that holds up the others.
//
// Its peers wait wherever they next need a result, so they share their sites, while the slow rank is seen more
// often at one of its own. But a rank that is merely the first to wait, as in a lone .item(), stands out too.
// What tells them apart is the GPU: that of a rank which is late on the CPU runs dry.
type straggler struct {
	stackFindings
	// lagging serves where there are no stacks. It is by serial.
	lagging map[int]*longStreak
}

// stretches are what is judged, in tallies. A small delay needs more reads to stand out from chance.
var stretches = []int{threshold.TalliesPerMinute, 2 * threshold.TalliesPerMinute, threshold.MaxTallies}

func newStraggler() Detector[state.Job] { return &straggler{lagging: map[int]*longStreak{}} }

func (d *straggler) Detect(j *state.Job, look *Look) []state.Finding { return d.detect(d, j, look) }

// medianUtilPercent is the upper median, so that of two ranks it is the other's.
func medianUtilPercent(j *state.Job) int {
	var percents []int
	for r := range j.PresentRanks {
		percents = append(percents, r.UtilPercent.Or(0))
	}
	if len(percents) == 0 {
		return 0
	}
	return list.UpperMedian(percents)
}

// delay is a site at which one rank is seen more often than every peer.
type delay struct {
	site              state.Site
	share, peersShare float64 // of the reads; the peers' is the highest among them
	inLoader          bool
}

func (d delay) excess() float64 { return d.share - d.peersShare }

func (*straggler) byStacks(j *state.Job) []state.Finding {
	usual := medianUtilPercent(j)
	suspects := list.Filter(slices.Collect(j.PresentRanks), func(r *state.Rank) bool {
		return r.UtilPercent.Or(100) <= usual-threshold.StragglerUtilPoints && loaderShare(r) < threshold.StarvedClearShare
	})
	// Each must be set beside every peer, so only those with the emptiest GPUs are.
	const maxSuspects = 4
	slices.SortStableFunc(suspects, func(a, b *state.Rank) int { return a.UtilPercent.Or(0) - b.UtilPercent.Or(0) })
	var found []state.Finding
	for _, r := range suspects[:min(len(suspects), maxSuspects)] {
		for _, count := range stretches {
			if slow, ok := delayOf(j, r, count).Get(); ok {
				found = append(found, stragglerFinding(j, r, slow))
				break
			}
		}
	}
	return found
}

// delayOf looks at the last few tallies.
func delayOf(j *state.Job, r *state.Rank, count int) opt.Value[delay] {
	own := lastTallies(r, count)
	var peers [][]state.Tally
	for peer := range j.PresentRanks {
		if tallies := lastTallies(peer, count); peer != r && tallies != nil {
			peers = append(peers, tallies)
		}
	}
	if own == nil || len(peers) == 0 || !keepMoving(peers) || !isSteadilyLessBusy(own, peers) {
		return opt.Value[delay]{}
	}
	sum := state.SumTallies(own)
	var worst delay
	for _, site := range state.CommonestFirst(sum.Sites) {
		one := delay{site: site, share: shareOf(sum.Sites[site], sum.Reads), inLoader: 2*sum.Loader[site] > sum.Sites[site]}
		if one.share < threshold.StragglerInfoShare {
			break
		}
		one.peersShare = highestShare(peers, site, 0, count)
		// By chance, two counts differ by about the root of their sum.
		reads := float64(sum.Reads)
		isChance := one.excess()*reads <= threshold.StragglerSigmas*math.Sqrt((one.share+one.peersShare)*reads)
		if !isChance && one.excess() > worst.excess() && leadsSteadily(site, own, peers) {
			worst = one
		}
	}
	return opt.If(worst, worst.excess() >= threshold.StragglerInfoShare)
}

// keepMoving is false if the peers all stood still for a whole tally, as they do while one rank saves or evaluates.
func keepMoving(peers [][]state.Tally) bool {
	for i := range peers[0] {
		if !slices.ContainsFunc(peers, func(tallies []state.Tally) bool { return len(tallies[i].Sites) > 1 }) {
			return false
		}
	}
	return true
}

func shareAt(tallies []state.Tally, site state.Site) float64 {
	count, reads := 0, 0
	for _, t := range tallies {
		count += t.Sites[site]
		reads += t.Reads
	}
	return shareOf(count, reads)
}

func highestShare(peers [][]state.Tally, site state.Site, from, to int) float64 {
	highest := 0.0
	for _, tallies := range peers {
		highest = max(highest, shareAt(tallies[from:to], site))
	}
	return highest
}

// steadily tells what happens in every step from events such as checkpoints. It must show in nearly every tally,
// and so in each third of the stretch.
func steadily(tallies int, showsIn func(tally int) bool) bool {
	const talliesPerMiss = 6
	misses := 0
	for i := range tallies {
		if !showsIn(i) {
			misses++
		}
	}
	return misses <= tallies/talliesPerMiss
}

func leadsSteadily(site state.Site, own []state.Tally, peers [][]state.Tally) bool {
	return steadily(len(own), func(i int) bool { return shareAt(own[i:i+1], site) > highestShare(peers, site, i, i+1) })
}

// isSteadilyLessBusy asks for only half of the gap in each tally, since utilisation is noisy.
func isSteadilyLessBusy(own []state.Tally, peers [][]state.Tally) bool {
	return steadily(len(own), func(i int) bool {
		percents := list.Map(peers, func(tallies []state.Tally) float64 { return meanUtilPercent(tallies[i]) })
		return list.UpperMedian(percents)-meanUtilPercent(own[i]) >= threshold.StragglerUtilPoints/2
	})
}

func meanUtilPercent(t state.Tally) float64 { return float64(t.UtilSum) / float64(max(t.UtilLooks, 1)) }

const (
	adviceOnlyRank0 = "Likely work that only rank 0 does on every step, such as logging, metrics or saving: " +
		"do it less often, or in another thread."
	adviceOwnPath = "No other rank is seen at that line, so likely its data or an \"if rank\" leads there: " +
		"speed that line up, or move it into the loader."
	adviceLongerBatches = "Its batches are likely longer or heavier than its peers': balance them by length, and call sampler.set_epoch(epoch)."
	adviceBusyCores     = "It may share its cores with other work, or sit far from its GPU: see top, and nvidia-smi topo -m."
	advicePipeline      = "The command line shows pipeline stages, which do unlike work. Move layers from this stage if it sets the pace."
)

func stragglerFinding(j *state.Job, r *state.Rank, slow delay) state.Finding {
	place := j.PlaceOf(r)
	place.Site = opt.Of(slow.site)
	place.Note = fmt.Sprintf("SLOW %d%%, at %s", percentOf(slow.excess()), humanize.Line(slow.site.Frame))
	peersSpend := "none"
	if percentOf(slow.peersShare) > 0 {
		peersSpend = fmt.Sprintf("%d%% at most", percentOf(slow.peersShare))
	}
	f := state.Finding{Key: strconv.Itoa(r.Number), Where: []state.Place{place}}
	f.Summary = fmt.Sprintf("%s holds up the others: it spends %d%% of its time at %s, where its peers spend %s.",
		subject(j, f.Where), percentOf(slow.share), humanize.SiteIn(slow.site), peersSpend)
	f.AsEffect = fmt.Sprintf("Rank %d holds up the others, at %s.", r.Number, humanize.SiteIn(slow.site))
	if slow.excess() >= threshold.StragglerWarningShare {
		f.Severity = state.Warning
	}
	switch {
	case slow.inLoader:
		f.Advice = []string{adviceOneLoader, adviceMoreWorkers}
	case slow.peersShare == 0 && r.Number == 0:
		f.Advice = []string{adviceOnlyRank0, adviceLongerBatches}
	case slow.peersShare == 0:
		f.Advice = []string{adviceOwnPath, adviceLongerBatches}
	default:
		f.Advice = []string{adviceLongerBatches, adviceBusyCores}
	}
	return softenedForStages(j, f)
}

func softenedForStages(j *state.Job, f state.Finding) state.Finding {
	if j.Pipeline {
		f.Severity = state.Info
		f.Advice = []string{advicePipeline}
	}
	return f
}

func (*straggler) Upholds(f *prior.Finding, j *state.Job) Support {
	usual := medianUtilPercent(j)
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool {
		return r.UtilPercent.Or(100) <= usual-threshold.StragglerUtilPoints
	}))
}
