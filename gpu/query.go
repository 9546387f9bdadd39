//go:build linux && cgo

package gpu

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

type reading = smifield.Reading

// Attributes asks the driver for these facts of one card, and for no others. Facts of the driver itself need no card.
func (d *Driver) Attributes(index int, ids ...smifield.ID) []smifield.Reading {
	readings := make([]reading, len(ids))
	var q query
	for i, id := range ids {
		switch {
		case id == smifield.Count:
			readings[i].Number = uint64(len(d.cards))
		case id == smifield.DriverVersion:
			readings[i] = textReading(call(d.library, "nvmlSystemGetDriverVersion", nvml.SystemGetDriverVersion))
		case id == smifield.NVMLVersion:
			readings[i] = textReading(call(d.library, "nvmlSystemGetNVMLVersion", nvml.SystemGetNVMLVersion))
		case id.OfDriver():
			q.card = d.cards[index]
			readings[i].Code = smifield.Code(q.attach())
			if readings[i].Code == smifield.OK {
				readings[i] = q.attribute(id)
			}
		}
	}
	return readings
}

// query keeps what one call gives several fields, so that used and free memory are of one moment.
type query struct {
	*card
	sizes   once[memoryInfo]
	bar1    once[nvml.BAR1Memory]
	rates   once[nvml.Utilization]
	reasons once[uint64]
}

type once[T any] struct {
	value T
	code  nvml.Return
	asked bool
}

func (o *once[T]) get(ask func() (T, nvml.Return)) (T, nvml.Return) {
	if !o.asked {
		o.value, o.code = ask()
		o.asked = true
	}
	return o.value, o.code
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint32 | ~uint64
}

func numberReading[T integer](value T, code nvml.Return) reading {
	return reading{Number: uint64(value), Code: smifield.Code(code)}
}

func textReading(value string, code nvml.Return) reading {
	return reading{Text: text(value, code), Code: smifield.Code(code)}
}

// firstOf and secondOf make a guarded call that has two results, and keep one.
func firstOf[T integer](l *library, symbol string, function func() (T, T, nvml.Return)) reading {
	return numberReading(call(l, symbol, func() (T, nvml.Return) {
		value, _, code := function()
		return value, code
	}))
}

func secondOf[T integer](l *library, symbol string, function func() (T, T, nvml.Return)) reading {
	return numberReading(call(l, symbol, func() (T, nvml.Return) {
		_, value, code := function()
		return value, code
	}))
}

// attribute reads one fact. What it does not know goes down a chain: health, powerOrClock, placement.
func (q *query) attribute(id smifield.ID) reading {
	l, device := q.library, q.device
	switch id {
	case smifield.Index:
		return numberReading(q.index, nvml.SUCCESS)
	case smifield.Name:
		return textReading(q.name(device))
	case smifield.Serial:
		return textReading(call(l, "nvmlDeviceGetSerial", device.GetSerial))
	case smifield.UUID:
		return textReading(q.uuid(device))
	case smifield.MinorNumber:
		return numberReading(call(l, "nvmlDeviceGetMinorNumber", device.GetMinorNumber))
	case smifield.VBIOS:
		return textReading(call(l, "nvmlDeviceGetVbiosVersion", device.GetVbiosVersion))
	case smifield.ComputeCap:
		return textReading(call(l, "nvmlDeviceGetCudaComputeCapability", func() (string, nvml.Return) {
			major, minor, code := device.GetCudaComputeCapability()
			return fmt.Sprintf("%d.%d", major, minor), code
		}))

	case smifield.BusID:
		return textReading(q.busID())
	case smifield.PCIDomain, smifield.PCIBus, smifield.PCIDevice, smifield.PCIDeviceID, smifield.PCISubDeviceID:
		pci, code := q.pci()
		parts := []uint32{pci.Domain, pci.Bus, pci.Device, pci.PciDeviceId, pci.PciSubSystemId} // in the order of their IDs
		return numberReading(parts[id-smifield.PCIDomain], code)
	case smifield.LinkGen:
		return numberReading(call(l, "nvmlDeviceGetCurrPcieLinkGeneration", device.GetCurrPcieLinkGeneration))
	case smifield.LinkGenMax:
		return numberReading(call(l, "nvmlDeviceGetMaxPcieLinkGeneration", device.GetMaxPcieLinkGeneration))
	case smifield.LinkGenGPUMax:
		return numberReading(call(l, "nvmlDeviceGetGpuMaxPcieLinkGeneration", device.GetGpuMaxPcieLinkGeneration))
	case smifield.LinkWidth:
		return numberReading(call(l, "nvmlDeviceGetCurrPcieLinkWidth", device.GetCurrPcieLinkWidth))
	case smifield.LinkWidthMax:
		return numberReading(call(l, "nvmlDeviceGetMaxPcieLinkWidth", device.GetMaxPcieLinkWidth))
	case smifield.PCIeSentKBps, smifield.PCIeReceivedKBps:
		return numberReading(call(l, "nvmlDeviceGetPcieThroughput", func() (uint32, nvml.Return) {
			return device.GetPcieThroughput(nvml.PcieUtilCounter(id - smifield.PCIeSentKBps)) // in NVML's order
		}))

	case smifield.DisplayMode, smifield.DisplayAttached:
		return numberReading(call(l, "nvmlDeviceGetDisplayMode", device.GetDisplayMode))
	case smifield.DisplayActive:
		return numberReading(call(l, "nvmlDeviceGetDisplayActive", device.GetDisplayActive))
	case smifield.Persistence:
		return numberReading(call(l, "nvmlDeviceGetPersistenceMode", device.GetPersistenceMode))
	case smifield.AccountingMode:
		return numberReading(call(l, "nvmlDeviceGetAccountingMode", device.GetAccountingMode))
	case smifield.ComputeMode:
		return numberReading(call(l, "nvmlDeviceGetComputeMode", device.GetComputeMode))
	case smifield.MIGMode:
		return numberReading(q.migMode())
	case smifield.MIGModePending:
		return secondOf(l, "nvmlDeviceGetMigMode", device.GetMigMode)

	case smifield.MemoryTotal:
		return q.size(func(m memoryInfo) opt.Value[int64] { return m.TotalBytes })
	case smifield.MemoryReserved:
		return q.size(func(m memoryInfo) opt.Value[int64] { return m.reservedBytes })
	case smifield.MemoryUsed:
		return q.size(func(m memoryInfo) opt.Value[int64] { return m.UsedBytes })
	case smifield.MemoryFree:
		return q.size(func(m memoryInfo) opt.Value[int64] { return m.FreeBytes })
	case smifield.BAR1Total, smifield.BAR1Used, smifield.BAR1Free:
		m, code := q.bar1.get(func() (nvml.BAR1Memory, nvml.Return) {
			return call(l, "nvmlDeviceGetBAR1MemoryInfo", device.GetBAR1MemoryInfo)
		})
		sizes := []uint64{m.Bar1Total, m.Bar1Used, m.Bar1Free} // in the order of their IDs
		return numberReading(sizes[id-smifield.BAR1Total], code)
	case smifield.ProtectedTotal, smifield.ProtectedUsed, smifield.ProtectedFree:
		m, code := call(l, "nvmlDeviceGetConfComputeProtectedMemoryUsage", device.GetConfComputeProtectedMemoryUsage)
		sizes := []uint64{m.Total, m.Used, m.Free} // in the order of their IDs
		return numberReading(sizes[id-smifield.ProtectedTotal], code)

	case smifield.UtilGPU:
		rates, code := q.rates.get(q.utilization)
		return numberReading(rates.Gpu, code)
	case smifield.UtilMemory:
		rates, code := q.rates.get(q.utilization)
		return numberReading(rates.Memory, code)
	case smifield.UtilEncoder:
		return firstOf(l, "nvmlDeviceGetEncoderUtilization", device.GetEncoderUtilization)
	case smifield.UtilDecoder:
		return firstOf(l, "nvmlDeviceGetDecoderUtilization", device.GetDecoderUtilization)
	case smifield.UtilJPEG:
		return firstOf(l, "nvmlDeviceGetJpgUtilization", device.GetJpgUtilization)
	case smifield.UtilOFA:
		return firstOf(l, "nvmlDeviceGetOfaUtilization", device.GetOfaUtilization)
	}
	return q.health(id)
}

func (q *query) health(id smifield.ID) reading {
	l, device := q.library, q.device
	lifetimeErrors := func(kind nvml.MemoryErrorType) reading {
		return numberReading(call(l, "nvmlDeviceGetTotalEccErrors", func() (uint64, nvml.Return) {
			return device.GetTotalEccErrors(kind, nvml.AGGREGATE_ECC)
		}))
	}
	switch id {
	case smifield.Fan:
		return numberReading(call(l, "nvmlDeviceGetFanSpeed", device.GetFanSpeed))
	case smifield.Temperature:
		return numberReading(q.temperature())
	case smifield.MemoryTemperature:
		return q.fieldValue(nvml.FI_DEV_MEMORY_TEMP, 0)
	case smifield.TemperatureMargin:
		margin, code := call(l, "nvmlDeviceGetMarginTemperature", device.GetMarginTemperature)
		return numberReading(margin.MarginTemperature, code)
	case smifield.ShutdownMargin:
		return q.fieldValue(nvml.FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT, 0)
	case smifield.SlowdownMargin:
		return q.fieldValue(nvml.FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, 0)
	case smifield.OperatingMargin:
		return q.fieldValue(nvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT, 0)
	case smifield.MemoryOperatingMargin:
		return q.fieldValue(nvml.FI_DEV_TEMPERATURE_MEM_MAX_TLIMIT, 0)
	case smifield.TargetTemperature:
		return numberReading(call(l, "nvmlDeviceGetTemperatureThreshold", func() (uint32, nvml.Return) {
			return device.GetTemperatureThreshold(nvml.TEMPERATURE_THRESHOLD_ACOUSTIC_CURR)
		}))
	case smifield.PCIeReplays:
		return numberReading(call(l, "nvmlDeviceGetPcieReplayCounter", device.GetPcieReplayCounter))
	case smifield.ECCMode:
		return firstOf(l, "nvmlDeviceGetEccMode", device.GetEccMode)
	case smifield.ECCModePending:
		return secondOf(l, "nvmlDeviceGetEccMode", device.GetEccMode)
	case smifield.ECCCorrected:
		return numberReading(q.eccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED))
	case smifield.ECCUncorrected:
		return numberReading(q.eccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED))
	case smifield.ECCCorrectedEver:
		return lifetimeErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED)
	case smifield.ECCUncorrectedEver:
		return lifetimeErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED)
	case smifield.RemappedCorrectable, smifield.RemappedUncorrectable, smifield.RemappedPending, smifield.RemappedFailure:
		return numberReading(call(l, "nvmlDeviceGetRemappedRows", func() (int, nvml.Return) {
			correctable, uncorrectable, pending, failed, code := device.GetRemappedRows()
			values := []int{correctable, uncorrectable, oneIf(pending), oneIf(failed)} // in the order of their IDs
			return values[id-smifield.RemappedCorrectable], code
		}))
	}
	return q.powerOrClock(id)
}

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (q *query) powerOrClock(id smifield.ID) reading {
	l, device := q.library, q.device
	// Each family of clocks is in NVML's order: graphics, SM, memory, video.
	clock := func(symbol string, function func(nvml.ClockType) (uint32, nvml.Return), kind nvml.ClockType) reading {
		return numberReading(call(l, symbol, func() (uint32, nvml.Return) { return function(kind) }))
	}
	switch id {
	case smifield.PState:
		return numberReading(call(l, "nvmlDeviceGetPerformanceState", device.GetPerformanceState))
	case smifield.Reasons:
		return numberReading(q.reasons.get(q.clockReasons))
	case smifield.ReasonsSupported:
		supported := numberReading(call(l, "nvmlDeviceGetSupportedClocksEventReasons", device.GetSupportedClocksEventReasons))
		if supported.Code == smifield.OK {
			return supported
		}
		return numberReading(call(l, "nvmlDeviceGetSupportedClocksThrottleReasons", device.GetSupportedClocksThrottleReasons))
	case smifield.PowerCappedNanos:
		return q.cappedNanos(nvml.PERF_POLICY_POWER)
	case smifield.HeatCappedNanos:
		return q.cappedNanos(nvml.PERF_POLICY_THERMAL)

	case smifield.PowerManagement:
		return numberReading(call(l, "nvmlDeviceGetPowerManagementMode", device.GetPowerManagementMode))
	case smifield.PowerDraw:
		return numberReading(q.power())
	case smifield.PowerAverage:
		return q.fieldValue(nvml.FI_DEV_POWER_AVERAGE, 0)
	case smifield.PowerInstant:
		return q.fieldValue(nvml.FI_DEV_POWER_INSTANT, 0)
	case smifield.PowerLimit:
		return numberReading(call(l, "nvmlDeviceGetPowerManagementLimit", device.GetPowerManagementLimit))
	case smifield.PowerEnforced:
		return numberReading(q.powerCap())
	case smifield.PowerDefault:
		return numberReading(call(l, "nvmlDeviceGetPowerManagementDefaultLimit", device.GetPowerManagementDefaultLimit))
	case smifield.PowerMin:
		return firstOf(l, "nvmlDeviceGetPowerManagementLimitConstraints", device.GetPowerManagementLimitConstraints)
	case smifield.PowerMax:
		return secondOf(l, "nvmlDeviceGetPowerManagementLimitConstraints", device.GetPowerManagementLimitConstraints)

	case smifield.ClockGraphics, smifield.ClockSM, smifield.ClockMemory, smifield.ClockVideo:
		return clock("nvmlDeviceGetClockInfo", device.GetClockInfo, nvml.ClockType(id-smifield.ClockGraphics))
	case smifield.ClockMaxGraphics, smifield.ClockMaxSM, smifield.ClockMaxMemory:
		return clock("nvmlDeviceGetMaxClockInfo", device.GetMaxClockInfo, nvml.ClockType(id-smifield.ClockMaxGraphics))
	case smifield.ClockMaxVideo:
		return clock("nvmlDeviceGetMaxClockInfo", device.GetMaxClockInfo, nvml.CLOCK_VIDEO)
	case smifield.ClockMaxBoost:
		return clock("nvmlDeviceGetMaxCustomerBoostClock", device.GetMaxCustomerBoostClock, nvml.CLOCK_GRAPHICS)
	case smifield.ClockDefaultGraphics:
		return clock("nvmlDeviceGetDefaultApplicationsClock", device.GetDefaultApplicationsClock, nvml.CLOCK_GRAPHICS)
	case smifield.ClockDefaultMemory:
		return clock("nvmlDeviceGetDefaultApplicationsClock", device.GetDefaultApplicationsClock, nvml.CLOCK_MEM)
	case smifield.ClockAppGraphics:
		return clock("nvmlDeviceGetApplicationsClock", device.GetApplicationsClock, nvml.CLOCK_GRAPHICS)
	case smifield.ClockAppMemory:
		return clock("nvmlDeviceGetApplicationsClock", device.GetApplicationsClock, nvml.CLOCK_MEM)
	}
	return q.placement(id)
}

func (q *query) cappedNanos(policy nvml.PerfPolicyType) reading {
	capped, code := call(q.library, "nvmlDeviceGetViolationStatus", func() (nvml.ViolationTime, nvml.Return) {
		return q.device.GetViolationStatus(policy)
	})
	return numberReading(capped.ViolationTime, code)
}

func (q *query) size(pick func(memoryInfo) opt.Value[int64]) reading {
	m, code := q.sizes.get(func() (memoryInfo, nvml.Return) { return q.memory(q.device) })
	if code == nvml.SUCCESS && !pick(m).Known() {
		code = nvml.ERROR_NOT_SUPPORTED
	}
	return numberReading(pick(m).Or(0), code)
}

// fieldValue reads one of NVML's numbered fields. The scope is the link, for those that have one.
func (c *card) fieldValue(field, scope uint32) reading {
	return numberReading(call(c.library, fieldsSymbol, func() (uint64, nvml.Return) {
		values := []nvml.FieldValue{{FieldId: field, ScopeId: scope}}
		if code := c.device.GetFieldValues(values); code != nvml.SUCCESS {
			return 0, code
		}
		value, code := wholeNumber(values[0])
		if code == nvml.ERROR_INVALID_ARGUMENT { // a field newer than the driver
			return 0, nvml.ERROR_NOT_SUPPORTED
		}
		return value, code
	}))
}
