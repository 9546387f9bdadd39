package detect

import (
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// doings has what a sentence says of each, and the advice for a stray that was opened so.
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
