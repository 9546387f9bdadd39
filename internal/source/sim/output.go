package sim

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Print sets what some processes have printed to the file train.log, in place of what they had before.
// The counters are stamped with Now when they move. Change the result for another source or path.
func (n *Node) Print(pids []int, progress opt.Value[sample.Progress], tail ...string) *sample.Output {
	pids = slices.Sorted(slices.Values(pids))
	at := slices.IndexFunc(n.outputs, func(o sample.Output) bool {
		return slices.ContainsFunc(o.PIDs, func(pid int) bool { return slices.Contains(pids, pid) })
	})
	if at < 0 {
		at = len(n.outputs)
		n.outputs = append(n.outputs, sample.Output{Source: sample.FromFile, Path: "/srv/project/train.log"})
	}
	out := &n.outputs[at]
	if now, known := progress.Get(); known && now.At.IsZero() {
		now.At = n.Now
		if before, had := out.Progress.Get(); had && before.Epoch == now.Epoch && before.Step == now.Step {
			now.At = before.At
		}
		progress = opt.Of(now)
	}
	out.PIDs = pids
	out.Progress = progress
	out.Tail = tail
	return out
}

// sampleOutputs gives an output for the last time in the Sample that holds its processes' exits.
func (n *Node) sampleOutputs() []sample.Output {
	outputs := slices.Clone(n.outputs)
	n.outputs = slices.DeleteFunc(n.outputs, func(o sample.Output) bool {
		return !slices.ContainsFunc(o.PIDs, func(pid int) bool { return n.Process(pid) != nil })
	})
	return outputs
}
