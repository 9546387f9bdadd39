package detect

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// missingRank finds a rank whose process is gone while its peers live on.
type missingRank struct {
	missing latch[int, state.MissingRank]
}

func newMissingRank() Detector[state.Job] { return &missingRank{} }

func (d *missingRank) Detect(j *state.Job, look *Look) []state.Finding {
	living := countPresent(j)
	if living == 0 {
		return nil
	}
	for _, m := range j.Missing {
		d.missing.see(look.Moment, m.Rank.Or(0), m)
	}
	missing := d.missing.settle(look.Moment, threshold.MissingSettles)
	if len(missing) == 0 {
		return nil
	}
	var f state.Finding
	allSupervised := true
	for _, m := range missing {
		m.Note = "GONE while its peers live"
		f.Where = append(f.Where, m.Place)
		allSupervised = allSupervised && m.Supervised
	}
	slices.SortFunc(f.Where, byRank)
	f.Summary = fmt.Sprintf("%s has lost %s, while %s %s on.", jobName(j),
		humanize.Numbered("rank", rankNumbers(f.Where)), humanize.Count(living, "other"), humanize.Verb(living, "live"))
	switch {
	case allSupervised:
		f.Advice = []string{"torchrun would have ended the job had the rank failed, so it likely finished early."}
	case j.Origin == sample.FromGPULog || j.Assumed:
		f.Advice = []string{"These are only assumed to be one job, so this may be an unrelated run that finished."}
	default:
		f.Severity = state.Warning
		f.Advice = []string{
			"The rank likely crashed, and its peers will wait in their next collective: look for its traceback in the log, then stop the job.",
			"If the log shows nothing, the kernel may have killed it for host memory: see dmesg.",
		}
	}
	return []state.Finding{f}
}

// Upholds the loss of a rank that nothing but its having been there tells of.
func (*missingRank) Upholds(f *prior.Finding, j *state.Job) Support {
	isBack := func(place state.Place) bool {
		return j.AnyRank(func(r *state.Rank) bool { return r.Present() && !r.Inferred && r.Number == place.Rank.Or(-1) })
	}
	return StandsIn.when(countPresent(j) > 0 && !slices.ContainsFunc(f.Where, isBack))
}
