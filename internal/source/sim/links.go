package sim

import (
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Link gives every card its links, all sound. From then on their traffic follows their load. Only an H100 has NVLink.
func (n *Node) Link() {
	for i := range n.GPUs {
		g := &n.GPUs[i]
		generation := opt.Of(4)
		if strings.Contains(g.Name, "H100") {
			generation = opt.Of(5)
			g.NVLinks = sample.NVLinks{Up: opt.Of(18), Count: opt.Of(18)}
		}
		g.PCIe = sample.PCIeLink{Generation: generation, MaxGeneration: generation, Width: opt.Of(16), MaxWidth: opt.Of(16)}
		g.PCIeBytesPerSecond = opt.Of[int64](0)
		carry(g)
	}
}

// carry has batches come over PCIe, and gradients go over NVLink where there is one. A card that only spins, at
// little power, moves nothing.
func carry(g *sample.GPU) {
	if !g.PCIeBytesPerSecond.Known() {
		return
	}
	const spinningPercent, idleBytesPerSecond = 25, 400e3
	work := int64(max(100*g.PowerMilliW.Or(0)/g.PowerCapMilliW.Or(1)-spinningPercent, 0))
	g.PCIeBytesPerSecond = opt.Of(idleBytesPerSecond + work*22e6)
	if g.NVLinks.Up.Or(0) > 0 {
		g.NVLinkBytesPerSecond = opt.Of(work * 680e6)
	}
}
