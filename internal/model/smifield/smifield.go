// Package smifield is the one table of nvidia-smi's query fields. It drives queries, headers, help and the
// reading of CSV logs, and names what package gpu can be asked for.
package smifield

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// ID names a fact. The two queries spell some facts differently, and several fields may show one fact.
type ID int

// The facts. Sizes are in bytes and power is in milliwatts. The parts of the PCI address, the remapped rows and
// the clocks are in the order in which NVML has them.
const (
	None ID = iota
	Timestamp

	DriverVersion
	NVMLVersion
	Count

	Index
	Name
	Serial
	UUID
	BusID
	PCIDomain
	PCIBus
	PCIDevice
	PCIDeviceID
	PCISubDeviceID
	LinkGen
	LinkGenMax
	LinkGenGPUMax
	LinkWidth
	LinkWidthMax
	DisplayMode
	DisplayAttached
	DisplayActive
	Persistence
	AccountingMode
	VBIOS
	Fan
	PState
	ReasonsSupported
	Reasons
	MemoryTotal
	MemoryReserved
	MemoryUsed
	MemoryFree
	ComputeMode
	ComputeCap
	UtilGPU
	UtilMemory
	UtilEncoder
	UtilDecoder
	UtilJPEG
	UtilOFA
	ECCMode
	ECCModePending
	ECCCorrected
	ECCCorrectedEver
	ECCUncorrected
	ECCUncorrectedEver
	RemappedCorrectable
	RemappedUncorrectable
	RemappedPending
	RemappedFailure
	Temperature
	MemoryTemperature
	PowerManagement
	PowerDraw
	PowerAverage
	PowerInstant
	PowerLimit
	PowerEnforced
	PowerDefault
	PowerMin
	PowerMax
	ClockGraphics
	ClockSM
	ClockMemory
	ClockVideo
	ClockAppGraphics
	ClockAppMemory
	ClockMaxGraphics
	ClockMaxSM
	ClockMaxMemory
	MIGMode
	MIGModePending

	// No query field shows these: they are for -q, dmon and topo.
	MinorNumber
	BAR1Total
	BAR1Used
	BAR1Free
	ProtectedTotal
	ProtectedUsed
	ProtectedFree
	TemperatureMargin
	ShutdownMargin
	SlowdownMargin
	OperatingMargin
	MemoryOperatingMargin
	TargetTemperature
	ClockMaxVideo
	ClockMaxBoost
	ClockDefaultGraphics
	ClockDefaultMemory
	PowerCappedNanos
	HeatCappedNanos
	PCIeReplays
	PCIeSentKBps
	PCIeReceivedKBps
	CPUAffinity
	NUMAAffinity
	NUMANode

	PID
	ProcessName
	ProcessMemory

	Job
	Rank
	LocalRank
	Stray
)

// OfDriver reports whether the driver can be asked for the fact, given a card.
func (id ID) OfDriver() bool { return id >= DriverVersion && id < PID }

// OfProcess reports whether the fact is about a process, and not its card.
func (id ID) OfProcess() bool { return id >= PID }

// OfJob reports whether the fact takes grouping processes into jobs.
func (id ID) OfJob() bool { return id >= Job }

// Form says how a value is spelled.
type Form int

// The forms.
const (
	Text Form = iota
	Whole
	MiB
	Percent
	Watts
	MHz
	Hex2
	Hex4
	Hex8
	Hex16
	Enabled
	YesNo
	Active // whether Field.Bit is set
	Level  // a performance state
	Sharing
	Celsius // may be below zero
	Lanes
)

// Unit is what follows a value of this form, and its name in a header.
func (f Form) Unit() string {
	switch f {
	case MiB:
		return "MiB"
	case Percent:
		return "%"
	case Watts:
		return "W"
	case MHz:
		return "MHz"
	case Celsius:
		return "C"
	}
	return ""
}

// Field is one column that a query can ask for.
type Field struct {
	ID ID
	// Names holds the name that headers show, then its aliases, separated by spaces.
	Names string
	Form  Form
	About string
	Bit   uint64
	// Retired is set where drivers from 590 on no longer give a value.
	Retired bool
	// Own is set where nvidia-smi has no such field.
	Own bool
}

// Spellings returns the name and its aliases.
func (f Field) Spellings() []string { return strings.Fields(f.Names) }

// Header returns the field's cell in a CSV header.
func (f Field) Header() string {
	name, _, _ := strings.Cut(f.Names, " ")
	if unit := f.Form.Unit(); unit != "" {
		return name + " [" + unit + "]"
	}
	return name
}

// Find looks a field up by its name or an alias, in any letter case.
func Find(fields []Field, name string) (Field, bool) {
	for _, f := range fields {
		if slices.ContainsFunc(f.Spellings(), func(spelling string) bool { return strings.EqualFold(spelling, name) }) {
			return f, true
		}
	}
	return Field{}, false
}

// Code is NVML's return code, which nvidia-smi also uses as its exit status.
type Code int

// The codes that are told apart.
const (
	OK              Code = 0
	BadArgument     Code = 2
	NotSupported    Code = 3
	NoPermission    Code = 4
	NotFound        Code = 6
	NoDriver        Code = 9
	NoLibrary       Code = 12
	NoFunction      Code = 13
	Lost            Code = 15
	ResetRequired   Code = 16
	VersionMismatch Code = 18
	Deprecated      Code = 26
	OtherError      Code = 255
)

// Reading is the driver's answer on one fact. Its Form says which of Number and Text holds it.
type Reading struct {
	Number uint64
	Text   string
	Code   Code
}

// Process is an entry of a card's process lists.
type Process struct {
	sample.Row
	ComputeInstance Reading
}

// Use is the share of the time, in per cent, in which a process kept each part of a card busy.
type Use struct{ SM, Memory, Encoder, Decoder int }

// NVLink is one of a card's links. Only one that is up has a speed and a far end.
type NVLink struct {
	Up        bool
	SpeedMBps Reading
	// The far end is a switch, or the device at a bus id. With neither it is unknown.
	ToSwitch  bool
	PeerBusID string
}

// Slice is a MIG device.
type Slice struct {
	Name, UUID string
	// Device is its number among the card's slices.
	Device                                     int
	GPUInstance, ComputeInstance               Reading
	UsedBytes, TotalBytes                      Reading
	BAR1UsedBytes, BAR1TotalBytes              Reading
	SMs, UncorrectedECC                        Reading
	CopyEngines, Encoders, Decoders, OFA, JPEG Reading
}
