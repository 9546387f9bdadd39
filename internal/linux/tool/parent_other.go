//go:build !linux

package tool

import "syscall"

func endsWithParent() *syscall.SysProcAttr { return nil }
