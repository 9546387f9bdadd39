package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	gpuNVLinkWidth = len("  NVLink 412 GB/s")
	gpuPCIeWidth   = len("  PCIe 0.3 GB/s")
)

func hasNVLinkTraffic(g state.GPU) bool { return g.NVLinkBytesPerSecond.Known() }

func hasPCIeTraffic(g state.GPU) bool { return g.PCIeBytesPerSecond.Known() }

// trafficWidth is what a host's columns of traffic take.
func trafficWidth(h *state.Host) int {
	width := 0
	if slices.ContainsFunc(h.GPUs, hasNVLinkTraffic) {
		width += gpuNVLinkWidth
	}
	if slices.ContainsFunc(h.GPUs, hasPCIeTraffic) {
		width += gpuPCIeWidth
	}
	return width
}

// gigabytes spells a rate in GB/s, in three cells up to 999.
func gigabytes(bytesPerSecond int64) string {
	rate := float64(bytesPerSecond) / 1e9
	if rate < 9.95 {
		return fmt.Sprintf("%.1f", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func addTraffic(l *draw.Line, link string, bytesPerSecond opt.Value[int64]) {
	l.Add(draw.Muted, "  "+link).Right(draw.Muted, humanize.Maybe(bytesPerSecond, gigabytes), len(" 412")).Add(draw.Muted, " GB/s")
}

// trafficRanges gives the least and the most of a host's cards, for the traffic that has no room in their lines.
func trafficRanges(h *state.Host, columns gpuColumns) *draw.Line {
	l := new(draw.Line)
	add := func(link string, id figure.ID) {
		var rates []int64
		for i := range h.GPUs {
			if rate, known := figure.Get(id).InGPU(&h.GPUs[i].GPU).Get().Get(); known {
				rates = append(rates, rate)
			}
		}
		if len(rates) > 0 {
			ends := slices.Compact([]string{gigabytes(slices.Min(rates)), gigabytes(slices.Max(rates))})
			l.Add(draw.Muted, "  "+link+" "+strings.Join(ends, "-")+" GB/s")
		}
	}
	if !columns.nvlink {
		add("NVLink", figure.GPUNVLinkTraffic)
	}
	if !columns.pcie {
		add("PCIe", figure.GPUPCIeTraffic)
	}
	return l
}

// linkFacts describes those of a card's links of which anything is known.
func linkFacts(g *state.GPU) []string {
	var facts []string
	add := func(fact string, bytesPerSecond opt.Value[int64]) {
		if rate, known := bytesPerSecond.Get(); known {
			fact += " at " + gigabytes(rate) + " GB/s"
		}
		facts = append(facts, fact)
	}
	if pcie := g.PCIe; pcie.Generation.Known() || pcie.Width.Known() {
		fact := "PCIe gen " + number(pcie.Generation) + " x" + number(pcie.Width)
		if pcie.Generation.Or(0) < pcie.MaxGeneration.Or(0) || pcie.Width.Or(0) < pcie.MaxWidth.Or(0) {
			fact += " (of gen " + number(pcie.MaxGeneration) + " x" + number(pcie.MaxWidth) + ")"
		}
		add(fact, g.PCIeBytesPerSecond)
	}
	if count, known := g.NVLinks.Count.Get(); known {
		add(number(g.NVLinks.Up)+" of "+humanize.Count(count, "NVLink")+" up", g.NVLinkBytesPerSecond)
	}
	return facts
}
