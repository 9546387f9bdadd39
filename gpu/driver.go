//go:build linux && cgo

package gpu

import (
	"fmt"
	"slices"
	"strings"
	"sync"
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

	// session is held for reading by each call that is made apart, and for writing to shut NVML down.
	session  sync.RWMutex
	started  nvml.Return // what NVML's latest start gave
	restarts restarts
	count    int // of cards, as the driver last gave it
	versions *versions
}

type versions struct{ driver, cuda string }

// library guards NVML's symbols: calling one that the driver lacks ends the process.
type library struct {
	loaded   *dl.DynamicLibrary
	symbols  map[string]bool
	outcomes map[nvml.Return]string
	trace    func(symbol string) func(outcome string)
}

func (l *library) has(symbol string) bool {
	present, asked := l.symbols[symbol]
	if !asked {
		present = l.loaded.Lookup(symbol) == nil
		l.symbols[symbol] = present
	}
	return present
}

// outcome asks the driver only once for the words of each code.
func (l *library) outcome(code nvml.Return) string {
	words, asked := l.outcomes[code]
	if !asked {
		words = describe(code)
		l.outcomes[code] = words
	}
	return words
}

// call makes an NVML call if the driver exports its symbol.
func call[T any](l *library, symbol string, function func() (T, nvml.Return)) (value T, code nvml.Return) {
	if l.trace != nil {
		end := l.trace(symbol)
		defer func() { end(l.outcome(code)) }()
	}
	if !l.has(symbol) {
		return value, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	return function()
}

// do is call for a function that has no result.
func do(l *library, symbol string, function func() nvml.Return) nvml.Return {
	_, code := call(l, symbol, func() (struct{}, nvml.Return) { return struct{}{}, function() })
	return code
}

// Trace has each later call announced to begin, and its outcome given to the function that begin returns.
func (d *Driver) Trace(begin func(symbol string) func(outcome string)) { d.library.trace = begin }

// Open loads NVML. Its error is an *UnavailableError.
func Open() (*Driver, error) { return OpenTraced(nil) }

// OpenTraced is Open, with a Trace from the first call on.
func OpenTraced(begin func(symbol string) func(outcome string)) (*Driver, error) {
	// go-nvml drops the loader's message, and crashes on a library that is not NVML, so look first.
	loaded := dl.New(libraryName, dl.RTLD_LAZY|dl.RTLD_GLOBAL)
	if err := loaded.Open(); err != nil {
		return nil, &UnavailableError{codeNoLibrary, "no NVIDIA driver found (" + sanitize.Clean(err.Error()) + ")"}
	}
	l := &library{loaded: loaded, symbols: map[string]bool{}, outcomes: map[nvml.Return]string{}, trace: begin}
	for _, symbol := range []string{"nvmlInit_v2", "nvmlErrorString", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2"} {
		if !l.has(symbol) {
			return nil, &UnavailableError{int(nvml.ERROR_FUNCTION_NOT_FOUND), libraryName + " is not a usable NVML: it lacks " + symbol}
		}
	}
	if code := do(l, "nvmlInit_v2", nvml.Init); code != nvml.SUCCESS {
		return nil, unavailable(code)
	}
	count, code := l.count()
	if code != nvml.SUCCESS {
		return nil, unavailable(code)
	}
	d := &Driver{library: l, lists: newLister(l), count: count}
	for range count {
		d.addCard()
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
// They change only when Read has followed a reload.
func (d *Driver) Versions() (driver, cuda string) {
	if d.versions == nil {
		d.readVersions()
	}
	return d.versions.driver, d.versions.cuda
}

func (d *Driver) readVersions() {
	d.versions = &versions{driver: text(call(d.library, "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion))}
	if version, code := call(d.library, "nvmlSystemGetCudaDriverVersion", nvml.SystemGetCudaDriverVersion); code == nvml.SUCCESS {
		d.versions.cuda = fmt.Sprintf("%d.%d", version/1000, version%1000/10)
	}
}

// Read returns every GPU in NVML's order. One that fails or vanishes keeps its index and carries its error, and
// one that appears comes last. A reload of the driver is followed.
func (d *Driver) Read() []sample.GPU {
	slow := time.Since(d.lastSlow) >= slowPeriod
	isFirst := d.lastSlow.IsZero()
	gpus := d.readCards(slow)
	d.xids.collect(d.library, d.cards)
	// While any card answers, a restart could only lose it: NVML may not start beside a broken one.
	if slices.ContainsFunc(gpus, func(g sample.GPU) bool { return g.Err == "" && !g.Denied }) {
		d.restarts = restarts{}
	} else if !isFirst && d.restarts.takeTurn() {
		d.restart()
		gpus = d.readCards(slow)
	}
	for i, c := range d.cards {
		gpus[i].Xids = c.xids
	}
	if slow { // from the end, or a slow driver would be asked for everything on every look
		d.lastSlow = time.Now()
	}
	return gpus
}

func (d *Driver) readCards(slow bool) []sample.GPU {
	d.findCards(slow)
	gpus := make([]sample.GPU, len(d.cards))
	for i, c := range d.cards {
		gpus[i] = c.read(d.lists, slow)
	}
	return gpus
}
