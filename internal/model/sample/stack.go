package sample

import "time"

// Frame is one call of a Python stack or traceback. It never holds a variable's value.
type Frame struct {
	File     string
	Line     int
	Function string
}

// Stack is what a process's main thread was in, the innermost frame first. Sources hand on the same pointer for
// as long as they remember a stack, so that what follows from it need be worked out only once.
type Stack struct {
	Frames []Frame
}

// StackRead is one look into a GPU holder, a rank that is still starting, or a loader worker.
type StackRead struct {
	PID   int
	At    time.Time
	Stack *Stack
}

// UnreadStack says why a process's stack cannot be read.
type UnreadStack struct {
	PID int
	// Refused is true where the kernel does not allow it. Otherwise Reason says what is wrong.
	Refused bool
	Reason  string
}

// OldestReadFirst is the order of a Sample's Stacks.
func OldestReadFirst(a, b StackRead) int { return a.At.Compare(b.At) }
