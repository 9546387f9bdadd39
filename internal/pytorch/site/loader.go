package site

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// InLoader reports whether a rank's stack is in PyTorch's DataLoader, waiting for a batch or making one itself.
func InLoader(frames []sample.Frame) bool {
	return hasFile(frames, "/torch/utils/data/dataloader.py")
}

// OfWorker returns a loader worker's own frames, and whether it is making a batch. A forked worker also has the
// frames that its rank had when it forked, which say nothing of where the worker is.
func OfWorker(frames []sample.Frame) (own []sample.Frame, fetching bool) {
	loop := slices.IndexFunc(frames, isWorkerLoop)
	if loop >= 0 {
		frames = frames[:loop+1]
	}
	return frames, hasFile(frames, "/torch/utils/data/_utils/fetch.py")
}

func isWorkerLoop(f sample.Frame) bool { return f.Function == "_worker_loop" }

func hasFile(frames []sample.Frame, ending string) bool {
	return slices.ContainsFunc(frames, func(f sample.Frame) bool { return strings.HasSuffix(f.File, ending) })
}
