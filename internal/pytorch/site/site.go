// Package site picks, from a Python stack or traceback, the line that a person should look at.
package site

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/text/lazy"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Owner is whose code a file is.
type Owner int

// The owners of code.
const (
	User Owner = iota
	// Package is any installed package but torch.
	Package
	Torch
	StandardLibrary
)

// OwnerOf goes by the path alone, since the file may be on another machine.
func OwnerOf(file string) Owner {
	for _, folder := range []string{"/site-packages/", "/dist-packages/"} {
		at := strings.LastIndex(file, folder)
		if at < 0 {
			continue
		}
		if strings.HasPrefix(file[at+len(folder):], "torch/") {
			return Torch
		}
		return Package
	}
	switch {
	case strings.HasPrefix(file, "<") || isInPythonsLib(file): // <frozen importlib._bootstrap>, <string>
		return StandardLibrary
	case torchSource().MatchString(file):
		return Torch
	}
	return User
}

// torchSource matches a PyTorch that was built where it lies, and the code that torch.compile writes.
var torchSource = lazy.Regexp(`/pytorch/torch/|/torch/(nn|autograd|distributed|utils|cuda|optim|_[a-z]+)/|/torchinductor_\w+/|/bin/torchrun$`)

func isInPythonsLib(file string) bool {
	return strings.Contains(file, "/lib/python3.") || strings.Contains(file, "/lib64/python3.")
}

// isShown is true of the user's own code, and of packages other than torch.
func isShown(f sample.Frame) bool { return OwnerOf(f.File) <= Package }

// Of takes frames with the innermost first. It returns false if all are of torch or the standard library.
func Of(frames []sample.Frame) (state.Site, bool) {
	at := slices.IndexFunc(frames, isShown)
	if at < 0 {
		return state.Site{}, false
	}
	found := state.Site{Frame: frames[at]}
	own := slices.IndexFunc(frames, func(f sample.Frame) bool { return OwnerOf(f.File) == User })
	if own > at {
		found.From = opt.Of(frames[own])
	}
	return found, true
}
