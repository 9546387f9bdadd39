// Package hidetmux keeps Lip Gloss from running `tmux info` as it initialises. That costs every start a child
// process, and blocks for as long as the tmux server is stopped. Lip Gloss does it only if TMUX is set.
//
// Of the packages whose imports are ready, Go initialises the one whose path sorts first. So this one runs before
// os, and thus before Lip Gloss, as long as it imports nothing but syscall.
package hidetmux

import "syscall"

const variable = "TMUX"

var value, wasSet = syscall.Getenv(variable)

func init() {
	_ = syscall.Unsetenv(variable) // it cannot fail
}

// Restore puts TMUX back as it was. Call it once Lip Gloss has initialised.
func Restore() {
	if wasSet {
		_ = syscall.Setenv(variable, value) // what came from the environment is valid in it
	}
}
