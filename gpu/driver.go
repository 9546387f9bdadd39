//go:build linux && cgo

package gpu

import (
	"fmt"
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const libraryName = "libnvidia-ml.so.1"

// slowPeriod spaces the calls whose answers seldom change or that take the driver's global lock.
const slowPeriod = 5 * time.Second

// Driver is an open NVML. It is not safe for concurrent use.
type Driver struct {
	library  *library
	cards    []*card
	lists    *lister
	xids     xidWatch
	lastSlow time.Time
}

// library guards NVML's symbols: calling one that the driver lacks ends the process.
type library struct {
	loaded  *dl.DynamicLibrary
	symbols map[string]bool
	trace   func(symbol string) func(outcome string)
}

func (l *library) has(symbol string) bool {
	present, asked := l.symbols[symbol]
	if !asked {
		present = l.loaded.Lookup(symbol) == nil
		l.symbols[symbol] = present
	}
	return present
}

// call makes an NVML call if the driver exports its symbol.
func call[T any](l *library, symbol string, function func() (T, nvml.Return)) (value T, code nvml.Return) {
	if l.trace != nil {
		end := l.trace(symbol)
		defer func() { end(describe(code)) }()
	}
	if !l.has(symbol) {
		return value, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	return function()
}

// Trace has each later call announced to begin, and its outcome given to the function that begin returns.
func (d *Driver) Trace(begin func(symbol string) func(outcome string)) { d.library.trace = begin }

// Open loads NVML. Its error is an *UnavailableError.
func Open() (*Driver, error) {
	// go-nvml drops the loader's message, and crashes on a library that is not NVML, so look first.
	loaded := dl.New(libraryName, dl.RTLD_LAZY|dl.RTLD_GLOBAL)
	if err := loaded.Open(); err != nil {
		return nil, &UnavailableError{codeNoLibrary, "no NVIDIA driver found (" + sanitize.Clean(err.Error()) + ")"}
	}
	l := &library{loaded: loaded, symbols: map[string]bool{}}
	for _, symbol := range []string{"nvmlInit_v2", "nvmlErrorString", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2"} {
		if !l.has(symbol) {
			return nil, &UnavailableError{int(nvml.ERROR_FUNCTION_NOT_FOUND), libraryName + " is not a usable NVML: it lacks " + symbol}
		}
	}
	if code := nvml.Init(); code != nvml.SUCCESS {
		return nil, unavailable(code)
	}
	count, code := nvml.DeviceGetCount()
	if code != nvml.SUCCESS {
		return nil, unavailable(code)
	}
	d := &Driver{library: l, lists: newLister(l)}
	for index := range count {
		d.cards = append(d.cards, &card{library: l, index: index})
	}
	return d, nil
}

func unavailable(code nvml.Return) error {
	reason := "NVML did not start: " + describe(code)
	switch code {
	case nvml.ERROR_DRIVER_NOT_LOADED:
		reason = "the NVIDIA driver is not loaded"
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		reason = "driver/library version mismatch: the NVIDIA driver was upgraded and needs a reload or a reboot"
	case nvml.ERROR_NO_PERMISSION:
		reason = "no permission to use the NVIDIA driver: check the modes of /dev/nvidia*"
	}
	return &UnavailableError{int(code), reason}
}

func describe(code nvml.Return) string { return sanitize.Clean(strings.TrimSpace(code.Error())) }

// Versions returns the driver's version and the newest CUDA it supports, or "" for what it does not tell.
func (d *Driver) Versions() (driver, cuda string) {
	driver = text(call(d.library, "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion))
	if version, code := call(d.library, "nvmlSystemGetCudaDriverVersion", nvml.SystemGetCudaDriverVersion); code == nvml.SUCCESS {
		cuda = fmt.Sprintf("%d.%d", version/1000, version%1000/10)
	}
	return driver, cuda
}

// Read returns every GPU in NVML's order. One that fails keeps its index and carries its error.
func (d *Driver) Read() []sample.GPU {
	slow := time.Since(d.lastSlow) >= slowPeriod
	if slow {
		d.lastSlow = time.Now()
	}
	gpus := make([]sample.GPU, len(d.cards))
	for i, c := range d.cards {
		gpus[i] = c.read(d.lists, slow)
	}
	d.xids.collect(d.library, d.cards)
	for i, c := range d.cards {
		gpus[i].Xids = c.xids
	}
	return gpus
}
