package runner

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"github.com/ddptop/ddptop/internal/linux/proc"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Job is a command that runs below this process.
type Job struct {
	// PID is 0 for one that did not start. It has then ended already.
	PID int
	// KeeperPID is that of an ancestor of all the job's processes, and of no others.
	KeeperPID int
	// Ended is closed once Status is set, and all that the job printed has reached the terminal.
	Ended  chan struct{}
	Status sample.ExitStatus
	// Signals has those that come after the end, which there is nobody to pass on to.
	Signals chan os.Signal

	// link carries numbers, a line each: the job's pid and then its wait status from the keeper, and signals to it.
	link *os.File
}

// Start starts a command, and hands it this process's descriptors, of which only stderr is kept. With mayRelay, output
// to a terminal that ddptop could not read goes through the keeper. After an error nothing has been started.
func Start(command []string, mayRelay bool) (*Job, error) {
	inherited, err := inheritedFiles()
	if err != nil {
		return nil, err
	}
	relays := mayRelay && needsRelay()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	j := &Job{Ended: make(chan struct{}), Signals: listen(), link: os.NewFile(uintptr(pair[0]), "keeper")}
	adoptOrphans() // the job itself, should its keeper be killed
	// The command is among the keeper's arguments so that pkill -f, which finds both ddptop and the job, finds it too.
	args := append([]string{KeeperName, strconv.Itoa(len(inherited)), strconv.FormatBool(relays)}, command...)
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: append(inherited, uintptr(pair[1]))}
	j.KeeperPID, err = syscall.ForkExec("/proc/self/exe", args, attributes)
	_ = unix.Close(pair[1])
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", KeeperName, err)
	}
	listenToAll(j.Signals)
	release(inherited, unix.Stdin, unix.Stdout)
	reports := bufio.NewReader(j.link)
	_, _ = fmt.Fscanln(reports, &j.PID) // if none comes, the keeper has ended as a shell would
	crash.Go(func() { j.await(reports) })
	crash.Go(j.forwardSignals)
	return j, nil
}

func (j *Job) await(reports *bufio.Reader) {
	defer close(j.Ended)
	var status unix.WaitStatus
	if _, err := fmt.Fscanln(reports, &status); err != nil {
		_, _ = wait(j.KeeperPID, &status)
		if j.PID != 0 {
			_, _ = wait(j.PID, &status)
		}
	}
	j.Status = proc.ExitStatusOf(syscall.WaitStatus(status))
}

func (j *Job) forwardSignals() {
	for {
		select {
		case <-j.Ended:
			return
		case received := <-j.Signals:
			number, _ := received.(syscall.Signal)
			if _, err := fmt.Fprintln(j.link, int(number)); err != nil && j.PID != 0 {
				_ = unix.Kill(j.PID, number)
			}
		}
	}
}

// EndLike ends this process by the signal that ended the job, since a shell tells that from any exit code. Otherwise
// it returns the code to exit with.
func EndLike(status sample.ExitStatus) int {
	if status.Signal == 0 {
		return status.Code
	}
	fatal := syscall.Signal(status.Signal)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // a core of ddptop would replace the job's
	restoreDefault(fatal)
	runtime.LockOSThread() // a signal to this very thread acts before the call returns
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), fatal)
	return exitSignalled + status.Signal // a container's first process cannot kill itself
}

func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func wait(pid int, status *unix.WaitStatus) (int, error) {
	for {
		ended, err := unix.Wait4(pid, status, 0, nil)
		if !errors.Is(err, unix.EINTR) {
			return ended, err
		}
	}
}
