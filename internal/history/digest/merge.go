package digest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// knowledgeOf returns what may be stored of a State. Sentences lose the names of lone processes, which come from
// command lines. Sites stay: a recorder has them only of its user's jobs, and a digest is that user's alone.
func knowledgeOf(s *state.State, freshFor time.Duration) *prior.Knowledge {
	k := prior.Of(s, freshFor)
	reword := func(findings []prior.Finding, name, instead string) {
		for i := range findings {
			findings[i].Summary = strings.ReplaceAll(findings[i].Summary, name, instead)
		}
	}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		if !j.Lone {
			continue
		}
		name := humanize.JobName(j)
		reword(k.Jobs[i].Findings, humanize.Capital(name), prior.JobName)
		for _, g := range k.GPUs {
			reword(g.Findings, name, "pid "+strconv.Itoa(j.Program.PID))
		}
	}
	k.Jobs = slices.DeleteFunc(k.Jobs, func(j prior.Job) bool { return j.Label == "" && !j.EndedAt.IsZero() })
	return k
}

// merge returns what the digest should hold, given what it holds and what this recorder has just seen. Of each job
// and GPU, the recorder that has watched longest has the word, so that several agree without a lock. What only
// another sees stays for as long as it is fresh.
func merge(stored, own *prior.Knowledge, since, now time.Time) *prior.Knowledge {
	isAnothers := func(w prior.Watch) bool { return w.Fresh(now) && !w.Since.Equal(since) }
	merged := &prior.Knowledge{}
	others := slices.DeleteFunc(slices.Clone(stored.Jobs), func(j prior.Job) bool { return !isAnothers(j.Watch) })
	for _, j := range own.Jobs {
		isSame := func(other prior.Job) bool { return other.ID == j.ID || other.SharesProcess(j.Label == "", j.Ranks) }
		at := slices.IndexFunc(others, isSame)
		switch {
		case at < 0:
			merged.Jobs = append(merged.Jobs, j)
		case others[at].Outranks(since, now.Add(heartbeat)): // one that has gone is replaced before its word runs out
			merged.Jobs = append(merged.Jobs, supplemented(others[at], j))
		default:
			merged.Jobs = append(merged.Jobs, supplemented(j, others[at]))
		}
		others = slices.DeleteFunc(others, isSame)
	}
	merged.Jobs = append(merged.Jobs, others...)
	slices.SortFunc(merged.Jobs, func(a, b prior.Job) int { return cmp.Compare(a.ID, b.ID) })

	merged.GPUs = slices.DeleteFunc(slices.Clone(stored.GPUs), func(g prior.GPU) bool { return !isAnothers(g.Watch) })
	for _, g := range own.GPUs {
		at := slices.IndexFunc(merged.GPUs, func(other prior.GPU) bool { return other.Index == g.Index })
		if at < 0 {
			merged.GPUs = append(merged.GPUs, g)
		} else if !merged.GPUs[at].Outranks(since, now) {
			merged.GPUs[at] = g
		}
	}
	slices.SortFunc(merged.GPUs, func(a, b prior.GPU) int { return cmp.Compare(a.Index, b.Index) })
	return merged
}

// supplemented adds the peaks and lines that only the other recorder knows. That is often the newer one, ddptop run.
func supplemented(j, other prior.Job) prior.Job {
	j.Ranks = withPeaksOf(j.Ranks, other.Ranks)
	for _, o := range other.Openings {
		if j.OpeningOf(o.Stray) == nil {
			j.Openings = append(slices.Clip(j.Openings), o)
		}
	}
	return j
}

// withPeaksOf takes the higher of each peak, since two recorders look at different moments.
func withPeaksOf(ranks, others []prior.Rank) []prior.Rank {
	ranks = slices.Clone(ranks)
	for i, r := range ranks {
		same, _ := prior.Job{Ranks: others}.RankOfProcess(r)
		ranks[i].PeakBytes = opt.Max(r.PeakBytes, same.PeakBytes)
	}
	return ranks
}
