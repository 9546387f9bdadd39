package site

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// wrappers are torch's functions that only pass a call on.
var wrappers = []string{"wrapper", "inner", "_fn", "decorate_context", "_wrapped_call_impl", "_call_impl"}

// OutlineOf folds a rank's stack.
func OutlineOf(stack *sample.Stack) *state.Outline {
	return &state.Outline{
		Whole: stack, Frames: list.Filter(stack.Frames, isShown), Callee: calleeOf(stack.Frames), InLoader: InLoader(stack.Frames),
	}
}

// OutlineOfWorker folds what OfWorker returns. A worker that is in the user's code is at work, batch or no batch.
func OutlineOfWorker(own *sample.Stack, fetching bool) *state.Outline {
	outline := OutlineOf(own)
	inLoop := slices.ContainsFunc(own.Frames, isWorkerLoop)
	if inLoop && !fetching && len(outline.Frames) == 0 {
		return &state.Outline{Whole: own, Idle: true}
	}
	return outline
}

// calleeOf is the call into torch from the innermost frame outside it. With no such frame, it is torch's innermost.
func calleeOf(frames []sample.Frame) opt.Value[sample.Frame] {
	caller := slices.IndexFunc(frames, isShown)
	if caller >= 0 {
		frames = frames[:caller]
	}
	calls := list.Filter(frames, func(f sample.Frame) bool { return OwnerOf(f.File) == Torch && !slices.Contains(wrappers, f.Function) })
	if len(calls) == 0 {
		return opt.Value[sample.Frame]{}
	}
	callee := calls[0]
	if caller >= 0 {
		callee = calls[len(calls)-1]
	}
	callee.Line = 0
	return opt.Of(callee)
}
