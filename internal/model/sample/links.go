package sample

import "github.com/ddptop/ddptop/internal/model/opt"

// PCIeLink is how a card is joined to its host.
type PCIeLink struct {
	// Generation and Width are read together with the utilisation, since an idle card drops to generation 1.
	Generation, Width opt.Value[int]
	// MaxGeneration and MaxWidth are the most that this card can do in this slot.
	MaxGeneration, MaxWidth opt.Value[int]
}

// NVLinks counts a card's links. Both are unknown on a card that has none. Without a bridge, none is up.
type NVLinks struct {
	Up, Count opt.Value[int]
}

// Traffic is what a card sends and receives, both ways together.
type Traffic struct {
	PCIeBytesPerSecond, NVLinkBytesPerSecond opt.Value[int64]
}
