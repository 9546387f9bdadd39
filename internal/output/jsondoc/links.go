package jsondoc

import "github.com/ddptop/ddptop/internal/model/state"

// links is how a GPU is joined to its host and its peers, and what goes over that.
type links struct {
	PCIeGeneration       *int   `json:"pcie_generation"`
	PCIeMaxGeneration    *int   `json:"pcie_max_generation"`
	PCIeWidth            *int   `json:"pcie_width"`
	PCIeMaxWidth         *int   `json:"pcie_max_width"`
	PCIeBytesPerSecond   *int64 `json:"pcie_bytes_per_second"`
	NVLinks              *int   `json:"nvlinks"`
	NVLinksUp            *int   `json:"nvlinks_up"`
	NVLinkBytesPerSecond *int64 `json:"nvlink_bytes_per_second"`
}

func linksOf(g *state.GPU) links {
	return links{
		PCIeGeneration: g.PCIe.Generation.Pointer(), PCIeMaxGeneration: g.PCIe.MaxGeneration.Pointer(),
		PCIeWidth: g.PCIe.Width.Pointer(), PCIeMaxWidth: g.PCIe.MaxWidth.Pointer(), PCIeBytesPerSecond: g.PCIeBytesPerSecond.Pointer(),
		NVLinks: g.NVLinks.Count.Pointer(), NVLinksUp: g.NVLinks.Up.Pointer(), NVLinkBytesPerSecond: g.NVLinkBytesPerSecond.Pointer(),
	}
}
