package jsondoc

import (
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// stacks is what only Stacks tells of a rank or a lone process.
type stacks struct {
	// Stack points to nil, which is null, where it could not be read.
	Stack   *[]site  `json:"stack,omitzero"`
	Workers []worker `json:"workers,omitzero"`
}

type worker struct {
	PID   int    `json:"pid"`
	Stack []site `json:"stack"`
}

// Stacks is Look, with the stack of each rank and lone process, and those of their loader workers.
func Stacks(s *state.State) Document {
	return describe(s, s.Findings, func(r *state.Rank) usage {
		u := presentUsage(r)
		u.stacks = stacksOf(r.Whereabouts)
		return u
	})
}

func stacksOf(seen *state.Whereabouts) stacks {
	if seen == nil {
		return stacks{Stack: new([]site), Workers: []worker{}}
	}
	stack := sitesOf(seen.Reads)
	return stacks{Stack: &stack, Workers: list.Map(seen.Workers, func(w state.WorkerStack) worker {
		return worker{PID: w.PID, Stack: sitesOf(w.Reads)}
	})}
}

func sitesOf(reads state.Reads) []site {
	quoted := reads.Quoted()
	if quoted == nil {
		return nil
	}
	return list.Map(quoted.Whole.Frames, func(f sample.Frame) site { return site{frame: frameOf(f)} })
}
