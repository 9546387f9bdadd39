package free

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

const visibleDevicesName = "CUDA_VISIBLE_DEVICES"

// cudaView is how CUDA would see the host's cards from this shell.
type cudaView struct {
	visibleDevices opt.Value[string]
	inBusOrder     bool
}

func newCUDAView(lookupEnv func(string) (string, bool)) cudaView {
	order, _ := lookupEnv("CUDA_DEVICE_ORDER")
	return cudaView{visibleDevices: opt.If(lookupEnv(visibleDevicesName)), inBusOrder: order == "PCI_BUS_ID"}
}

// visible returns the cards that CUDA_VISIBLE_DEVICES leaves, and what had to be assumed to tell.
func (c cudaView) visible(all []state.GPU) (cards []state.GPU, assumption string) {
	value, isSet := c.visibleDevices.Get()
	if !isSet {
		return all, ""
	}
	counted := list.Filter(all, func(g state.GPU) bool { return !g.Denied })
	indices := launcher.VisibleGPUs(sample.Vars{visibleDevicesName: value}, list.Map(counted, func(g state.GPU) sample.GPU { return g.GPU }))
	cards = list.Filter(all, func(g state.GPU) bool { return slices.Contains(indices, g.Index) })

	byNumber := !strings.HasPrefix(value, "GPU-") && !strings.HasPrefix(value, "MIG-")
	if byNumber && !c.inBusOrder && areUnlike(all) && len(cards) > 0 && len(cards) < len(counted) {
		assumption = "the numbers in " + visibleDevicesName + " are taken as nvidia-smi's, but CUDA may count unlike cards in another order. " +
			"Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or give UUIDs"
	}
	return cards, assumption
}

// areUnlike is true where CUDA, which puts the fastest card first, may not count as NVML does.
func areUnlike(all []state.GPU) bool {
	named := list.Filter(all, func(g state.GPU) bool { return g.Name != "" })
	return slices.ContainsFunc(named, func(g state.GPU) bool { return g.Name != named[0].Name })
}

// spellForCUDA gives indices where CUDA counts as NVML does, and UUIDs elsewhere. NVML also counts the cards that the
// user may not open, so the numbers after such a card are not to be trusted either.
func spellForCUDA(chosen, all []state.GPU) string {
	last := chosen[len(chosen)-1]
	shifted := slices.ContainsFunc(all, func(g state.GPU) bool { return g.Denied && g.Index < last.Index })
	spell := func(g state.GPU) string { return strconv.Itoa(g.Index) }
	if shifted || areUnlike(all) {
		spell = func(g state.GPU) string { return g.UUID }
	}
	return strings.Join(list.Map(chosen, spell), ",")
}
