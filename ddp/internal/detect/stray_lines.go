package detect

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// opening is a line at which strays were opened, or two candidates for one.
type opening struct {
	*state.Appearance
	strays []state.Context
}

// openingsOf returns the commonest lines first. Candidates count only where no stray has one line, since the ranks
// of a job mostly open their strays at the same one.
func openingsOf(strays []state.Context) []opening {
	const maxLines = 3
	counts := map[state.Site]int{}
	for _, c := range strays {
		if site, known := c.Appearance.Site().Get(); known {
			counts[site]++
		}
	}
	if len(counts) == 0 {
		at := slices.IndexFunc(strays, func(c state.Context) bool { return atOrNear(c.Appearance) != "" })
		if at < 0 {
			return nil
		}
		return []opening{{strays[at].Appearance, strays[at : at+1]}}
	}
	return list.Map(state.CommonestFirst(counts)[:min(len(counts), maxLines)], func(site state.Site) opening {
		there := list.Filter(strays, func(c state.Context) bool { return c.Appearance.Site() == opt.Of(site) })
		return opening{there[0].Appearance, there}
	})
}

func (o opening) sentence(look *Look) string {
	holders, _ := strayHolders(o.strays)
	text := fmt.Sprintf("%s opened %s %s", humanize.Capital(holders), strayGPUs(o.strays, look), atOrNear(o.Appearance))
	if position := humanize.Position(o.Position); position != "" {
		text += ", at " + position
	}
	return text + "."
}

const adviceSetDeviceAtLine = "That line likely uses CUDA with no device chosen, or with a fixed one: " +
	"call torch.cuda.set_device(local_rank) before it."

// advice is empty where the line adds nothing to what is said of any stray.
func (o opening) advice() string {
	switch {
	case !o.Site().Known():
		return ""
	case o.Doing != state.DoingUnknown:
		return doings[o.Doing].strayAdvice
	case o.strays[0].Role == state.NoRole:
		return adviceSetDeviceAtLine
	}
	return ""
}

// explains reports whether the stack at this line leaves no other cause to guess at for a stray. One with no line is
// taken to have come like those of its role, or by an import, which workers and launchers run too.
func (o opening) explains(c state.Context) bool {
	switch {
	case !o.Site().Known() || o.Doing == state.DoingUnknown:
		return false
	case c.Appearance.Site().Known():
		return c.Appearance.Site() == o.Site()
	}
	return c.Role == o.strays[0].Role || o.Doing == state.Importing
}

// adviceByLines returns what each line calls for, and the strays that no line explains.
func adviceByLines(openings []opening, strays []state.Context) (advice []string, unexplained []state.Context) {
	unexplained = slices.Clone(strays)
	for _, o := range openings {
		unexplained = slices.DeleteFunc(unexplained, o.explains)
		line := o.advice()
		if line == "" {
			continue
		}
		if len(openings) > 1 {
			line = humanize.Site(o.Sites[0]) + ": " + line
		}
		advice = append(advice, line)
	}
	return advice, unexplained
}

// runMayNameLine is false where every stray was seen to come after the job's start, which alone ddptop run looks
// at closely.
func runMayNameLine(j *state.Job, strays []state.Context) bool {
	mayBeFromStart := func(c state.Context) bool {
		if c.Role == state.NoRole {
			return c.Timing != state.AfterOwn
		}
		return c.Appearance == nil || c.Appearance.At.Sub(j.Started) <= threshold.JobStartLasts
	}
	return j.Origin == sample.FromDriver && !j.Assumed && j.UID.Known() && !j.UnderRun && slices.ContainsFunc(strays, mayBeFromStart)
}
