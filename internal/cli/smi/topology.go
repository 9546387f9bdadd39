package smi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// Scripts cut the matrix at its legend and match these words.
const (
	topologyLegend = `
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)
  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA node
  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)
  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host Bridge)
  PIX  = Connection traversing at most a single PCIe bridge
  NV#  = Connection traversing a bonded set of # NVLinks
`
	unknownLegend = "  N/A  = The driver does not tell how the two are connected\n"
)

// pciePaths names NVML's topology levels. Level 0 is two GPUs on one board.
var pciePaths = map[uint64]string{0: "PIX", 10: "PIX", 20: "PXB", 30: "PHB", 40: "NODE", 50: "SYS"}

// wiring is where a card's live NVLinks go.
type wiring struct {
	index, switchLinks int
	busID              string
	peers              []string // a bus id for each link to anything but a switch; "" if the driver gives none
	isKnown            bool
}

func (s *session) wiringOf(index int) wiring {
	links, code := s.driver.NVLinks(index)
	if isFault(code) {
		s.fault = code
	}
	w := wiring{index: index, busID: s.attribute(index, smifield.BusID).Text, isKnown: code == smifield.OK}
	for _, link := range links {
		if link.ToSwitch {
			w.switchLinks++
		} else if link.Up {
			w.peers = append(w.peers, link.PeerBusID)
		}
	}
	return w
}

func (w wiring) isUnlinked() bool { return w.isKnown && w.switchLinks == 0 && len(w.peers) == 0 }

func (w wiring) linksTo(other wiring) int {
	return len(list.Filter(w.peers, func(peer string) bool { return peer != "" && peer == other.busID }))
}

// isTraced is false if a link ends at none of these cards, since an old driver does not say that its end is a switch.
func (w wiring) isTraced(cards []wiring) bool {
	return w.isKnown && !slices.ContainsFunc(w.peers, func(peer string) bool {
		return peer == "" || !slices.ContainsFunc(cards, func(c wiring) bool { return c.busID == peer })
	})
}

// connection names the PCIe path only where NVLinks are ruled out, since that is what such a cell is taken to mean.
func (s *session) connection(from, to wiring, cards []wiring) string {
	if from.index == to.index {
		return " X "
	}
	if links := from.linksTo(to); links > 0 { // wherever the others go, such as to cards that a container hides
		return "NV" + strconv.Itoa(links)
	}
	if !from.isUnlinked() && !to.isUnlinked() {
		if !from.isTraced(cards) || !to.isTraced(cards) {
			return notAvailable
		}
		if links := min(from.switchLinks, to.switchLinks); links > 0 {
			return "NV" + strconv.Itoa(links)
		}
	}
	level := s.driver.PCIePath(from.index, to.index)
	if level.Code != smifield.OK {
		return notAvailable
	}
	return orNA(pciePaths[level.Number])
}

func (s *session) topology(out *strings.Builder) {
	cards := list.Map(s.reachable(out), s.wiringOf)
	out.WriteString("\t\x1b[4m") // underlined even in a file
	for _, card := range cards {
		fmt.Fprintf(out, "GPU%d\t", card.index)
	}
	out.WriteString("CPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n")
	hasUnknown := false
	for _, from := range cards {
		cells := list.Map(cards, func(to wiring) string { return s.connection(from, to, cards) })
		hasUnknown = hasUnknown || slices.Contains(cells, notAvailable)
		r := s.driver.Attributes(from.index, smifield.CPUAffinity, smifield.NUMAAffinity, smifield.NUMANode)
		fmt.Fprintf(out, "GPU%d\t%s\t%s\t%s\t\t%s\n", from.index, strings.Join(cells, "\t"), orNA(r[0].Text), orNA(r[1].Text), figure(r[2], ""))
	}
	out.WriteString(topologyLegend)
	if hasUnknown {
		out.WriteString(unknownLegend)
	}
}

func (s *session) nvlinkStatus(out *strings.Builder) {
	for _, index := range s.reachable(out) {
		s.writeIdentity(out, index)
		if s.attribute(index, smifield.MIGMode) == (smifield.Reading{Number: 1}) {
			out.WriteString("Nvlink queries are not supported for Devices in MIG mode\n")
			continue
		}
		links, code := s.driver.NVLinks(index)
		switch {
		case code != smifield.OK:
			s.fault = code
			fmt.Fprintf(out, "NVML: Unable to retrieve NVLink information: %s\n", meaning(code))
		case len(links) == 0:
			out.WriteString("Device does not have or support Nvlink\n")
		case !slices.ContainsFunc(links, func(l smifield.NVLink) bool { return l.Up }):
			out.WriteString("NVML: Unable to retrieve NVLink information as all links are inActive\n")
		default:
			for number, link := range links {
				fmt.Fprintf(out, "\t Link %d: %s\n", number, linkSpeed(link))
			}
		}
	}
}

func linkSpeed(link smifield.NVLink) string {
	switch {
	case !link.Up:
		return "<inactive>"
	case link.SpeedMBps.Code != smifield.OK || link.SpeedMBps.Number == 0:
		return notAvailable
	}
	return strconv.FormatFloat(float64(link.SpeedMBps.Number)/1000, 'f', -1, 64) + " GB/s"
}
