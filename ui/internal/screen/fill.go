package screen

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// The parts of a card's memory, in the order of its bar.
const (
	yourPart = iota
	usedPart // by nobody who is known to be the viewer, or known not to be
	othersPart
	strayPart
	freePart
	partCount
)

// fill is the bytes in each part of a card.
type fill [partCount]int64

// minVisibleBytes is what gets a cell of a bar, however short that is.
const minVisibleBytes = sample.GiB / 8

type partLook struct {
	style       draw.Style
	cell, label string
}

// partLooks gives "used" the look of the viewer's own where no owners can be told apart.
func (sc *Scene) partLooks() [partCount]partLook {
	used := partLook{draw.Peer, sc.UsedCell, "owner unknown"}
	if sc.shownHost().ViewerUID == 0 || sc.rewound {
		used = partLook{draw.Own, sc.OwnCell, "used"}
	}
	return [partCount]partLook{
		yourPart:   {draw.Own, sc.OwnCell, "yours"},
		usedPart:   used,
		othersPart: {draw.Muted, sc.OtherCell, "other users"},
		strayPart:  {draw.Stray, sc.StrayCell, "strays"},
		freePart:   {draw.Faint, sc.FreeCell, "free"},
	}
}

// fillOf tells no owners apart for root, or for a file that does not say who looked.
func (sc *Scene) fillOf(h *state.Host, g *state.GPU) fill {
	var f fill
	for _, held := range g.Holdings {
		_, uid := sc.ownerOf(held)
		switch {
		case held.Use == state.Stray:
			f[strayPart] += held.Bytes.Or(0)
		case !uid.Known() || h.ViewerUID == 0:
		case uid.Or(0) == h.ViewerUID:
			f[yourPart] += held.Bytes.Or(0)
		default:
			f[othersPart] += held.Bytes.Or(0)
		}
	}
	f[usedPart] = max(g.UsedBytes.Or(0)-f[yourPart]-f[othersPart]-f[strayPart], 0)
	f[freePart] = g.FreeBytes.Or(0)
	return f
}

func (sc *Scene) memoryBar(f fill, width int) *draw.Line {
	var total int64
	for _, bytes := range f {
		total += bytes
	}
	if total <= 0 || width <= 0 {
		return draw.Indent(width)
	}
	var cells [partCount]int
	left := width
	for part, bytes := range f[:freePart] {
		cells[part] = int((bytes*int64(width) + total/2) / total)
		if bytes >= minVisibleBytes {
			cells[part] = max(cells[part], 1)
		}
		left -= cells[part]
	}
	cells[freePart] = max(left, 0)
	largest := slices.Index(cells[:], slices.Max(cells[:]))
	cells[largest] += min(left, 0)
	bar := new(draw.Line)
	for part, look := range sc.partLooks() {
		bar.Repeat(look.style, look.cell, cells[part])
	}
	return bar.Cut(width, "")
}

// fillLegend explains the parts that some bar has.
func (sc *Scene) fillLegend(fills []fill) *draw.Line {
	legend := new(draw.Line)
	for part, look := range sc.partLooks() {
		if slices.ContainsFunc(fills, func(f fill) bool { return f[part] >= minVisibleBytes }) {
			legend.Gap(2).Add(look.style, look.cell).Add(draw.Muted, " "+look.label)
		}
	}
	return legend
}
