//go:build linux && cgo

package gpu

import (
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// While no card answers, NVML is started again after a pause that doubles from the first to the last of these.
const (
	firstRestartPause = time.Second
	lastRestartPause  = 16 * time.Second
)

// restarts is the back-off of starting NVML again.
type restarts struct {
	next  time.Time
	pause time.Duration
}

// takeTurn reports whether a restart is due, and if so puts off the next.
func (r *restarts) takeTurn() bool {
	if time.Now().Before(r.next) {
		return false
	}
	r.pause = min(max(2*r.pause, firstRestartPause), lastRestartPause)
	r.next = time.Now().Add(r.pause)
	return true
}

// restart follows a reload of the driver, which voids every handle. It gives up its turn while a call is under
// way, since that would be left in memory that the shutdown frees.
func (d *Driver) restart() {
	if !d.session.TryLock() {
		return
	}
	defer d.session.Unlock()
	wasUnloaded := d.started != nvml.SUCCESS
	_ = do(d.library, "nvmlShutdown", nvml.Shutdown) // without it, Init would only count one more user
	d.started = do(d.library, "nvmlInit_v2", nvml.Init)
	d.xids.events = nil
	for _, c := range d.cards {
		c.detach(d.started)
		if wasUnloaded && d.started == nvml.SUCCESS { // loading the driver resets the cards
			c.xids = nil
		}
	}
	if d.started == nvml.SUCCESS {
		d.readVersions()
	}
}

// findCards gives a handle to each card that lacks one, and adds the cards that are new. None is ever removed.
func (d *Driver) findCards(slow bool) {
	if d.started != nvml.SUCCESS {
		return
	}
	count, code := d.library.count()
	awaitsHandle := func(c *card) bool { return c.device == nil && (slow || c.failure != nvml.ERROR_NO_PERMISSION) }
	if count == d.count && !slices.ContainsFunc(d.cards, awaitsHandle) {
		return
	}
	d.count = count
	if code == nvml.SUCCESS {
		code = nvml.ERROR_GPU_IS_LOST // unless it turns up below
	}
	for _, c := range d.cards {
		if c.device == nil {
			c.failure = code
		}
	}
	for position := range count {
		d.findCard(position)
	}
}

func (d *Driver) findCard(position int) {
	device, code := d.library.handle(position)
	if code != nvml.SUCCESS {
		d.cardAt(position, "").failure = code
		return
	}
	if slices.ContainsFunc(d.cards, func(c *card) bool { return c.device == device }) {
		return
	}
	uuid := text(call(d.library, "nvmlDeviceGetUUID", device.GetUUID))
	c := d.cardAt(position, uuid)
	if c.device != nil {
		return
	}
	c.device = device
	if uuid != "" {
		c.steady.UUID = uuid
	}
}

// cardAt goes by the UUID where it can, since the driver's positions close up over a card that has gone.
func (d *Driver) cardAt(position int, uuid string) *card {
	for _, c := range d.cards {
		if uuid != "" && c.steady.UUID == uuid && c.device == nil {
			return c
		}
	}
	if position < len(d.cards) {
		c := d.cards[position]
		if uuid == "" || c.steady.UUID == "" || c.steady.UUID == uuid {
			return c
		}
	}
	return d.addCard()
}

func (d *Driver) addCard() *card {
	c := &card{library: d.library, index: len(d.cards)}
	d.cards = append(d.cards, c)
	return c
}

// count is 0 if the driver cannot tell.
func (l *library) count() (int, nvml.Return) {
	count, code := call(l, "nvmlDeviceGetCount_v2", nvml.DeviceGetCount)
	if code != nvml.SUCCESS {
		return 0, code
	}
	return count, code
}

func (l *library) handle(position int) (nvml.Device, nvml.Return) {
	return call(l, "nvmlDeviceGetHandleByIndex_v2", func() (nvml.Device, nvml.Return) {
		return nvml.DeviceGetHandleByIndex(position)
	})
}
