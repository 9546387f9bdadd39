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
	if w.reads == 2 {
		w.events = newEventSet(l)
	}
	if w.events == nil {
		return
	}
	for _, c := range cards {
		if c.answered && !c.watched {
			c.watched = true
			_ = c.device.RegisterEvents(nvml.EventTypeXidCriticalError, w.events) // a card that refuses has no Xids to show
		}
	}
	for range maxEventsPerRead {
		event, code := w.events.Wait(0)
		if code != nvml.SUCCESS {
			return
		}
		xid := int(event.EventData)
		for _, c := range cards {
			if c.device == event.Device && !slices.Contains(c.xids, xid) {
				c.xids = append(slices.Clip(c.xids), xid)
			}
		}
	}
}

// newEventSet returns nil where the driver has no events.
func newEventSet(l *library) nvml.EventSet {
	canWait := l.has("nvmlEventSetWait_v2") || l.has("nvmlEventSetWait")
	if !canWait || !l.has("nvmlDeviceRegisterEvents") {
		return nil
	}
	events, code := call(l, "nvmlEventSetCreate", nvml.EventSetCreate)
	if code != nvml.SUCCESS {
		return nil
	}
	return events
}
