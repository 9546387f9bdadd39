package smilog

import (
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
	time           time.Time
	afterBreak     bool // a header or a date stands above it
	index, pid     opt.Value[int]
	gpu            sample.GPU
	serial, driver string
	process        sample.Row
}

// place returns where a row keeps a field. At most one result is not nil.
func (r *row) place(id smifield.ID) (text *string, size *opt.Value[int64], number *opt.Value[int]) {
	switch id {
	case smifield.Name:
		text = &r.gpu.Name
	case smifield.UUID:
		text = &r.gpu.UUID
	case smifield.BusID:
		text = &r.gpu.BusID
	case smifield.Serial:
		text = &r.serial
	case smifield.DriverVersion:
		text = &r.driver
	case smifield.ProcessName:
		text = &r.process.Name
	case smifield.MemoryTotal:
		size = &r.gpu.TotalBytes
	case smifield.MemoryUsed:
		size = &r.gpu.UsedBytes
	case smifield.MemoryFree:
		size = &r.gpu.FreeBytes
	case smifield.ProcessMemory:
		size = &r.process.Bytes
	case smifield.Index:
		number = &r.index
	case smifield.PID:
		number = &r.pid
	case smifield.UtilGPU:
		number = &r.gpu.UtilPercent
	case smifield.Temperature:
		number = &r.gpu.TemperatureC
	case smifield.Fan:
		number = &r.gpu.FanPercent
	case smifield.ClockSM:
		number = &r.gpu.SMClockMHz
	case smifield.ECCUncorrected:
		number = &r.gpu.UncorrectedECC
	case smifield.PowerDraw, smifield.PowerAverage, smifield.PowerInstant:
		number = &r.gpu.PowerMilliW
	case smifield.PowerLimit, smifield.PowerEnforced:
		number = &r.gpu.PowerCapMilliW
	}
	return text, size, number
}

var gpuErrors = []string{"[GPU is lost]", "[GPU requires reset]", "[Unknown Error]"}

// set reads a cell into the row, and reports whether its column can hold such a value.
func (r *row) set(c *column, cell string, names names) bool {
	ok := true
	switch text, size, number := r.place(c.ID); {
	case text != nil && !isMissing(cell):
		*text = names.clean(cell)
	case size != nil:
		*size, ok = quantity(cell, c.Form, c.unit)
	case number != nil:
		var value opt.Value[int64]
		value, ok = quantity(cell, c.Form, c.unit)
		preferred := c.ID == smifield.PowerDraw || c.ID == smifield.PowerEnforced // of the fields that share a place
		if value.Known() && (preferred || !number.Known()) {
			*number = opt.Of(int(value.Or(0)))
		}
	}
	switch c.ID {
	case smifield.Index:
		return r.index.Known()
	case smifield.PID:
		return r.pid.Or(0) > 0
	case smifield.UUID:
		return isMissing(cell) || strings.HasPrefix(cell, "GPU-") || strings.HasPrefix(cell, "MIG-")
	case smifield.BusID:
		return isMissing(cell) || isBusID(cell)
	case smifield.UtilGPU:
		return ok && r.gpu.UtilPercent.Or(0) <= 100
	case smifield.MemoryUsed:
		if slices.Contains(gpuErrors, cell) {
			r.gpu.Err = names.clean(strings.Trim(cell, "[]"))
		}
	case smifield.Reasons:
		r.gpu.ClockReasons |= clockReasons(cell, c.Bit)
	}
	return ok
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
