//go:build !linux

package proc

import (
	"context"
	"errors"
	"net"
	"time"
)

// ListenPrivately needs Linux.
func ListenPrivately(context.Context, string) (net.Listener, error) {
	return nil, errors.ErrUnsupported
}

// DialPrivately needs Linux.
func (f *FS) DialPrivately(int, string, time.Duration) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}
