package local

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	linkPeriod = 5 * time.Second
	// linksLast is how long a reading stands, or for two looks where those are further apart.
	linksLast = 30 * time.Second
	// firstLinksTimeout is how long the first look, which may be the only one, waits for the NVLinks.
	firstLinksTimeout = 50 * time.Millisecond
)

// LinkDriver is a Driver that can also read NVLinks and traffic, as gpu.Driver does.
type LinkDriver interface {
	Driver
	LinkReaders(begin func(symbol string) func(outcome string)) []func() (sample.NVLinks, sample.Traffic)
}

type linkReading struct {
	nvlinks sample.NVLinks
	traffic sample.Traffic
}

// linkWatch adds to a driver's figures those whose calls can block.
type linkWatch struct {
	LinkDriver
	reader *slowReader[int, linkReading] // by the card's position
	clock  func() time.Time

	looks    int
	lastLook time.Time
	lastStep time.Duration
}

// WithLinks returns a Driver whose GPUs have their NVLinks and traffic. Those are read apart, in the driver's process.
func WithLinks(driver LinkDriver) Driver {
	budget := cpuBudget{perSecond: 2 * time.Millisecond, allowance: time.Second}
	return &linkWatch{LinkDriver: driver, reader: newSlowReader[int, linkReading]("links", budget), clock: time.Now}
}

func (w *linkWatch) Read() []sample.GPU {
	gpus := w.LinkDriver.Read()
	now := w.clock()
	w.looks++
	w.schedule(now)
	if w.looks == 1 {
		w.reader.awaitIdle(firstLinksTimeout)
	}
	for i := range gpus {
		if result := w.reader.latest(i); now.Sub(result.at) <= max(linksLast, 2*w.lastStep) {
			gpus[i].NVLinks = result.value.nvlinks
			gpus[i].Traffic = result.value.traffic
		}
	}
	if w.looks > 1 {
		w.lastStep = now.Sub(w.lastLook)
	}
	w.lastLook = now
	return gpus
}

func (w *linkWatch) schedule(now time.Time) {
	period := linkPeriod
	if w.looks == 2 { // a rate takes two readings, and the first should not be long in coming
		period = 0
	}
	readers := w.LinkReaders(nil)
	tasks := make(map[int]slowTask[linkReading], len(readers))
	for i, read := range readers {
		if read == nil {
			continue
		}
		tasks[i] = slowTask[linkReading]{period: period, urgent: true, read: func() linkReading {
			nvlinks, traffic := read()
			return linkReading{nvlinks, traffic}
		}}
	}
	w.reader.schedule(now, tasks)
}
