//go:build linux && cgo

package gpu

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// xidWatch gathers the driver's critical error events. The driver keeps no history of them, so it starts on
// the second read: a single look could never see one.
type xidWatch struct {
	reads  int
	events nvml.EventSet
}

const maxEventsPerRead = 64

func (w *xidWatch) collect(l *library, cards []*card) {
	w.reads++
	awaitsWatch := func(c *card) bool { return c.answered && !c.watched }
	if w.reads >= 2 && w.events == nil && slices.ContainsFunc(cards, awaitsWatch) {
		w.events = newEventSet(l)
	}
	if w.events == nil {
		return
	}
	for _, c := range cards {
		if awaitsWatch(c) {
			c.watched = true
			c.eventDevice = c.device
			// A card that refuses has no Xids to show.
			_ = do(l, "nvmlDeviceRegisterEvents", func() nvml.Return {
				return c.device.RegisterEvents(nvml.EventTypeXidCriticalError, w.events)
			})
		}
	}
	for range maxEventsPerRead {
		event, code := call(l, waitSymbol(l), func() (nvml.EventData, nvml.Return) { return w.events.Wait(0) })
		if code != nvml.SUCCESS {
			return
		}
		xid := int(event.EventData)
		for _, c := range cards {
			if c.eventDevice == event.Device && !slices.Contains(c.xids, xid) {
				c.xids = append(slices.Clip(c.xids), xid)
			}
		}
	}
}

func waitSymbol(l *library) string {
	if l.has("nvmlEventSetWait_v2") {
		return "nvmlEventSetWait_v2"
	}
	return "nvmlEventSetWait"
}

// newEventSet returns nil where the driver has no events.
func newEventSet(l *library) nvml.EventSet {
	if !l.has(waitSymbol(l)) || !l.has("nvmlDeviceRegisterEvents") {
		return nil
	}
	events, code := call(l, "nvmlEventSetCreate", nvml.EventSetCreate)
	if code != nvml.SUCCESS {
		return nil
	}
	return events
}
