//go:build linux && cgo

package gpu

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// readPCIeLink asks for the present link on slow looks. An idle card drops to generation 1, so it also asks as work
// starts or stops, and while a card works with less than its best link: a stale reading would pass for a fault.
func (c *card) readPCIeLink(slow, works bool) sample.PCIeLink {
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
	isBest := link.Generation == link.MaxGeneration && link.Width == link.MaxWidth
	mayHaveChanged := works != c.worked || works && !isBest
	c.worked = works
	if slow || mayHaveChanged && link.Generation.Known() {
		link.Generation = ask("nvmlDeviceGetCurrPcieLinkGeneration", c.device.GetCurrPcieLinkGeneration)
	}
	if slow || mayHaveChanged && link.Width.Known() {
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
