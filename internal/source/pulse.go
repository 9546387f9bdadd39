package source

import (
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
)

// SlowNotice is what a command without a screen says of a slow driver. Another host's is known by it too.
const SlowNotice = "the NVIDIA driver is slow"

// slowFrom is the time over one look that makes a driver slow.
const slowFrom = 1500 * time.Millisecond

// Pulse times the calls that a source makes to its driver, so that a slow driver can be told from a dead one.
// It is safe for concurrent use.
type Pulse struct {
	mu            sync.Mutex
	now           Activity
	slowestOfLook time.Duration
}

// Activity is how far a source has come with its look.
type Activity struct {
	// At is when a call last began or returned.
	At     time.Time
	InCall bool
	// Spent is the time that this look's answers took.
	Spent time.Duration
	// Slowest is the longest that one answer took, in this look or the one before.
	Slowest time.Duration
}

// Begin notes that a call begins, and returns what notes its answer. It fits gpu.OpenTraced.
func (p *Pulse) Begin(string) func(outcome string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now.At = time.Now()
	p.now.InCall = true
	return p.end
}

// NoteSlow notes that a driver whose calls cannot be seen, such as another host's, is slow but answers.
func (p *Pulse) NoteSlow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now = Activity{At: time.Now(), InCall: true, Spent: slowFrom, Slowest: slowFrom}
}

func (p *Pulse) end(string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	took := time.Since(p.now.At)
	p.slowestOfLook = max(p.slowestOfLook, took)
	p.now = Activity{At: time.Now(), Spent: p.now.Spent + took, Slowest: max(p.now.Slowest, took)}
}

// EndLook starts the next look's account, and reports whether the driver was slow over this one.
func (p *Pulse) EndLook() (slow bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	slow = p.now.Spent >= slowFrom
	p.now = Activity{At: p.now.At, Slowest: p.slowestOfLook}
	p.slowestOfLook = 0
	return slow
}

// Activity returns the latest.
func (p *Pulse) Activity() Activity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now
}

// Await runs work apart and returns its result, or false once the Pulse has stood still for the timeout. Work
// that is given up on runs to its end unobserved, so it must share nothing with the caller.
func Await[T any](p *Pulse, timeout time.Duration, work func() T) (T, bool) {
	done := make(chan T, 1)
	crash.Go(func() { done <- work() })
	for wait := timeout; wait > 0; wait = timeout - time.Since(p.Activity().At) {
		select {
		case result := <-done:
			return result, true
		case <-time.After(wait):
		}
	}
	var none T
	return none, false
}
