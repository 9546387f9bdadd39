package detect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// doings has what a sentence says of each, and the one cause that it leaves of a stray.
var doings = map[state.Doing]struct{ clause, strayAdvice string }{
	state.Importing: {"while importing it",
		"That module touches CUDA as it is imported: move the call into a function, or import it after torch.cuda.set_device(local_rank)."},
	state.LoadingCheckpoint: {"in torch.load",
		`The checkpoint is loaded onto the GPU it was saved from: pass map_location="cpu" to torch.load.`},
	state.InBarrier: {"in a barrier",
		"The barrier runs before a device is chosen: call torch.cuda.set_device(local_rank) first, or pass device_id to init_process_group."},
	state.GatheringObjects: {"while gathering objects", adviceGather},
	state.EmptyingCache:    {"in empty_cache", "empty_cache() runs with another GPU current: make the rank's device current first."},
	state.StartingLoader: {"in the loader",
		"The loader's pinning thread likely starts with another GPU current: call torch.cuda.set_device(local_rank) before making the loader."},
	state.Validating: {"during validation",
		`Validation likely puts tensors on a bare "cuda" or on "cuda:0": use the rank's own device there.`},
}

// atOrNear gives "at or near model.py:4, while importing it", or nothing if there is no site.
func atOrNear(a *state.Appearance) string {
	if a == nil || len(a.Sites) == 0 {
		return ""
	}
	text := "at or near " + strings.Join(list.Map(a.Sites, humanize.Site), " or ")
	if len(a.Sites) == 1 && a.Doing != state.DoingUnknown {
		text += ", " + doings[a.Doing].clause
	}
	return text
}

// likeliestOpening returns the appearance that most strays agree on, with the strays that show it. One site is
// preferred to candidates, since the ranks of a job mostly open their strays at the same line.
func likeliestOpening(strays []state.Context) (*state.Appearance, []state.Context) {
	counts := map[state.Site]int{}
	var open *state.Context
	for i, c := range strays {
		if site, known := c.Appearance.Site().Get(); known {
			counts[site]++
		} else if open == nil && atOrNear(c.Appearance) != "" {
			open = &strays[i]
		}
	}
	switch {
	case len(counts) > 0:
		commonest := opt.Of(state.CommonestFirst(counts)[0])
		there := list.Filter(strays, func(c state.Context) bool { return c.Appearance.Site() == commonest })
		return there[0].Appearance, there
	case open != nil:
		return open.Appearance, []state.Context{*open}
	}
	return nil, nil
}

// explainOpening adds to a finding of strays the line that opened them, and the advice that this line leaves.
func explainOpening(f *state.Finding, j *state.Job, strays []state.Context, look *Look) {
	opening, openers := likeliestOpening(strays)
	if opening == nil {
		if j.Origin == sample.FromDriver && !j.Assumed && j.Program.UID >= 0 && !j.UnderRun {
			f.Advice = append(f.Advice, "To be told which line opens them, start the job under ddptop run.")
		}
		return
	}
	holders, _ := strayHolders(openers)
	f.Summary += fmt.Sprintf(" %s opened %s %s", humanize.Capital(holders), strayGPUs(openers, look), atOrNear(opening))
	if position := humanize.Position(opening.Position); position != "" {
		f.Summary += ", at " + position
	}
	f.Summary += "."
	if advice := doings[opening.Doing].strayAdvice; advice != "" && len(opening.Sites) == 1 {
		f.Advice = []string{advice}
	} else if len(opening.Sites) == 1 && openers[0].Role == state.NoRole {
		f.Advice = slices.Insert(f.Advice, 0,
			"That line likely uses CUDA with no device chosen, or with a fixed one: call torch.cuda.set_device(local_rank) before it.")
	}
}

// riseNear returns where a rank was when its memory rose at about some time, or nil.
func riseNear(r *state.Rank, when time.Time) *state.Appearance {
	for _, rise := range r.Rises {
		// A jump is dated by the first level that lies wholly above it, which comes later still in thinned history.
		lag := when.Sub(rise.At)
		if lag >= -jumpResolution && lag <= 3*jumpResolution && len(rise.Sites) > 0 {
			return rise
		}
	}
	return nil
}
