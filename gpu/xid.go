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

const mostEventsPerRead = 64

func (w *xidWatch) collect(l *library, cards []*card) {
	if w.reads++; w.reads == 2 {
		w.register(l, cards)
	}
	for i := 0; w.events != nil && i < mostEventsPerRead; i++ {
		event, code := w.events.Wait(0)
		if code != nvml.SUCCESS {
			return
		}
		for _, c := range cards {
			if xid := int(event.EventData); c.device == event.Device && !slices.Contains(c.xids, xid) {
				c.xids = append(slices.Clip(c.xids), xid)
			}
		}
	}
}

func (w *xidWatch) register(l *library, cards []*card) {
	if !l.has("nvmlDeviceRegisterEvents") || !l.has("nvmlEventSetWait_v2") && !l.has("nvmlEventSetWait") {
		return
	}
	events, code := call(l, "nvmlEventSetCreate", nvml.EventSetCreate)
	if code != nvml.SUCCESS {
		return
	}
	for _, c := range cards {
		if c.device != nil && c.device.RegisterEvents(nvml.EventTypeXidCriticalError, events) == nvml.SUCCESS {
			w.events = events
		}
	}
}
