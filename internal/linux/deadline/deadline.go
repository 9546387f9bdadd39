// Package deadline bounds the wait for calls that cannot be cancelled, such as those into a stalled mount.
package deadline

import (
	"time"

	"github.com/ddptop/ddptop/internal/crash"
)

// Within runs work apart and returns its result, or false once the limit has passed. Work that is given up
// on runs to its end unobserved, so it must share nothing with the caller.
func Within[T any](limit time.Duration, work func() T) (T, bool) {
	return await(begin(work), limit)
}

func begin[T any](work func() T) chan T {
	answer := make(chan T, 1)
	crash.Go(func() { answer <- work() })
	return answer
}

func await[T any](answer chan T, limit time.Duration) (T, bool) {
	select {
	case result := <-answer:
		return result, true
	case <-time.After(limit):
		return poll(answer) // it may be ddptop that had to wait, for a CPU
	}
}

func poll[T any](answer chan T) (T, bool) {
	select {
	case result := <-answer:
		return result, true
	default:
		var none T
		return none, false
	}
}
