package smilog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// row is what one line says of a GPU or a process.
type row struct {
	line           int
	stamp          string // from a column, or from the lines above
	time           time.Time
	hasOwnTime     bool
	afterBreak     bool // a header or a date stands above it
	host           string
	index          opt.Value[int]
	gpu            sample.GPU
	serial, driver string
	process        sample.Row
}

var gpuErrors = []string{"[GPU is lost]", "[GPU requires reset]", "[Unknown Error]"}

// set reads a cell into the row, and reports whether its column can hold such a value.
func (r *row) set(c *column, cell string, names names) bool {
	if isMissing(cell) {
		if c.ID == smifield.MemoryUsed && slices.Contains(gpuErrors, cell) {
			r.gpu.Err = names.clean(strings.Trim(cell, "[]"))
		}
		return c.ID != smifield.Index && c.ID != smifield.PID
	}
	switch c.ID {
	case smifield.None, smifield.Timestamp:
	case smifield.Name:
		r.gpu.Name = names.clean(cell)
	case smifield.UUID:
		r.gpu.UUID = names.clean(cell)
		return strings.HasPrefix(cell, "GPU-") || strings.HasPrefix(cell, "MIG-")
	case smifield.BusID:
		r.gpu.BusID = names.clean(cell)
		return isBusID(cell)
	case smifield.Serial:
		r.serial = names.clean(cell)
	case smifield.DriverVersion:
		r.driver = names.clean(cell)
	case smifield.ProcessName:
		r.process.Name = names.clean(cell)
	case smifield.Reasons:
		r.gpu.ClockReasons |= clockReasons(cell, c.Bit)
	default:
		return r.setFigure(c.ID, quantity(cell, c.Form, c.unit))
	}
	return true
}

func (r *row) setFigure(id smifield.ID, value opt.Value[int64]) bool {
	number := opt.Convert[int](value)
	switch id {
	case smifield.Index:
		r.index = number
	case smifield.PID:
		r.process.PID = number.Or(0)
		return r.process.PID > 0
	case smifield.MemoryTotal:
		r.gpu.TotalBytes = value
	case smifield.MemoryUsed:
		r.gpu.UsedBytes = value
	case smifield.MemoryFree:
		r.gpu.FreeBytes = value
	case smifield.ProcessMemory:
		r.process.Bytes = value
	case smifield.UtilGPU:
		r.gpu.UtilPercent = number
		return number.Known() && number.Or(0) <= 100
	case smifield.Temperature:
		r.gpu.TemperatureC = number
	case smifield.Fan:
		r.gpu.FanPercent = number
	case smifield.ClockSM:
		r.gpu.SMClockMHz = number
	case smifield.LinkGen:
		r.gpu.PCIe.Generation = number
	case smifield.LinkGenMax:
		r.gpu.PCIe.MaxGeneration = number
	case smifield.LinkWidth:
		r.gpu.PCIe.Width = number
	case smifield.LinkWidthMax:
		r.gpu.PCIe.MaxWidth = number
	case smifield.ECCUncorrected:
		r.gpu.UncorrectedECC = number
	case smifield.PowerDraw:
		r.gpu.PowerMilliW = number
	case smifield.PowerAverage, smifield.PowerInstant:
		r.gpu.PowerMilliW = cmp.Or(r.gpu.PowerMilliW, number)
	case smifield.PowerEnforced:
		r.gpu.PowerCapMilliW = number
	case smifield.PowerLimit:
		r.gpu.PowerCapMilliW = cmp.Or(r.gpu.PowerCapMilliW, number)
	default:
		return true
	}
	return value.Known()
}

// clockReasons reads the column of one reason's bit, or with bit 0 that of them all.
func clockReasons(cell string, bit uint64) sample.ClockReasons {
	if strings.EqualFold(cell, "Active") {
		return sample.ClockReasons(bit)
	}
	if bits, err := strconv.ParseUint(cell, 0, 64); err == nil && bit == 0 {
		return sample.ClockReasons(bits)
	}
	return 0
}

// completed works out the one of total, used and free that is missing.
func completed(m sample.Memory) sample.Memory {
	rest := func(part opt.Value[int64]) opt.Value[int64] {
		return opt.If(max(m.TotalBytes.Or(0)-part.Or(0), 0), m.TotalBytes.Known() && part.Known())
	}
	if m.TotalBytes.Or(0) == 0 {
		m.TotalBytes = opt.Value[int64]{}
	}
	switch {
	case !m.FreeBytes.Known():
		m.FreeBytes = rest(m.UsedBytes)
	case !m.UsedBytes.Known():
		m.UsedBytes = rest(m.FreeBytes)
	case !m.TotalBytes.Known() && m.UsedBytes.Or(0)+m.FreeBytes.Or(0) > 0:
		m.TotalBytes = opt.Sum(m.UsedBytes, m.FreeBytes)
	}
	return m
}
