//go:build linux && cgo

package gpu

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// maxPCIeWindow bounds the time between the two readings of a narrow counter.
const maxPCIeWindow = 100 * time.Millisecond

// readPCIeLink asks for the present link on every look, unless the card gave none on the last slow one.
func (c *card) readPCIeLink(slow bool) sample.PCIeLink {
	ask := func(symbol string, function func() (int, nvml.Return)) opt.Value[int] {
		value, code := call(c.library, symbol, function)
		return opt.If(value, code == nvml.SUCCESS && value > 0) // a virtual GPU may answer 0
	}
	link := &c.pcie
	if slow && !link.MaxGeneration.Known() {
		link.MaxGeneration = ask("nvmlDeviceGetMaxPcieLinkGeneration", c.device.GetMaxPcieLinkGeneration)
	}
	if slow && !link.MaxWidth.Known() {
		link.MaxWidth = ask("nvmlDeviceGetMaxPcieLinkWidth", c.device.GetMaxPcieLinkWidth)
	}
	if slow || link.Generation.Known() {
		link.Generation = ask("nvmlDeviceGetCurrPcieLinkGeneration", c.device.GetCurrPcieLinkGeneration)
	}
	if slow || link.Width.Known() {
		link.Width = ask("nvmlDeviceGetCurrPcieLinkWidth", c.device.GetCurrPcieLinkWidth)
	}
	return *link
}

// maxPCIeBytesPerSecond is a little over what a link can carry one way: a lane of generation 3 carries just under
// 1 GB/s, and each generation doubles that. A link that is not known is taken for the fastest.
func maxPCIeBytesPerSecond(link sample.PCIeLink) float64 {
	const fastestGeneration, widest = 6, 16
	generation := min(max(link.MaxGeneration.Or(fastestGeneration), 1), fastestGeneration+2)
	return 0.125e9 * float64(int(1)<<generation) * float64(link.MaxWidth.Or(widest))
}

// PCIeTrafficReader returns a function that gives the bytes a second of each GPU of the last Read. It may take 100 ms,
// or block, and is to be run as those of NVLinkReaders are.
func (d *Driver) PCIeTrafficReader(begin func(symbol string) func(outcome string)) func() []opt.Value[int64] {
	readers := d.linkReaders(begin)
	return func() []opt.Value[int64] {
		d.session.RLock()
		defer d.session.RUnlock()
		return readPCIeRates(readers)
	}
}

// readPCIeRates reads a counter of 32 bits twice, too quickly for the link to take it full circle. From one poll to
// the next it could have wrapped any number of times. The cards share one wait, which is dearer than their calls.
func readPCIeRates(readers []*linkReader) []opt.Value[int64] {
	rates := make([]opt.Value[int64], len(readers))
	began := time.Now()
	window := maxPCIeWindow
	var narrow []int
	for i, r := range readers {
		if r == nil {
			continue
		}
		rates[i] = r.pcieRate()
		if r.pcieScale.wrapsAt32Bits && len(r.pcie.values) > 0 {
			narrow = append(narrow, i)
			window = min(window, r.pcieScale.timeToWrap()*2/3)
		}
	}
	if len(narrow) > 0 {
		time.Sleep(window - time.Since(began))
	}
	for _, i := range narrow {
		rates[i] = readers[i].pcieRate()
	}
	return rates
}

// pcieRate is the rate since it was last called.
func (r *linkReader) pcieRate() opt.Value[int64] {
	if r.noPCIeTraffic || r.void.Load() {
		return opt.Value[int64]{}
	}
	before := r.pcie
	fields := []nvml.FieldValue{{FieldId: nvml.FI_DEV_PCIE_COUNT_TX_BYTES}, {FieldId: nvml.FI_DEV_PCIE_COUNT_RX_BYTES}}
	after, code := r.readFields(pcieTrafficCall, fields)
	r.pcie = after
	r.noPCIeTraffic = isLacking(code)
	if after.exceed32Bits() {
		r.pcieScale.wrapsAt32Bits = false
	}
	return r.pcieScale.rate(before, after)
}
