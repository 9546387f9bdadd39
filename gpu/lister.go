//go:build linux && cgo

package gpu

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static void *find(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static int list_rows(void *function, uintptr_t device, unsigned *count, void *rows) {
	return ((int (*)(void *, unsigned *, void *))function)((void *)device, count, rows);
}

static int list_use(void *function, uintptr_t device, unsigned *count, void *rows, unsigned long long since) {
	return ((int (*)(void *, void *, unsigned *, unsigned long long))function)((void *)device, rows, count, since);
}
*/
import "C"

import (
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// lister makes the calls that return lists itself. go-nvml's wrappers ask twice for every list of two or
// more rows, each time under the driver's global lock; misread the rows of early 535 drivers; and panic or
// grow without end when the count changes between calls.
type lister struct {
	library *library
	lists   map[sample.Kinds]listCall
	use     unsafe.Pointer
	buffer  []uint64 // maxRowWords words a row, whatever the driver writes
}

type listCall struct {
	symbol   string
	function unsafe.Pointer
	rowWords int
}

const (
	useSymbol = "nvmlDeviceGetProcessUtilization"

	maxRowWords = 4
	initialRows = 128
	maxRows     = 1 << 16
)

func newLister(l *library) *lister {
	newestRowWords := 3
	if l.has("nvmlDeviceGetConfComputeMemSizeInfo") && !l.has("nvmlDeviceGetRunningProcessDetailList") {
		newestRowWords = 4 // drivers 535.43 to 535.86
	}
	return &lister{
		library: l,
		lists: map[sample.Kinds]listCall{
			sample.Compute:   newestListCall("nvmlDeviceGetComputeRunningProcesses", newestRowWords),
			sample.Graphics:  newestListCall("nvmlDeviceGetGraphicsRunningProcesses", newestRowWords),
			sample.MPSClient: newestListCall("nvmlDeviceGetMPSComputeRunningProcesses", newestRowWords),
		},
		use:    findSymbol(useSymbol),
		buffer: make([]uint64, initialRows*maxRowWords),
	}
}

// newestListCall finds the newest version of a call that the driver exports.
func newestListCall(name string, newestRowWords int) listCall {
	versions := []listCall{
		{symbol: name + "_v3", rowWords: newestRowWords},
		{symbol: name + "_v2", rowWords: 3},
		{symbol: name, rowWords: 2},
	}
	for _, version := range versions {
		version.function = findSymbol(version.symbol)
		if version.function != nil {
			return version
		}
	}
	return listCall{symbol: name}
}

func findSymbol(name string) unsafe.Pointer {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return C.find(cName)
}

// handleOf digs out the C handle, which go-nvml keeps in an exported field of an unexported type. It is opaque,
// and may be no address at all: held as a Go pointer, a small one would be fatal when the stack grows.
func handleOf(device nvml.Device) C.uintptr_t {
	return C.uintptr_t(reflect.ValueOf(device).FieldByName("Handle").Pointer())
}

// fill calls ask with ever more room until the list fits, and returns the number of rows in the buffer.
func (l *lister) fill(symbol string, ask func(count *C.uint, rows unsafe.Pointer) C.int) (int, nvml.Return) {
	for {
		room := len(l.buffer) / maxRowWords
		count := C.uint(room)
		code := do(l.library, symbol, func() nvml.Return { return nvml.Return(ask(&count, unsafe.Pointer(&l.buffer[0]))) })
		switch {
		case code == nvml.SUCCESS:
			return min(int(count), room), code
		case code != nvml.ERROR_INSUFFICIENT_SIZE || room >= maxRows:
			return 0, code
		}
		l.buffer = make([]uint64, min(2*max(room, int(count)), maxRows)*maxRowWords)
	}
}

// rows reads one of a device's process lists. Every version of a row starts with a pid and its bytes.
func (l *lister) rows(device nvml.Device, kind sample.Kinds) ([]sample.Row, nvml.Return) {
	list := l.lists[kind]
	count, code := l.fill(list.symbol, func(count *C.uint, rows unsafe.Pointer) C.int {
		return C.list_rows(list.function, handleOf(device), count, rows)
	})
	var rows []sample.Row
	for i := range count {
		words := l.buffer[i*list.rowWords:]
		pid := int(uint32(words[0]))
		bytes := opt.If(int64(words[1]), words[1] <= math.MaxInt64) // all bits set means "not available"
		rows = mergeRow(rows, sample.Row{PID: pid, Kinds: kind, Bytes: bytes})
	}
	return rows, code
}

// useSamples returns what the driver has noted of busy processes since a time stamp. They are good until the next call.
func (l *lister) useSamples(device nvml.Device, sinceMicros uint64) (samples []nvml.ProcessUtilizationSample, told bool) {
	count, code := l.fill(useSymbol, func(count *C.uint, rows unsafe.Pointer) C.int {
		return C.list_use(l.use, handleOf(device), count, rows, C.ulonglong(sinceMicros))
	})
	samples = unsafe.Slice((*nvml.ProcessUtilizationSample)(unsafe.Pointer(&l.buffer[0])), count)
	samples = slices.DeleteFunc(samples, func(s nvml.ProcessUtilizationSample) bool { return s.TimeStamp <= sinceMicros || s.SmUtil > 100 })
	return samples, code == nvml.SUCCESS || code == nvml.ERROR_NOT_FOUND
}

// smUse returns each busy process's share of the SMs since a time stamp of the driver's, and the newest
// stamp. The map is nil where the driver cannot tell.
func (l *lister) smUse(device nvml.Device, sinceMicros uint64) (map[int]int, uint64) {
	samples, told := l.useSamples(device, sinceMicros)
	if !told {
		return nil, sinceMicros
	}
	use := map[int]int{}
	newest := sinceMicros
	for _, row := range samples {
		use[int(row.Pid)] = int(row.SmUtil)
		newest = max(newest, row.TimeStamp)
	}
	return use, newest
}
