package detect

import (
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// sitesStandStill reports whether every rank's stack is read, and none has changed its site for some time.
func sitesStandStill(j *state.Job) bool {
	for r := range j.PresentRanks {
		if r.Whereabouts == nil || r.Whereabouts.StoodFor < threshold.StillNoticed {
			return false
		}
	}
	return true
}

// hasSite is true of a rank whose site has been seen often enough to quote. A single read may be torn.
func hasSite(r *state.Rank) bool {
	return r.Whereabouts != nil && r.Whereabouts.Site.Known() && r.Whereabouts.StoodFor >= threshold.SiteSettles
}

// placeAtSite names a rank, with its site if it has one.
func placeAtSite(j *state.Job, r *state.Rank) state.Place {
	place := j.PlaceOf(r)
	if hasSite(r) {
		place.Site = r.Whereabouts.Site
	}
	return place
}

// describeByStacks is describeStall where stacks single out some ranks: those in their loader, else the few that
// are not where the rest are. It says where ranks are and claims no more, since under NCCL a rank waits at its
// next .item() or kernel, and not in the collective.
func describeByStacks(j *state.Job) (f state.Finding, ok bool) {
	ranks := slices.Collect(j.PresentRanks)
	if slices.ContainsFunc(ranks, func(r *state.Rank) bool { return !hasSite(r) }) {
		return f, false
	}
	suspects := list.Filter(ranks, func(r *state.Rank) bool { return r.Whereabouts.InLoader })
	inLoader := len(suspects) > 0
	if !inLoader {
		suspects = minority(ranks)
	}
	if len(suspects) == 0 {
		return f, false
	}
	places := func(ranks []*state.Rank) []state.Place {
		return list.Map(ranks, func(r *state.Rank) state.Place { return placeAtSite(j, r) })
	}
	f.Where = places(suspects)
	for i, place := range f.Where {
		f.Where[i].Note = "STUCK at " + humanize.Line(place.Site.Or(state.Site{}).Frame)
	}
	f.Summary = whereTheyAre(j, f.Where)
	f.Advice = []string{
		"Some ranks likely skipped a collective that the others wait in: every rank must reach every collective, in the same order.",
		"If that line is no collective, the rank is likely blocked there, on a file, a lock or the network.",
	}
	if inLoader {
		f.Summary += ", loading data"
		f.Advice = []string{
			"That line likely waits for a file, a lock or the network: look for a stalled mount or a damaged sample.",
			"A lock or thread pool that was copied by fork may be to blame: try num_workers=0, or multiprocessing_context=\"spawn\".",
		}
	}
	if rest := list.Filter(ranks, func(r *state.Rank) bool { return !slices.Contains(suspects, r) }); len(rest) > 0 {
		f.Summary += ", while " + whereTheyAre(j, places(rest))
	}
	f.Summary += "."
	return f, true
}

// minority returns the ranks that are not at the site of most. There are none unless one site has over half.
func minority(ranks []*state.Rank) []*state.Rank {
	counts := map[state.Site]int{}
	for _, r := range ranks {
		counts[r.Whereabouts.Site.Or(state.Site{})]++
	}
	usual := state.CommonestFirst(counts)[0]
	if 2*counts[usual] <= len(ranks) {
		return nil
	}
	return list.Filter(ranks, func(r *state.Rank) bool { return r.Whereabouts.Site != opt.Of(usual) })
}

// whereTheyAre gives "ranks 0, 2 are at train.py:131 in train", for the two commonest sites at most.
func whereTheyAre(j *state.Job, where []state.Place) string {
	const maxSites = 2
	counts := map[state.Site]int{}
	for _, place := range where {
		if site, known := place.Site.Get(); known {
			counts[site]++
		}
	}
	sites := state.CommonestFirst(counts)
	return humanize.List(list.Map(sites[:min(len(sites), maxSites)], func(site state.Site) string {
		there := list.Filter(where, func(p state.Place) bool { return p.Site == opt.Of(site) })
		if len(there) == 1 {
			return rankNames(j, there) + " is at " + humanize.SiteIn(site)
		}
		return rankNames(j, there) + " are at " + humanize.SiteIn(site)
	}))
}
