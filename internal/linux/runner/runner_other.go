//go:build !linux

package runner

import (
	"errors"
	"os"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Job is never started here.
type Job struct {
	PID, KeeperPID int
	Ended          chan struct{}
	Status         sample.ExitStatus
	Signals        chan os.Signal
}

// Start needs Linux.
func Start([]string, bool) (*Job, error) { return nil, errors.New("only Linux has GPUs to watch") }

// Keep needs Linux.
func Keep([]string) int { return exitCannotRun }

// EndLike returns a shell's exit code for a status.
func EndLike(status sample.ExitStatus) int {
	if status.Signal != 0 {
		return exitSignalled + status.Signal
	}
	return status.Code
}

func ignoreAsAtStart() {}
