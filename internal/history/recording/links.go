package recording

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// linkLimits is the most that a card's links can be. What they are now is among its figures.
type linkLimits struct {
	MaxPCIeGeneration *int `json:"max_pcie_generation,omitzero"`
	MaxPCIeWidth      *int `json:"max_pcie_width,omitzero"`
	NVLinks           *int `json:"nvlinks,omitzero"`
}

func linkLimitsOf(g *sample.GPU) linkLimits {
	return linkLimits{g.PCIe.MaxGeneration.Pointer(), g.PCIe.MaxWidth.Pointer(), g.NVLinks.Count.Pointer()}
}

func (l linkLimits) fillIn(g *sample.GPU) {
	g.PCIe.MaxGeneration = opt.FromPointer(l.MaxPCIeGeneration)
	g.PCIe.MaxWidth = opt.FromPointer(l.MaxPCIeWidth)
	g.NVLinks.Count = opt.FromPointer(l.NVLinks)
}
