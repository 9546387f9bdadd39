// Package runner starts a job below ddptop, so that the job notices nothing and depends on ddptop for nothing.
//
//	ddptop run ── job-keeper ── the job
//
// All three share the process group, the session and the controlling terminal, so the kernel and the shell see to
// Ctrl-C, Ctrl-Z and typed input. The keeper is a second, idle copy of this program. It adopts the job's orphans, it
// tells a signal for ddptop alone from one that the job got too, and it holds the relay if there is one.
package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// KeeperName is the first argument of a ddptop that is to call Keep.
const KeeperName = launcher.Keeper

// A shell's exit codes.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128 // and the signal's number
)

// Exec turns this process into the job, for when it cannot be watched. It returns only an exit code for a failure.
func Exec(command []string) int {
	ignoreAsAtStart()
	return launch(command, func(path string, args []string) error { return syscall.Exec(path, args, os.Environ()) })
}

// launch finds and starts a command as a shell does. It returns 0, or a shell's exit code once it has said why.
func launch(command []string, start func(path string, args []string) error) int {
	path, err := exec.LookPath(command[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = start(path, command)
	}
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		err = start("/bin/sh", append([]string{"/bin/sh", path}, command[1:]...))
	}
	if err == nil {
		return 0
	}
	code := exitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = exitNotFound
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	fmt.Fprintln(os.Stderr, sanitize.Line(fmt.Sprintf("ddptop: %s: %v", command[0], err)))
	return code
}
