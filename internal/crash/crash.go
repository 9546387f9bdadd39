// Package crash decides what a panic costs. In a part that ddptop can do without, it costs that part. Anywhere
// else it ends the program, but only once the terminal is fit to show the trace.
//
// A panic can be met only in its own goroutine, so every goroutine is started by Go.
package crash

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// cleanUp belongs to the whole process, as the terminal and a panic do.
var cleanUp atomic.Pointer[func()]

// BeforeDying has restore called once if a panic is about to end the program. cancel takes that back.
func BeforeDying(restore func()) (cancel func()) {
	once := sync.OnceFunc(restore) // a second panic waits for it too, or it would end the program first
	cleanUp.Store(&once)
	return func() { cleanUp.Store(nil) }
}

// Go runs work in a new goroutine, whose panic restores the terminal first.
func Go(work func()) {
	go guard(work)
}

// guard runs work. If that panics, it calls what BeforeDying was given, and lets the panic go on with its trace.
func guard(work func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		restore := cleanUp.Load()
		if restore != nil {
			(*restore)()
		}
	}()
	work()
	returned = true
}

// Contain runs work, and turns a panic into an error of one line that is fit to show. The trace goes to the debug log.
func Contain(work func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			slog.Debug("contained a panic", "panic", value, "stack", string(debug.Stack()))
			err = errors.New("a bug in ddptop: " + sanitize.Line(fmt.Sprint(value)))
		}
	}()
	work()
	return nil
}

// Try is Contain for work that can fail too.
func Try(work func() error) error {
	var err error
	bug := Contain(func() { err = work() })
	return cmp.Or(bug, err)
}
