package sample

import "github.com/ddptop/ddptop/internal/model/opt"

// GPU is one card, as nvidia-smi's table shows it.
type GPU struct {
	Index int
	UUID  string
	Name  string
	BusID string
	// Err says why the card cannot be read.
	Err string
	// Denied marks a card that the user may not open. That is no error, but none of its figures is known.
	Denied bool
	Memory
	UtilPercent opt.Value[int]
	// MeanUtilPercent is set where thinning has made one Sample of several. UtilPercent is then their least or most.
	MeanUtilPercent opt.Value[int]
	// MeanPowerMilliW is the same for PowerMilliW.
	MeanPowerMilliW opt.Value[int]
	TemperatureC    opt.Value[int]
	FanPercent      opt.Value[int]
	PowerMilliW     opt.Value[int]
	SMClockMHz      opt.Value[int]
	PowerCapMilliW  opt.Value[int]
	UncorrectedECC  opt.Value[int] // since the driver was loaded
	PCIe            PCIeLink
	NVLinks         NVLinks
	Traffic
	ClockReasons ClockReasons
	Xids         []int // critical errors seen since ddptop started
	// MeanSMClockMHz is set where thinning has made one Sample of several. It covers those in which the card was busy.
	MeanSMClockMHz  opt.Value[int]
	Instances       []Instance
	Rows            []Row
	RowsUnavailable bool // the driver gave no process list, so an empty one means nothing
}

// Memory is counted as nvidia-smi counts it: the driver's own reserve is neither used nor free.
type Memory struct {
	TotalBytes opt.Value[int64]
	UsedBytes  opt.Value[int64]
	FreeBytes  opt.Value[int64]
}

// HasLessFree reports whether less than a share of the total is known to be free.
func (m Memory) HasLessFree(share float64) bool {
	return m.FreeBytes.Known() && float64(m.FreeBytes.Or(0)) < share*float64(m.TotalBytes.Or(0))
}

// Instance is a MIG slice of a card.
type Instance struct {
	ID   int
	UUID string
	Name string
	Memory
}

// ClockReasons is NVML's bit set of why a card runs below its top clock.
type ClockReasons uint64

// The reasons that mean trouble. The others, such as the power cap, are ordinary under load.
const (
	HardwareSlowdown ClockReasons = 0x08
	SoftwareThermal  ClockReasons = 0x20
	HardwareThermal  ClockReasons = 0x40
	PowerBrake       ClockReasons = 0x80
)

// The other reasons.
const (
	NothingToDo      ClockReasons = 0x01
	ClockSetting     ClockReasons = 0x02
	PowerCap         ClockReasons = 0x04
	SyncBoost        ClockReasons = 0x10
	DisplayClock     ClockReasons = 0x100
	BoardLimit       ClockReasons = 0x200
	ReliabilityLimit ClockReasons = 0x400
)

// Row is what one process holds on one card, or on one MIG instance of it.
type Row struct {
	PID int // as the driver gave it: maybe a thread's, or from another pid namespace
	// Owner is the pid in Sample.Processes that PID names, or 0 if none does.
	Owner int
	// Dead is true where PID named a process that has since ended.
	Dead      bool
	Name      string // only where a table gives it
	Kinds     Kinds
	Instance  opt.Value[int]
	Bytes     opt.Value[int64]
	SMPercent opt.Value[int]
}

// Kinds is the set of the driver's process lists that a Row is in.
type Kinds uint8

// The driver's process lists.
const (
	Compute Kinds = 1 << iota
	Graphics
	MPSClient
)

// Computes reports whether the process runs CUDA, as against only drawing.
func (k Kinds) Computes() bool { return k&(Compute|MPSClient) != 0 }

// String spells the set as nvidia-smi does.
func (k Kinds) String() string {
	switch {
	case k&MPSClient != 0:
		return "M+C"
	case k == Compute|Graphics:
		return "C+G"
	case k == Graphics:
		return "G"
	}
	return "C"
}
