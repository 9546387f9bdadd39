// Package source says what a source of Samples is. Its subpackages are the sources.
package source

import (
	"context"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Observe takes one look: a Sample for each host that has news.
type Observe = func(...sample.Sample)

// Source is where Samples come from.
type Source struct {
	// History plays what came before the first look. It may be nil.
	History func(Observe)
	// Live looks until the context ends. It may hang for good.
	Live func(context.Context, Observe) error
	// Pulse tells how far Live has come with a look. It may be nil.
	Pulse *Pulse
}

// Every calls look now and then once an interval, until the context ends. A slow look is never overlapped.
func Every(ctx context.Context, interval time.Duration, look func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		look()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
