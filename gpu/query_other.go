//go:build !linux || !cgo

package gpu

import (
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// Attributes returns nothing in this build.
func (*Driver) Attributes(int, ...smifield.ID) []smifield.Reading { return nil }

// Processes returns nothing in this build.
func (*Driver) Processes(int, sample.Kinds) []smifield.Process { return nil }

// Slices returns nothing in this build.
func (*Driver) Slices(int, bool) []smifield.Slice { return nil }
