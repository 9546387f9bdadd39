//go:build linux && cgo

package gpu

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// counters is one reading of a link's cumulative counters. The zero value is no reading.
type counters struct {
	values []uint64
	narrow bool // given in a type of 32 bits
	// The driver read them some time between asked and answered.
	asked, answered time.Time
}

// exceed32Bits is the only proof that counters are wider: a driver may give a narrow one in a wide type.
func (c counters) exceed32Bits() bool {
	for _, value := range c.values {
		if value > math.MaxUint32 {
			return true
		}
	}
	return false
}

// scale says how to take a kind of counter.
type scale struct {
	bytesPerCount float64
	// maxBytesPerSecond is more than any one counter can rise by.
	maxBytesPerSecond float64
	wrapsAt32Bits     bool
}

// timeToWrap is the least in which a counter of 32 bits can come full circle.
func (s scale) timeToWrap() time.Duration {
	return time.Duration((1 << 32) * s.bytesPerCount / s.maxBytesPerSecond * float64(time.Second))
}

// rate sums the rise of all counters. It is unknown wherever the readings could mean more than one thing.
func (s scale) rate(before, after counters) opt.Value[int64] {
	var unknown opt.Value[int64]
	if len(before.values) == 0 || len(before.values) != len(after.values) {
		return unknown
	}
	shortest := after.asked.Sub(before.answered)
	longest := after.answered.Sub(before.asked)
	if shortest <= 0 || longest > shortest*3/2 { // the calls were too slow to tell how much time lay between them
		return unknown
	}
	if s.wrapsAt32Bits && longest >= s.timeToWrap() {
		return unknown
	}
	var bytes float64
	for i, value := range after.values {
		rise := value - before.values[i]
		if s.wrapsAt32Bits {
			rise = uint64(uint32(rise))
		}
		risenBytes := float64(rise) * s.bytesPerCount
		if risenBytes > s.maxBytesPerSecond*longest.Seconds() { // it was reset
			return unknown
		}
		bytes += risenBytes
	}
	return opt.Of(threeDigits(int64(bytes / ((shortest + longest) / 2).Seconds())))
}

// threeDigits rounds away what is only noise, and would swell recordings.
func threeDigits(value int64) int64 {
	step := int64(1)
	for value/step >= 1000 {
		step *= 10
	}
	return (value + step/2) / step * step
}

// wholeNumber decodes a field that the driver has answered.
func wholeNumber(field nvml.FieldValue) (uint64, nvml.Return) {
	if code := nvml.Return(field.NvmlReturn); code != nvml.SUCCESS {
		return 0, code
	}
	switch nvml.ValueType(field.ValueType) {
	case nvml.VALUE_TYPE_UNSIGNED_INT, nvml.VALUE_TYPE_SIGNED_INT:
		return uint64(binary.NativeEndian.Uint32(field.Value[:])), nvml.SUCCESS
	case nvml.VALUE_TYPE_UNSIGNED_LONG, nvml.VALUE_TYPE_UNSIGNED_LONG_LONG, nvml.VALUE_TYPE_SIGNED_LONG_LONG:
		return binary.NativeEndian.Uint64(field.Value[:]), nvml.SUCCESS
	default:
		return 0, nvml.ERROR_NOT_SUPPORTED
	}
}
