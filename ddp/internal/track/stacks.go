package track

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/site"
)

// maxPlacements bounds what a host remembers of the stacks that it has met.
const maxPlacements = 4096

// placement is what follows from one stack.
type placement struct {
	site     opt.Value[state.Site]
	inLoader bool
	outline  *state.Outline
	// These hold if the stack is a loader worker's.
	workerStack   *sample.Stack
	workerSite    opt.Value[state.Site]
	fetching      bool
	workerOutline *state.Outline
}

func (h *host) placementOf(stack *sample.Stack) *placement {
	if known := h.placements[stack]; known != nil {
		return known
	}
	if h.placements == nil || len(h.placements) == maxPlacements {
		h.placements = map[*sample.Stack]*placement{}
	}
	own, fetching := site.OfWorker(stack.Frames)
	workerStack := &sample.Stack{Frames: own}
	h.placements[stack] = &placement{
		site: opt.If(site.Of(stack.Frames)), inLoader: site.InLoader(stack.Frames),
		workerStack: workerStack, workerSite: opt.If(site.Of(own)), fetching: fetching,
		outline: site.OutlineOf(stack), workerOutline: site.OutlineOfWorker(workerStack, fetching),
	}
	return h.placements[stack]
}

// sightings follows one process of a rank through its stacks, and those of its workers.
type sightings struct {
	stack    *sample.Stack
	inLoader bool
	reads    state.Reads
	stand
	readAt  time.Duration
	workers map[int]*workerSighting // by pid

	tallies []state.Tally
	open    state.Tally
	top     []state.SiteShare
	mostly  opt.Value[state.Site]
	topAt   time.Duration
}

type workerSighting struct {
	*placement
	reads state.Reads
	stand
	readAt time.Duration
}

// stand is the site that a process is at, and since when on the watched clock.
type stand struct {
	site  opt.Value[state.Site]
	since time.Duration
}

func (s *stand) moveTo(site opt.Value[state.Site], watched time.Duration) {
	if site != s.site {
		*s = stand{site, watched}
	}
}

// followStacks takes in the stacks that were read since the last look.
func (j *job) followStacks(at state.Moment) {
	closes := at.Watched-j.tallyBegan >= threshold.TallyLasts
	if closes || at.Gap {
		j.tallyBegan = at.Watched
	}
	for _, r := range j.present {
		if at.Gap {
			r.sightings = sightings{}
		}
		if r.host.fresh && r.Program != nil {
			r.takeStacks(at)
		}
		r.Whereabouts = r.sightings.summarise(at, closes)
		r.LastWhereabouts = cmp.Or(r.Whereabouts, r.LastWhereabouts)
		if site := r.MostlyAt(); site.Known() && site != opt.FromPointer(r.LastSite) {
			r.LastSite = site.Pointer()
		}
	}
}

func (r *rank) takeStacks(at state.Moment) {
	s := &r.sightings
	if r.main != nil && r.main.slot.card.UtilPercent.Known() {
		s.open.UtilSum += cmp.Or(r.main.slot.card.MeanUtilPercent, r.main.slot.card.UtilPercent).Or(0)
		s.open.UtilLooks++
	}
	reads := r.host.last.Stacks
	for _, read := range reads { // the workers first, since they may give the rank its site
		if slices.ContainsFunc(r.process.Workers, func(worker *group.Process) bool { return worker.PID == read.PID }) {
			s.seeWorker(read.PID, r.host.placementOf(read.Stack), at.Watched)
		}
	}
	maps.DeleteFunc(s.workers, func(_ int, w *workerSighting) bool { return at.Watched-w.readAt > threshold.WorkerStackLasts })
	for _, read := range reads {
		if read.PID == r.Program.PID {
			s.see(read.Stack, r.host.placementOf(read.Stack), at.Watched)
		}
	}
}

func (s *sightings) seeWorker(pid int, p *placement, watched time.Duration) {
	if s.workers == nil {
		s.workers = map[int]*workerSighting{}
	}
	if s.workers[pid] == nil {
		s.workers[pid] = &workerSighting{stand: stand{since: watched}}
	}
	w := s.workers[pid]
	w.placement = p
	w.reads = w.reads.With(p.workerOutline)
	w.readAt = watched
	w.moveTo(p.workerSite, watched)
}

func (s *sightings) see(stack *sample.Stack, p *placement, watched time.Duration) {
	where := p.site
	if p.inLoader {
		where = cmp.Or(s.awaitedSite(), where)
	}
	if s.stack == nil {
		s.since = watched
	}
	s.stack = stack
	s.reads = s.reads.With(p.outline)
	s.inLoader = p.inLoader
	s.readAt = watched
	s.moveTo(where, watched)
	s.open.Reads++
	found, known := where.Get()
	if !known {
		return
	}
	if s.open.Sites == nil {
		s.open.Sites = map[state.Site]int{}
		s.open.Loader = map[state.Site]int{}
	}
	s.open.Sites[found]++
	if p.inLoader {
		s.open.Loader[found]++
	}
}

// awaitedSite is that of the worker that the rank likely waits for: of those at work, the one that has stood longest.
func (s *sightings) awaitedSite() opt.Value[state.Site] {
	var awaited *workerSighting
	for _, pid := range slices.Sorted(maps.Keys(s.workers)) {
		w := s.workers[pid]
		if w.fetching && (awaited == nil || w.since < awaited.since) {
			awaited = w
		}
	}
	if awaited == nil {
		return opt.Value[state.Site]{}
	}
	return awaited.workerSite
}

// summarise returns nil, and starts afresh, if no stack has come for some time.
func (s *sightings) summarise(at state.Moment, closesTally bool) *state.Whereabouts {
	if s.stack == nil || at.Watched-s.readAt > threshold.StackLasts {
		*s = sightings{}
		return nil
	}
	if closesTally {
		s.tallies = withLatest(s.tallies, s.open, threshold.MaxTallies)
		s.open = state.Tally{}
	}
	const topPeriod = 5 * time.Second
	if len(s.tallies) == 0 || at.Watched-s.topAt >= topPeriod {
		s.rankSites()
		s.topAt = at.Watched
	}
	out := &state.Whereabouts{
		Stack: s.stack, Site: s.site, InLoader: s.inLoader, StoodFor: s.readAt - s.since,
		Top: s.top, Mostly: s.mostly, Tallies: s.tallies, Reads: s.reads,
	}
	for _, pid := range slices.Sorted(maps.Keys(s.workers)) {
		w := s.workers[pid]
		out.Workers = append(out.Workers, state.WorkerStack{PID: pid, Stack: w.workerStack, Reads: w.reads})
	}
	return out
}

func (s *sightings) rankSites() {
	const maxSites = 5
	lastMinute := s.tallies[max(len(s.tallies)-threshold.TalliesPerMinute, 0):]
	sum := state.SumTallies(append(slices.Clip(lastMinute), s.open))
	sites := state.CommonestFirst(sum.Sites)
	s.mostly = steadyLeader(s.mostly, sites, sum.Sites)
	s.top = list.Map(sites[:min(len(sites), maxSites)], func(one state.Site) state.SiteShare {
		return state.SiteShare{Site: one, Percent: (100*sum.Sites[one] + sum.Reads/2) / sum.Reads}
	})
}

// steadyLeader keeps the site that led before unless it is clearly beaten, so that close sites do not take turns.
func steadyLeader(before opt.Value[state.Site], commonestFirst []state.Site, counts map[state.Site]int) opt.Value[state.Site] {
	if len(commonestFirst) == 0 {
		return opt.Value[state.Site]{}
	}
	const sigmas = 2.5 // by chance, two counts differ by about the root of their sum
	leading := float64(counts[commonestFirst[0]])
	held := float64(counts[before.Or(state.Site{})])
	if held > leading/2 && leading-held <= sigmas*math.Sqrt(leading+held) {
		return before
	}
	return opt.Of(commonestFirst[0])
}
