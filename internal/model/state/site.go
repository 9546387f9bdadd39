package state

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Site is the line to look at in a stack: its innermost frame outside the standard library and torch.
type Site struct {
	sample.Frame
	// From is the nearest frame of the user's own code, where the site lies in an installed package.
	From opt.Value[sample.Frame]
}
