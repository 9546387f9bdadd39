package ddp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// missingRankDetector finds a rank whose process is gone while its peers live on.
type missingRankDetector struct {
	missing latch[int, state.Place]
}

func (d *missingRankDetector) detect(j *job, at moment) []state.Finding {
	if len(j.present) == 0 {
		return nil
	}
	for _, p := range j.parts {
		for _, number := range p.vacantNumbers() {
			d.missing.see(at, number, state.Place{Host: p.host.name, Rank: opt.Of(number)})
		}
	}
	for _, r := range j.ranks {
		if r.gone && r.ranInThisAttempt() && r.host.err == "" {
			d.missing.see(at, r.number(), r.place())
		}
	}
	where := d.missing.settle(at, missingSettles)
	if len(where) == 0 {
		return nil
	}
	slices.SortFunc(where, func(a, b state.Place) int { return cmp.Compare(a.Rank.Or(0), b.Rank.Or(0)) })
	for i := range where {
		where[i].Note = "GONE while its peers live"
	}
	f := state.Finding{Kind: state.KindMissingRank, Severity: state.Warning, Where: where, Advice: []string{
		"The rank likely crashed, and its peers will wait in their next collective: look for its traceback in the log, then stop the job.",
		"If the log shows nothing, the kernel may have killed it for host memory: see dmesg.",
	}}
	f.Summary = fmt.Sprintf("%s has lost %s, while %s on.", humanize.Capital(j.name()),
		humanize.Numbered("rank", mapped(where, func(p state.Place) int { return p.Rank.Or(0) })),
		humanize.Count(len(j.present), "other")+" "+humanize.Verb(len(j.present), "live"))
	switch p := j.lastPart; {
	case !slices.ContainsFunc(where, j.lacksAgent):
		f.Severity, f.Advice = state.Info, []string{"torchrun would have ended the job had the rank failed, so it likely finished early."}
	case j.origin == sample.FromGPULog || p.loose:
		f.Severity, f.Advice = state.Info, []string{"These are only assumed to be one job, so this may be an unrelated run that finished."}
	}
	return []state.Finding{f}
}

// lacksAgent reports whether no living torchrun watches over the host of a missing rank.
func (j *job) lacksAgent(place state.Place) bool {
	supervises := func(p *part) bool { return p.host.name == place.Host && p.launcher.Elastic && p.leaderLives() }
	// A part that has lost all its ranks is no longer among the job's.
	supervised := func(r *rank) bool { return place.Rank == opt.Of(r.number()) && supervises(r.seat.part) }
	return !slices.ContainsFunc(j.parts, supervises) && !slices.ContainsFunc(j.ranks, supervised)
}

// vacantNumbers returns the ranks that should be on this host and have no process. That can be told only
// where the launcher's children were listed: a rank that is still starting holds no GPU to be found by.
func (p *part) vacantNumbers() []int {
	if len(p.seats) == 0 || p.host.err != "" {
		return nil
	}
	first := p.seats[0]
	if p.launcher.ParentIsRankZero && p.leader == nil && first.local > 0 && first.node.Parent == 1 {
		return []int{first.number - first.local} // it was their parent
	}
	if !p.peersAreListed() {
		return nil
	}
	size := first.identity.LocalSize.Or(0)
	if first.identity.Loopback && first.identity.Rendezvous != "" && size == 0 && p.leaderIsLauncher() {
		size = first.identity.WorldSize.Or(0) // nobody on another host could reach it
	}
	if len(p.seats) >= size || size > mostLocalRanks {
		return nil
	}
	var vacant []int
	for local := range size {
		if !slices.ContainsFunc(p.seats, func(s *seat) bool { return s.local == local }) {
			vacant = append(vacant, first.number-first.local+local)
		}
	}
	return vacant
}

const mostLocalRanks = 1024

func (p *part) peersAreListed() bool {
	parent := cmp.Or(p.leader, p.seats[0].node.parent)
	return parent != nil && parent.Children.Known()
}
