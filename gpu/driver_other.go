//go:build !linux || !cgo

package gpu

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Driver is never opened in this build.
type Driver struct{}

// Open explains that this build cannot load NVML.
func Open() (*Driver, error) {
	return nil, &UnavailableError{codeNoLibrary, "this build cannot read a GPU: loading NVML takes Linux and CGO_ENABLED=1"}
}

// OpenTraced is Open in this build.
func OpenTraced(func(symbol string) func(outcome string)) (*Driver, error) { return Open() }

// Versions returns nothing in this build.
func (*Driver) Versions() (driver, cuda string) { return "", "" }

// Read returns nothing in this build.
func (*Driver) Read() []sample.GPU { return nil }

// Trace does nothing in this build.
func (*Driver) Trace(func(symbol string) func(outcome string)) {}

// NVLinkReaders returns nothing in this build.
func (*Driver) NVLinkReaders(func(symbol string) func(outcome string)) []func() (sample.NVLinks, opt.Value[int64]) {
	return nil
}

// PCIeTrafficReader reads nothing in this build.
func (*Driver) PCIeTrafficReader(func(symbol string) func(outcome string)) func() []opt.Value[int64] {
	return func() []opt.Value[int64] { return nil }
}
