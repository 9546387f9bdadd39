// Package deadline bounds the wait for calls that cannot be cancelled, such as those into a stalled mount.
package deadline

import (
	"time"

	"github.com/ddptop/ddptop/internal/crash"
)

// Within runs work apart and returns its result, or false once the limit has passed. Work that is given up
// on runs to its end unobserved, so it must share nothing with the caller.
func Within[T any](limit time.Duration, work func() T) (T, bool) {
	done := make(chan T, 1)
	crash.Go(func() { done <- work() })
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case result := <-done:
		return result, true
	case <-timer.C:
		var none T
		return none, false
	}
}
