package site

import (
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestDoingIsNotMisledByLookalikes(t *testing.T) {
	inTorch := func(file, function string) sample.Frame {
		return sample.Frame{File: "/env/site-packages/torch/" + file, Function: function}
	}
	train := sample.Frame{File: "train.py", Function: "train"}
	loader := inTorch("utils/data/dataloader.py", "__next__")
	for name, c := range map[string]struct {
		frames []sample.Frame
		want   state.Doing
	}{
		"torch.load":       {[]sample.Frame{inTorch("serialization.py", "_load"), inTorch("serialization.py", "load"), train}, state.LoadingCheckpoint},
		"torch.jit.load":   {[]sample.Frame{inTorch("jit/_serialization.py", "load"), train}, state.LoadingCheckpoint},
		"a compiler cache": {[]sample.Frame{inTorch("_inductor/codecache.py", "load"), train}, state.DoingUnknown},
		"an extension":     {[]sample.Frame{inTorch("utils/cpp_extension.py", "load"), train}, state.DoingUnknown},
		"the loader":       {[]sample.Frame{loader, train}, state.StartingLoader},
		"a dataset":        {[]sample.Frame{{File: "data.py", Function: "__getitem__"}, loader, train}, state.DoingUnknown},
		"a forked worker":  {[]sample.Frame{inTorch("utils/data/_utils/worker.py", "_worker_loop"), loader, train}, state.DoingUnknown},
	} {
		if got := Doing(c.frames); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
