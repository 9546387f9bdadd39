package site

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// callsOfTorch are told by their function's name.
var callsOfTorch = map[string]state.Doing{
	"barrier": state.InBarrier, "monitored_barrier": state.InBarrier,
	"all_gather_object": state.GatheringObjects, "gather_object": state.GatheringObjects, "broadcast_object_list": state.GatheringObjects,
	"empty_cache": state.EmptyingCache,
}

// Doing says what a stack is about, where that is a known cause of strays or jumps.
func Doing(frames []sample.Frame) state.Doing {
	for _, f := range frames {
		if doing := callsOfTorch[f.Function]; doing != state.DoingUnknown && OwnerOf(f.File) == Torch {
			return doing
		}
	}
	switch {
	case slices.ContainsFunc(frames, loadsCheckpoint):
		return state.LoadingCheckpoint
	case waitsInLoader(frames):
		return state.StartingLoader
	case slices.ContainsFunc(frames, func(f sample.Frame) bool { return strings.Contains(f.File, "importlib._bootstrap") }):
		return state.Importing
	case slices.ContainsFunc(frames, validates):
		return state.Validating
	}
	return state.DoingUnknown
}

// loadsCheckpoint goes by the file too, since torch.compile's caches and much else in torch have a load of their own.
func loadsCheckpoint(f sample.Frame) bool {
	return f.Function == "load" && strings.HasSuffix(f.File, "serialization.py") && OwnerOf(f.File) == Torch
}

// waitsInLoader is false in a dataset's own code, and in a worker. What is opened there is not the pinning thread's.
func waitsInLoader(frames []sample.Frame) bool {
	own, _ := OfWorker(frames)
	if at := slices.IndexFunc(own, isShown); at >= 0 {
		own = own[:at]
	}
	return InLoader(own)
}

func validates(f sample.Frame) bool {
	words := strings.Split(strings.ToLower(f.Function), "_")
	isTraining := slices.Contains(words, "train") // as in train_and_evaluate
	namesValidation := f.Function == "validate" || slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"val", "validation", "eval", "evaluate", "evaluation"}, word)
	})
	return namesValidation && !isTraining && isShown(f)
}
