package sim

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Call returns the stack that one more call makes of an outer one, which may be nil.
func Call(outer *sample.Stack, file string, line int, function string) *sample.Stack {
	frames := []sample.Frame{{File: file, Line: line, Function: function}}
	if outer != nil {
		frames = slices.Concat(frames, outer.Frames)
	}
	return &sample.Stack{Frames: frames}
}

// ReadStack adds a look into a process to the next Sample.
func (n *Node) ReadStack(pid int, at time.Time, stack *sample.Stack) {
	n.stacks = append(n.stacks, sample.StackRead{PID: pid, At: at, Stack: stack})
}
