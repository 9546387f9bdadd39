//go:build linux && cgo

package gpu

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
)

const (
	// maxPCIeWindow bounds the time between the close readings of a narrow counter.
	maxPCIeWindow = 100 * time.Millisecond
	halfCircle    = 1 << 31 // of a narrow counter
)

// PCIeTrafficReader returns a function that gives the bytes a second of each GPU of the last Read. It may take 200 ms,
// or block, and is to be run as those of NVLinkReaders are.
func (d *Driver) PCIeTrafficReader(begin func(symbol string) func(outcome string)) func() []opt.Value[int64] {
	readers := d.linkReaders(begin)
	return func() []opt.Value[int64] {
		d.session.RLock()
		defer d.session.RUnlock()
		pollPCIe(list.Filter(readers, func(r *linkReader) bool { return r != nil }))
		rates := make([]opt.Value[int64], len(readers))
		for i, r := range readers {
			if r != nil {
				rates[i] = r.pcie.endPoll()
			}
		}
		return rates
	}
}

// pollPCIe takes the readings that each card wants. The cards share each wait, which is dearer than their calls.
func pollPCIe(readers []*linkReader) {
	for len(readers) > 0 {
		began := time.Now()
		window := maxPCIeWindow
		for _, r := range readers {
			r.pcie.add(r.readPCIeCounters())
			window = min(window, r.pcie.timeToWrap()*2/3)
		}
		readers = list.Filter(readers, func(r *linkReader) bool { return r.pcie.wantsReading() })
		if len(readers) > 0 {
			time.Sleep(window - time.Since(began))
		}
	}
}

func (r *linkReader) readPCIeCounters() counters {
	if r.noPCIeTraffic || r.void.Load() {
		return counters{}
	}
	fields := []nvml.FieldValue{{FieldId: nvml.FI_DEV_PCIE_COUNT_TX_BYTES}, {FieldId: nvml.FI_DEV_PCIE_COUNT_RX_BYTES}}
	reading, code := r.readFields(pcieTrafficCall, fields)
	r.noPCIeTraffic = isLacking(code)
	return reading
}

// pcieMeter makes a rate of a card's PCIe counters. NVML says only that they wrap. Real ones have been seen to have
// 32 bits, which a busy link takes full circle many times between polls, so those are also read a moment apart.
type pcieMeter struct {
	maxBytesPerSecond float64
	previous          counters   // the last reading of the previous poll
	readings          []counters // of this poll

	// These are learnt for good. Counters are live if they move all the time, and not in steps.
	isWide, isLive, outrunsPolls bool
}

func (m *pcieMeter) scale(wrapsAt32Bits bool) scale {
	return scale{bytesPerCount: 1, maxBytesPerSecond: m.maxBytesPerSecond, wrapsAt32Bits: wrapsAt32Bits}
}

func (m *pcieMeter) timeToWrap() time.Duration { return m.scale(true).timeToWrap() }

func (m *pcieMeter) add(reading counters) {
	m.readings = append(m.readings, reading)
	m.isWide = m.isWide || reading.exceed32Bits()
	m.isLive = m.isLive || len(m.readings) == 3 && moved(m.readings[1], reading)
}

// wantsReading asks for a second reading of narrow counters, and for a third where one step could explain their rise.
func (m *pcieMeter) wantsReading() bool {
	switch {
	case m.isWide || len(m.readings[0].values) == 0:
		return false
	case len(m.readings) == 2:
		return !m.isLive && moved(m.readings[0], m.readings[1])
	}
	return len(m.readings) == 1
}

func moved(before, after counters) bool {
	return len(before.values) == len(after.values) && !slices.Equal(before.values, after.values)
}

// endPoll gives the mean since the previous poll where the counters tell it, and otherwise the rate of the moment.
func (m *pcieMeter) endPoll() opt.Value[int64] {
	before := m.previous
	first := m.readings[0]
	last := m.readings[len(m.readings)-1]
	var moment opt.Value[int64]
	if m.isLive && len(m.readings) > 1 {
		moment = m.scale(true).rate(m.readings[len(m.readings)-2], last)
	}
	m.previous = last
	m.readings = nil
	if m.isWide {
		return m.scale(false).rate(before, last)
	}
	if len(before.values) == 0 || len(last.values) == 0 {
		return opt.If(moment.Or(0), moment.Or(0) > 0)
	}
	unwrapped, isNear := unwrap(before, last)
	bytesAtThatRate := float64(moment.Or(0)) * first.asked.Sub(before.asked).Seconds()
	m.outrunsPolls = m.outrunsPolls || !isNear || bytesAtThatRate >= 2*halfCircle // both ways together
	if !m.outrunsPolls || !moved(before, last) {
		return m.scale(false).rate(before, unwrapped)
	}
	return opt.If(moment.Or(0), moment.Or(0) > 0) // a still moment would pass for an idle link
}

// unwrap carries narrow counters on past their top. They are near if none has come half a circle.
func unwrap(before, after counters) (unwrapped counters, isNear bool) {
	unwrapped = after
	unwrapped.values = nil
	isNear = true
	for i, value := range before.values {
		rise := uint32(after.values[i] - value)
		unwrapped.values = append(unwrapped.values, value+uint64(rise))
		isNear = isNear && rise < halfCircle
	}
	return unwrapped, isNear
}
