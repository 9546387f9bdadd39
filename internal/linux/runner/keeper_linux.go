package runner

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/crash"
)

// keeper is the job's parent. It does as little as it can, and goes on if ddptop is killed.
type keeper struct {
	link  *os.File
	relay *relay // nil where output is left alone
	pid   int
	ended atomic.Bool
}

// Keep is the keeper's main function. It takes the arguments that Start gives after KeeperName.
func Keep(args []string) int {
	const fixedArgs = 2
	if len(args) <= fixedArgs {
		return exitCannotRun
	}
	linkFD, err := strconv.Atoi(args[0])
	if err != nil {
		return exitCannotRun
	}
	unix.CloseOnExec(linkFD)
	k := &keeper{link: os.NewFile(uintptr(linkFD), "ddptop")}
	received := listen()
	code := k.start(args[fixedArgs:], args[1] == "true", received)
	if code != 0 {
		return code
	}
	jobEnded := make(chan struct{})
	crash.Go(func() { k.reap(jobEnded) })
	relayEnded := make(chan struct{})
	crash.Go(func() {
		k.relay.run(k.pid)
		close(relayEnded)
	})
	k.passOnSignals(received) // until ddptop has gone, which reads the job's last words here
	<-jobEnded
	<-relayEnded // what the job left running may still print
	return 0
}

func (k *keeper) start(command []string, relays bool, received chan os.Signal) (exitCode int) {
	_ = os.WriteFile("/proc/self/comm", []byte(KeeperName), 0)
	adoptOrphans()
	inherited, err := inheritedFiles()
	if err != nil {
		return Exec(command)
	}
	files := slices.Clone(inherited)
	if relays {
		k.relay, _ = openRelay(files) // without one, the job has the terminal itself
	}
	exitCode = launch(command, func(path string, args []string) error {
		for len(received) > 0 { // the job was not there to get these, so they are no echoes
			<-received
		}
		k.pid, err = syscall.ForkExec(path, args, &syscall.ProcAttr{Env: os.Environ(), Files: files})
		return err
	})
	if exitCode != 0 {
		return exitCode
	}
	listenToAll(received)
	signal.Ignore(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU) // what a job prints as it stops must still get out
	release(inherited, unix.Stdin, unix.Stdout, unix.Stderr)
	_, _ = fmt.Fprintln(k.link, k.pid)
	return 0
}

// reap waits for the job and for its orphans.
func (k *keeper) reap(jobEnded chan<- struct{}) {
	for {
		var status unix.WaitStatus
		pid, err := wait(-1, &status)
		if err != nil {
			return
		}
		if pid == k.pid && !k.ended.Load() { // an orphan may be given the pid later
			k.ended.Store(true)
			k.relay.finish()
			_, _ = fmt.Fprintln(k.link, uint32(status))
			close(jobEnded)
		}
	}
}

// toldSignal is one that ddptop got.
type toldSignal struct {
	number syscall.Signal
	at     time.Time
}

// passOnSignals gives the job each signal that ddptop tells of, unless the job has had it.
func (k *keeper) passOnSignals(received <-chan os.Signal) {
	told := make(chan toldSignal, lastSignal)
	crash.Go(func() { k.readSignals(told) })
	heard := echoes{}
	note := func(one os.Signal) {
		number, _ := one.(syscall.Signal)
		heard.note(number, time.Now())
	}
	for {
		select {
		case one := <-received:
			note(one)
		case next, open := <-told:
			if !open {
				return
			}
			time.Sleep(time.Until(next.at.Add(echoDelay))) // the waits of a burst must not add up, or its echoes would expire
			for len(received) > 0 {
				note(<-received)
			}
			k.deliver(next.number, heard.take(next.number, next.at))
		}
	}
}

func (k *keeper) readSignals(told chan<- toldSignal) {
	defer close(told)
	lines := bufio.NewScanner(k.link)
	for lines.Scan() {
		number, _ := strconv.Atoi(lines.Text())
		told <- toldSignal{syscall.Signal(number), time.Now()}
	}
}

func (k *keeper) deliver(number syscall.Signal, wentToGroup bool) {
	group, err := unix.Getpgid(k.pid)
	switch {
	case err != nil || k.ended.Load():
	case !wentToGroup:
		_ = unix.Kill(k.pid, number)
	case group == k.pid: // it has made a group of its own, as timeout does, and so has missed it
		_ = unix.Kill(-group, number)
	}
}
