package figure

import "github.com/ddptop/ddptop/internal/model/sample"

// Unit is what a figure counts, and how that converts for those who read it.
type Unit struct {
	// Symbol is the unit on screen, and PerSymbol is how many counts make one of it.
	Symbol    string
	PerSymbol int64
	// PerCSV is how many counts make one of the unit in a CSV column.
	PerCSV int64
	// A count is baseTimes/baseOver of Prometheus's base unit. Dividing last keeps 97% at 0.97.
	baseTimes, baseOver float64
}

// The units.
var (
	Bytes          = Unit{Symbol: "GiB", PerSymbol: sample.GiB, PerCSV: sample.MiB, baseTimes: 1, baseOver: 1}
	BytesPerSecond = Unit{Symbol: "GB/s", PerSymbol: 1e9, PerCSV: 1, baseTimes: 1, baseOver: 1}
	Percent        = Unit{Symbol: "%", PerSymbol: 1, PerCSV: 1, baseTimes: 1, baseOver: 100}
	Celsius        = Unit{Symbol: "C", PerSymbol: 1, PerCSV: 1, baseTimes: 1, baseOver: 1}
	MilliWatts     = Unit{Symbol: "W", PerSymbol: 1000, PerCSV: 1000, baseTimes: 1, baseOver: 1000}
	Count          = Unit{PerSymbol: 1, PerCSV: 1, baseTimes: 1, baseOver: 1}
	MicroSeconds   = Unit{Symbol: "s", PerSymbol: 1e6, PerCSV: 1000, baseTimes: 1, baseOver: 1e6}
	MegaHertz      = Unit{Symbol: "MHz", PerSymbol: 1, PerCSV: 1, baseTimes: 1e6, baseOver: 1}
)

// InBaseUnit converts a value to bytes, a ratio, watts or hertz.
func (u Unit) InBaseUnit(value int64) float64 { return float64(value) * u.baseTimes / u.baseOver }

// InCSVUnit rounds up, as nvidia-smi rounds memory.
func (u Unit) InCSVUnit(value int64) int64 { return (value + u.PerCSV - 1) / u.PerCSV }
