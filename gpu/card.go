//go:build linux && cgo

package gpu

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// card is one GPU and what is remembered of it between reads.
type card struct {
	library  *library
	index    int
	device   nvml.Device // nil while the driver gives no handle that works
	failure  nvml.Return // why that is
	steady   sample.GPU  // identity, and the figures that are read only every slowPeriod
	isMIG    bool
	slices   []slice
	rows     rowCache
	xids     []int
	pcie     sample.PCIeLink
	links    *linkReader // nil until it is asked for
	watched  bool        // for Xids
	worked   bool        // on the last read
	answered bool        // on the last read
	// eventDevice is the handle that Xids name. It outlasts device, since the Xid of a loss comes with the loss.
	eventDevice nvml.Device
}

// slice is a MIG device.
type slice struct {
	device   nvml.Device
	instance sample.Instance
	rows     rowCache
}

func (c *card) attach() nvml.Return {
	if c.device != nil {
		return nvml.SUCCESS
	}
	device, code := c.library.handle(c.index)
	if code == nvml.SUCCESS {
		c.device = device
	}
	return code
}

// detach drops the handle, which a reset or a reload would leave void.
func (c *card) detach(why nvml.Return) {
	c.device = nil
	c.failure = why
	c.answered = false
	c.watched = false
	c.pcie = sample.PCIeLink{}
	if c.links != nil {
		c.links.void.Store(true)
		c.links = nil
	}
}

func (c *card) read(lists *lister, slow bool) sample.GPU {
	if c.device == nil {
		return c.unread()
	}
	memory, memoryCode := c.memory(c.device)
	if isFault(memoryCode) {
		c.detach(memoryCode)
		return c.unread()
	}
	slow = slow || !c.answered // a card that comes back must not wait for its slow figures
	c.answered = true
	if slow {
		c.identify()
		c.steady.FanPercent = number(call(c.library, "nvmlDeviceGetFanSpeed", c.device.GetFanSpeed))
		c.steady.PowerCapMilliW = number(c.powerCap())
		c.steady.UncorrectedECC = number(c.eccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED))
		c.slices = c.findSlices()
	}
	if memoryCode == nvml.ERROR_NO_PERMISSION && !c.isMIG { // the parent of MIG devices answers only a privileged caller
		c.detach(memoryCode)
		return c.unread()
	}
	g := c.steady
	g.Index = c.index
	g.Memory = memory.Memory
	rates, code := c.utilization()
	g.UtilPercent = number(rates.Gpu, code)
	g.PCIe = c.readPCIeLink(slow, g.UtilPercent.Or(1) > 0)
	g.TemperatureC = number(c.temperature())
	g.PowerMilliW = number(c.power())
	g.SMClockMHz = number(c.smClock())
	if reasons, code := c.clockReasons(); code == nvml.SUCCESS {
		g.ClockReasons = sample.ClockReasons(reasons)
	}
	c.readRows(&g, lists, slow)
	return g
}

// identify asks for what the driver has not told yet.
func (c *card) identify() {
	if c.steady.UUID == "" {
		c.steady.UUID = text(c.uuid(c.device))
	}
	if c.steady.Name == "" {
		c.steady.Name = text(c.name(c.device))
	}
	if c.steady.BusID == "" {
		c.steady.BusID = text(c.busID())
	}
}

// readRows asks MIG devices one by one, since their parent answers only a privileged caller.
func (c *card) readRows(g *sample.GPU, lists *lister, slow bool) {
	if len(c.slices) == 0 {
		g.Rows, g.RowsUnavailable = c.rows.read(lists, c.device, slow)
	}
	for i := range c.slices {
		s := &c.slices[i]
		instance := s.instance
		// The compute instances of one GPU instance are MIG devices of their own, but share its memory.
		if !slices.ContainsFunc(g.Instances, func(other sample.Instance) bool { return other.ID == instance.ID }) {
			memory, _ := c.memory(s.device)
			instance.Memory = memory.Memory
			g.Instances = append(g.Instances, instance)
		}
		rows, unavailable := s.rows.read(lists, s.device, slow)
		g.RowsUnavailable = g.RowsUnavailable || unavailable
		for _, row := range rows {
			row.Instance = opt.Of(instance.ID)
			g.Rows = mergeRow(g.Rows, row)
		}
	}
}

// unread is a card that has no handle.
func (c *card) unread() sample.GPU {
	g := sample.GPU{Index: c.index, UUID: c.steady.UUID, Name: c.steady.Name, BusID: c.steady.BusID, RowsUnavailable: true}
	if c.failure == nvml.ERROR_NO_PERMISSION {
		g.Denied = true
	} else {
		g.Err = describe(c.failure)
	}
	return g
}

// isFault is true of every answer but those that a sound card gives for want of a feature or a permission.
func isFault(code nvml.Return) bool {
	return !slices.Contains([]nvml.Return{
		nvml.SUCCESS, nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_ARGUMENT_VERSION_MISMATCH,
		nvml.ERROR_NO_PERMISSION,
	}, code)
}

func number[T uint32 | uint64](value T, code nvml.Return) opt.Value[int] {
	return opt.If(int(value), code == nvml.SUCCESS)
}

func text(value string, code nvml.Return) string {
	if code != nvml.SUCCESS {
		return ""
	}
	return sanitize.Clean(value)
}

type memoryInfo struct {
	sample.Memory
	reservedBytes opt.Value[int64]
}

// memory prefers version 2, which is nvidia-smi's since driver 510. Version 1 counts the driver's reserve as used.
func (c *card) memory(device nvml.Device) (memoryInfo, nvml.Return) {
	m, code := call(c.library, "nvmlDeviceGetMemoryInfo_v2", device.GetMemoryInfo_v2)
	reserved := opt.Of(int64(m.Reserved))
	if code != nvml.SUCCESS {
		old, oldCode := call(c.library, "nvmlDeviceGetMemoryInfo", device.GetMemoryInfo)
		if oldCode == nvml.SUCCESS || !isFault(code) {
			code = oldCode
		}
		m = nvml.Memory_v2{Total: old.Total, Used: old.Used, Free: old.Free}
		reserved = opt.Value[int64]{}
	}
	if code == nvml.SUCCESS && m.Total == 0 { // unified memory
		code = nvml.ERROR_NOT_SUPPORTED
	}
	if code != nvml.SUCCESS {
		return memoryInfo{}, code
	}
	sizes := sample.Memory{TotalBytes: opt.Of(int64(m.Total)), UsedBytes: opt.Of(int64(m.Used)), FreeBytes: opt.Of(int64(m.Free))}
	return memoryInfo{Memory: sizes, reservedBytes: reserved}, code
}

func (c *card) uuid(device nvml.Device) (string, nvml.Return) {
	return call(c.library, "nvmlDeviceGetUUID", device.GetUUID)
}

func (c *card) name(device nvml.Device) (string, nvml.Return) {
	return call(c.library, "nvmlDeviceGetName", device.GetName)
}

func (c *card) pci() (nvml.PciInfo, nvml.Return) {
	return call(c.library, "nvmlDeviceGetPciInfo_v3", c.device.GetPciInfo)
}

func (c *card) busID() (string, nvml.Return) {
	return busIDOf(c.pci())
}

func busIDOf(pci nvml.PciInfo, code nvml.Return) (string, nvml.Return) {
	id := make([]byte, len(pci.BusId))
	for i, char := range pci.BusId {
		id[i] = byte(char)
	}
	return unix.ByteSliceToString(id), code
}

func (c *card) utilization() (nvml.Utilization, nvml.Return) {
	return call(c.library, "nvmlDeviceGetUtilizationRates", c.device.GetUtilizationRates)
}

func (c *card) temperature() (uint32, nvml.Return) {
	return call(c.library, "nvmlDeviceGetTemperature", func() (uint32, nvml.Return) {
		return c.device.GetTemperature(nvml.TEMPERATURE_GPU)
	})
}

func (c *card) power() (uint32, nvml.Return) {
	return call(c.library, "nvmlDeviceGetPowerUsage", c.device.GetPowerUsage)
}

func (c *card) smClock() (uint32, nvml.Return) {
	return call(c.library, "nvmlDeviceGetClockInfo", func() (uint32, nvml.Return) {
		return c.device.GetClockInfo(nvml.CLOCK_SM)
	})
}

func (c *card) powerCap() (uint32, nvml.Return) {
	return call(c.library, "nvmlDeviceGetEnforcedPowerLimit", c.device.GetEnforcedPowerLimit)
}

func (c *card) eccErrors(kind nvml.MemoryErrorType) (uint64, nvml.Return) {
	return call(c.library, "nvmlDeviceGetTotalEccErrors", func() (uint64, nvml.Return) {
		return c.device.GetTotalEccErrors(kind, nvml.VOLATILE_ECC)
	})
}

func (c *card) clockReasons() (uint64, nvml.Return) {
	reasons, code := call(c.library, "nvmlDeviceGetCurrentClocksEventReasons", c.device.GetCurrentClocksEventReasons)
	if code == nvml.SUCCESS {
		return reasons, code
	}
	return call(c.library, "nvmlDeviceGetCurrentClocksThrottleReasons", c.device.GetCurrentClocksThrottleReasons)
}

func (c *card) migMode() (int, nvml.Return) {
	return call(c.library, "nvmlDeviceGetMigMode", func() (int, nvml.Return) {
		current, _, code := c.device.GetMigMode()
		return current, code
	})
}

func (c *card) findSlices() []slice {
	mode, code := c.migMode()
	if code == nvml.SUCCESS {
		c.isMIG = mode == nvml.DEVICE_MIG_ENABLE
	}
	if !c.isMIG {
		return nil
	}
	slots, _ := call(c.library, "nvmlDeviceGetMaxMigDeviceCount", c.device.GetMaxMigDeviceCount)
	var found []slice
	for slot := range slots {
		device, code := call(c.library, "nvmlDeviceGetMigDeviceHandleByIndex", func() (nvml.Device, nvml.Return) {
			return c.device.GetMigDeviceHandleByIndex(slot)
		})
		if code != nvml.SUCCESS { // an empty slot
			continue
		}
		id, code := call(c.library, "nvmlDeviceGetGpuInstanceId", device.GetGpuInstanceId)
		if code != nvml.SUCCESS {
			id = slot
		}
		found = append(found, slice{device: device, instance: sample.Instance{ID: id, UUID: text(c.uuid(device)), Name: text(c.name(device))}})
	}
	return found
}
