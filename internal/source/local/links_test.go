package local

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// linkedCard is a driver of one card, whose links can be made to block.
type linkedCard struct {
	blocks  atomic.Bool
	release chan struct{}
}

func (*linkedCard) Versions() (driver, cuda string) { return "", "" }

func (*linkedCard) Read() []sample.GPU { return make([]sample.GPU, 1) }

func (c *linkedCard) wait() {
	if c.blocks.Load() {
		<-c.release
	}
}

func (c *linkedCard) NVLinkReaders(func(string) func(string)) []func() (sample.NVLinks, opt.Value[int64]) {
	return []func() (sample.NVLinks, opt.Value[int64]){func() (sample.NVLinks, opt.Value[int64]) {
		c.wait()
		return sample.NVLinks{Up: opt.Of(18)}, opt.Of[int64](40e9)
	}}
}

func (c *linkedCard) PCIeTrafficReader(func(string) func(string)) func() []opt.Value[int64] {
	return func() []opt.Value[int64] {
		c.wait()
		return []opt.Value[int64]{opt.Of[int64](1e9)}
	}
}

func TestLinksGoUnknownWhenTheirCallBlocks(t *testing.T) {
	for step, lastsLooks := range map[time.Duration]int{10 * time.Second: 3, 5 * time.Minute: 2} {
		card := &linkedCard{release: make(chan struct{})}
		now := time.Now()
		watch := WithLinks(card).(*linkWatch)
		watch.clock = func() time.Time { return now }
		look := func() sample.GPU {
			now = now.Add(step)
			return watch.Read()[0]
		}
		for range 3 {
			look()
			watch.nvlinks.awaitIdle(testnode.Timeout)
			watch.pcie.awaitIdle(testnode.Timeout)
		}
		card.blocks.Store(true)
		for looks := 1; looks <= lastsLooks+1; looks++ {
			g := look()
			if want := looks <= lastsLooks; g.NVLinks.Up.Known() != want || g.PCIeBytesPerSecond.Known() != want {
				t.Errorf("%d looks of %v later: %v and %v", looks, step, g.NVLinks, g.Traffic)
			}
		}
		close(card.release)
	}
}
