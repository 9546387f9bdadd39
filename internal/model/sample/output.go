package sample

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// Output is one place that a job's processes print to, and what was last read there.
type Output struct {
	// PIDs are the GPU holders and launchers that print there, in order.
	PIDs []int
	// Source is empty where it cannot be read.
	Source OutputSource
	// Path is the file's, or names the tmux pane.
	Path     string
	Progress opt.Value[Progress]
	// Tail is its last lines. They are for the screen alone, and are never recorded.
	Tail []string
}

// OutputSource says how an Output is read.
type OutputSource string

// The sources, as JSON spells them.
const (
	FromFile OutputSource = "file"
	FromTmux OutputSource = "tmux"
	FromRun  OutputSource = "run"
)

// Progress is how far training has come, numbered as the job prints it.
type Progress struct {
	Epoch, Epochs opt.Value[int]
	Step, Steps   opt.Value[int]
	// StepsAreOfRun is true where Step goes on through the epochs, and does not start again with each.
	StepsAreOfRun  bool
	SecondsPerStep opt.Value[float64]
	Loss           opt.Value[float64]
	// At is when the counters were first seen at these values.
	At time.Time
}
