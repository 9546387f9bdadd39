//go:build linux && cgo

package gpu

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// placement reads the facts of where a card sits among the host's CPUs and memory.
func (q *query) placement(id smifield.ID) reading {
	const maxMembers = 4096
	l, device := q.library, q.device
	switch id {
	case smifield.CPUAffinity:
		return setReading(call(l, "nvmlDeviceGetCpuAffinity", func() ([]uint, nvml.Return) { return device.GetCpuAffinity(maxMembers) }))
	case smifield.NUMAAffinity:
		return setReading(call(l, "nvmlDeviceGetMemoryAffinity", func() ([]uint, nvml.Return) {
			return device.GetMemoryAffinity(maxMembers, nvml.AFFINITY_SCOPE_NODE)
		}))
	case smifield.NUMANode:
		return numberReading(call(l, "nvmlDeviceGetNumaNodeId", device.GetNumaNodeId))
	}
	return reading{Code: smifield.BadArgument}
}

// setReading spells a bit set as the kernel lists CPUs, such as "0-3,8".
func setReading(words []uint, code nvml.Return) reading {
	var members []string
	for member := range len(words) * bits.UintSize {
		if words[member/bits.UintSize]>>(member%bits.UintSize)&1 != 0 {
			members = append(members, strconv.Itoa(member))
		}
	}
	return textReading(sample.ParseCPUSet(strings.Join(members, ",")).String(), code)
}

// PCIePath returns what two cards must cross to reach each other, as NVML's topology level.
func (d *Driver) PCIePath(from, to int) smifield.Reading {
	for _, index := range []int{from, to} {
		if code := d.cards[index].attach(); code != nvml.SUCCESS {
			return reading{Code: smifield.Code(code)}
		}
	}
	return numberReading(call(d.library, "nvmlDeviceGetTopologyCommonAncestor", func() (nvml.GpuTopologyLevel, nvml.Return) {
		return d.cards[from].device.GetTopologyCommonAncestor(d.cards[to].device)
	}))
}

// NVLinks returns a card's links by number. With none and no code, the card has none. It can block on a bad link.
func (d *Driver) NVLinks(index int) ([]smifield.NVLink, smifield.Code) {
	c := d.cards[index]
	if code := c.attach(); code != nvml.SUCCESS {
		return nil, smifield.Code(code)
	}
	reader := newLinkReader(c, &d.session, d.library.trace)
	summary, code := reader.askNVLinks()
	switch {
	case code != nvml.SUCCESS:
		return nil, smifield.Code(code)
	case !d.library.has(stateSymbol), summary.Count.Known() && !summary.Up.Known():
		return nil, smifield.NotSupported
	}
	links := make([]smifield.NVLink, reader.linkCount)
	for _, link := range reader.upLinks {
		links[link] = c.describeLink(link)
	}
	return links, smifield.OK
}

func (c *card) describeLink(link uint32) smifield.NVLink {
	out := smifield.NVLink{Up: true, SpeedMBps: c.fieldValue(nvml.FI_DEV_NVLINK_GET_SPEED, link)}
	if out.SpeedMBps.Code != smifield.OK { // older drivers have one speed for all links
		out.SpeedMBps = c.fieldValue(nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, 0)
	}
	kind, code := call(c.library, "nvmlDeviceGetNvLinkRemoteDeviceType", func() (nvml.IntNvLinkDeviceType, nvml.Return) {
		return c.device.GetNvLinkRemoteDeviceType(int(link))
	})
	out.ToSwitch = code == nvml.SUCCESS && kind == nvml.NVLINK_DEVICE_TYPE_SWITCH
	if !out.ToSwitch {
		out.PeerBusID = text(busIDOf(call(c.library, "nvmlDeviceGetNvLinkRemotePciInfo_v2", func() (nvml.PciInfo, nvml.Return) {
			return c.device.GetNvLinkRemotePciInfo(int(link))
		})))
	}
	return out
}
