package ui

import (
	"errors"
	"os"
	"syscall"

	"github.com/charmbracelet/x/term"
)

// terminalHungUp notices a closed pane or connection where no SIGHUP arrives, as under nohup or sudo.
func terminalHungUp() bool {
	_, _, err := term.GetSize(os.Stdout.Fd())
	return errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENXIO)
}
