package remote

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source"
)

const (
	// lateAfter is how overdue a host's Sample may be before its figures count as unknown.
	lateAfter = 2 * time.Second
	// connectSpacing keeps a jump host from refusing a burst of logins.
	connectSpacing = 15 * time.Millisecond
)

// Hub gathers the Samples of several hosts into looks. No host can hold up another.
type Hub struct {
	Names     []string
	Transport Transport
	// OwnPath is this binary's, which is tried first on each host unless there is a RemoteCommand.
	OwnPath, RemoteCommand string
	Interval               time.Duration
	// NoStacks is passed on only if set, since an older ddptop does not know the flag.
	NoStacks bool
	// FirstTimeout is how long the first look waits for every host to answer or fail.
	FirstTimeout time.Duration
	// AwaitsSlow has it wait beyond that for hosts whose drivers are slow but answer.
	AwaitsSlow bool
	// Pulse notes such drivers.
	Pulse source.Pulse

	// connected is held for reading by each connection, for as long as its process lives.
	connected sync.RWMutex
}

// Wait returns once the processes of all connections are gone. The context of Watch must have ended.
func (h *Hub) Wait() {
	h.connected.Lock()
	defer h.connected.Unlock()
}

// Watch is a source.Source's Live. Each look is stamped by this machine's clock, since hosts' clocks may differ.
func (h *Hub) Watch(ctx context.Context, observe source.Observe) error {
	links := make([]*link, len(h.Names))
	for i, name := range h.Names {
		links[i] = &link{name: name}
		crash.Go(func() {
			time.Sleep(time.Duration(i) * connectSpacing)
			links[i].keepConnected(ctx, h)
		})
	}
	deadline := time.Now().Add(h.FirstTimeout)
	for ctx.Err() == nil && time.Now().Before(deadline) && slices.ContainsFunc(links, func(l *link) bool { return !l.hasAnswered() }) {
		time.Sleep(connectSpacing)
	}
	for ctx.Err() == nil && h.AwaitsSlow && slices.ContainsFunc(links, (*link).awaitsSlowDriver) {
		time.Sleep(connectSpacing)
	}
	source.Every(ctx, h.Interval, func() {
		look := h.gather(links)
		if len(look) == 0 { // the hosts' clocks tick with this one, so their Samples may be just about to arrive
			time.Sleep(h.Interval / 4)
			look = h.gather(links)
		}
		if len(look) > 0 {
			observe(look...)
		}
	})
	return nil
}

func (h *Hub) gather(links []*link) []sample.Sample {
	var look []sample.Sample
	now := time.Now()
	for _, l := range links {
		s, due := l.take(h.Interval + lateAfter)
		if due {
			look = append(look, l.restamper.apply(s, now))
		}
	}
	return look
}
