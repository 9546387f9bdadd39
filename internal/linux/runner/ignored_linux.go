//go:build !cgo

package runner

import (
	"os/signal"
	"syscall"
)

// wasIgnored knows only of HUP and INT without cgo.
func wasIgnored(number syscall.Signal) bool { return signal.Ignored(number) }
