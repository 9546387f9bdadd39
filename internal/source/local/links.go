package local

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	linkPeriod = 5 * time.Second
	// earlyLinkPeriod brings the first rates soon: about a second, as a counter may advance no oftener.
	earlyLinkPeriod = 900 * time.Millisecond
	// linksLast is how long a reading stands, or for two looks where those are further apart.
	linksLast = 30 * time.Second
	// firstLinksTimeout is how long the first look, which may be the only one, waits for the NVLinks.
	firstLinksTimeout = 50 * time.Millisecond
)

// LinkDriver is a Driver that can also read NVLinks and traffic, as gpu.Driver does.
type LinkDriver interface {
	Driver
	NVLinkReaders(begin func(symbol string) func(outcome string)) []func() (sample.NVLinks, opt.Value[int64])
	PCIeTrafficReader(begin func(symbol string) func(outcome string)) func() []opt.Value[int64]
}

type nvlinkReading struct {
	links          sample.NVLinks
	bytesPerSecond opt.Value[int64]
}

// linkWatch adds to a driver's figures those whose calls can block.
type linkWatch struct {
	LinkDriver
	nvlinks *slowReader[int, nvlinkReading] // by the card's position
	pcie    *slowReader[soleTask, []opt.Value[int64]]
	clock   func() time.Time

	firstLook time.Time
}

// WithLinks returns a Driver whose GPUs have their NVLinks and traffic. Those are read apart, in the driver's process.
func WithLinks(driver LinkDriver) Driver {
	budget := cpuBudget{perSecond: time.Millisecond, allowance: time.Second}
	return &linkWatch{
		LinkDriver: driver, clock: time.Now,
		nvlinks: newSlowReader[int, nvlinkReading]("nvlink", budget), pcie: newSlowReader[soleTask, []opt.Value[int64]]("pcie", budget),
	}
}

func (w *linkWatch) Read() []sample.GPU {
	gpus := w.LinkDriver.Read()
	now := w.clock()
	isFirst := w.firstLook.IsZero()
	if isFirst {
		w.firstLook = now
	}
	period := linkPeriod
	if now.Sub(w.firstLook) < linkPeriod/2 {
		period = earlyLinkPeriod
	}
	w.scheduleNVLinks(now, period)
	w.nvlinks.awaitFirst(firstLinksTimeout)
	if !isFirst { // no rate could come in time for a single look
		w.pcie.schedule(now, map[soleTask]slowTask[[]opt.Value[int64]]{{}: {period: period, urgent: true, read: w.PCIeTrafficReader(nil)}})
	}
	w.fillIn(gpus)
	return gpus
}

func (w *linkWatch) fillIn(gpus []sample.GPU) {
	pcie := w.pcie.recent(soleTask{}, linksLast)
	for i := range gpus {
		g := &gpus[i]
		nvlinks := w.nvlinks.recent(i, linksLast)
		g.NVLinks = nvlinks.links
		g.NVLinkBytesPerSecond = nvlinks.bytesPerSecond
		if i < len(pcie) && g.Err == "" && !g.Denied {
			g.PCIeBytesPerSecond = pcie[i]
		}
	}
}

func (w *linkWatch) scheduleNVLinks(now time.Time, period time.Duration) {
	readers := w.NVLinkReaders(nil)
	tasks := make(map[int]slowTask[nvlinkReading], len(readers))
	for i, read := range readers {
		if read == nil {
			continue
		}
		tasks[i] = slowTask[nvlinkReading]{period: period, urgent: true, read: func() nvlinkReading {
			links, bytesPerSecond := read()
			return nvlinkReading{links, bytesPerSecond}
		}}
	}
	w.nvlinks.schedule(now, tasks)
}
