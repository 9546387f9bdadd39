//go:build !linux || !cgo

package gpu

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// Attributes returns nothing in this build.
func (*Driver) Attributes(int, ...smifield.ID) []smifield.Reading { return nil }

// Processes returns nothing in this build.
func (*Driver) Processes(int, sample.Kinds) []smifield.Process { return nil }

// ListProcesses returns nothing in this build.
func (*Driver) ListProcesses(int, sample.Kinds) ([]smifield.Process, smifield.Code) {
	return nil, smifield.NotSupported
}

// ProcessUse returns nothing in this build.
func (*Driver) ProcessUse(int, time.Time) map[int]smifield.Use { return nil }

// NVLinks returns nothing in this build.
func (*Driver) NVLinks(int) ([]smifield.NVLink, smifield.Code) { return nil, smifield.NotSupported }

// PCIePath returns nothing in this build.
func (*Driver) PCIePath(int, int) smifield.Reading {
	return smifield.Reading{Code: smifield.NotSupported}
}

// Slices returns nothing in this build.
func (*Driver) Slices(int, bool) []smifield.Slice { return nil }
