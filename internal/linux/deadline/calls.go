package deadline

import (
	"sync"
	"time"
)

// minWait is ample for a call that is not stuck.
const minWait = 5 * time.Millisecond

// Budget is the time that calls may be waited for. What blocks one call mostly blocks many, so each miss
// shortens the next wait: a run of misses costs under two timeouts, and minWait each.
type Budget struct {
	timeout time.Duration

	lock     sync.Mutex // also of every Calls that draws on it
	misses   int
	lastMiss time.Time
}

// NewBudget takes the wait for the first call that misses.
func NewBudget(timeout time.Duration) *Budget { return &Budget{timeout: timeout} }

func (b *Budget) nextWait() time.Duration {
	if b.misses > 0 && time.Since(b.lastMiss) > b.timeout {
		b.misses = 0
	}
	divisor := time.Duration(b.misses + 1)
	return max(b.timeout/(divisor*divisor), minWait)
}

// Calls runs work that may never return. Each key has at most one call under way, which is waited for only once.
// As with Within, the work must share nothing with the caller.
type Calls[K comparable, T any] struct {
	budget *Budget
	late   map[K]*lateCall[T]
}

type lateCall[T any] struct {
	answer chan T
	wanted bool // since the last Sweep
}

// NewCalls returns Calls that draw on a Budget, which several may share.
func NewCalls[K comparable, T any](budget *Budget) *Calls[K, T] {
	return &Calls[K, T]{budget: budget, late: map[K]*lateCall[T]{}}
}

// Get returns the answer of work, or that of the key's earlier call if it came late. It returns false while there is none.
func (c *Calls[K, T]) Get(key K, work func() T) (T, bool) {
	c.budget.lock.Lock()
	defer c.budget.lock.Unlock()
	earlier := c.late[key]
	if earlier == nil {
		return c.start(key, work)
	}
	earlier.wanted = true
	result, answered := poll(earlier.answer)
	if answered {
		delete(c.late, key)
	}
	return result, answered
}

// GetFresh is Get for answers that go stale: it drops one that came late, and calls again.
func (c *Calls[K, T]) GetFresh(key K, work func() T) (T, bool) {
	c.budget.lock.Lock()
	defer c.budget.lock.Unlock()
	if earlier := c.late[key]; earlier != nil && len(earlier.answer) == 0 {
		var none T
		return none, false
	}
	delete(c.late, key)
	return c.start(key, work)
}

func (c *Calls[K, T]) start(key K, work func() T) (T, bool) {
	answer := begin(work)
	result, answered := await(answer, c.budget.nextWait())
	if !answered {
		c.budget.misses++
		c.budget.lastMiss = time.Now()
		c.late[key] = &lateCall[T]{answer: answer, wanted: true}
	}
	return result, answered
}

// Sweep drops the late answers that nobody has asked for since the last Sweep, and returns the keys that still have none.
func (c *Calls[K, T]) Sweep() (blocked []K) {
	c.budget.lock.Lock()
	defer c.budget.lock.Unlock()
	for key, call := range c.late {
		switch {
		case len(call.answer) == 0:
			blocked = append(blocked, key)
		case !call.wanted:
			delete(c.late, key)
		}
		call.wanted = false
	}
	return blocked
}
