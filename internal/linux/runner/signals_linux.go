package runner

import (
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	lastSignal = 64
	// echoDelay is how long a signal to ddptop waits for the same to reach the keeper. Slurm and pkill signal one
	// process after another.
	echoDelay = 200 * time.Millisecond
	// echoLasts is how much later than the keeper ddptop may tell of the same signal.
	echoLasts = 2 * time.Second
)

// forwarded are the signals that are meant for the job when they are sent to ddptop.
var forwarded = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTERM}

// ignoreAsAtStart undoes the handlers that Go puts over ignored signals, since only an ignored one stays so in a
// child. It leaves those that Go cannot do without.
func ignoreAsAtStart() {
	for number := syscall.Signal(1); number <= lastSignal; number++ {
		if wasIgnored(number) && number != unix.SIGCHLD && number != unix.SIGURG {
			signal.Ignore(number)
		}
	}
}

// listen is for before a child is started, which must inherit what is ignored.
func listen() chan os.Signal {
	received := make(chan os.Signal, lastSignal)
	ignoreAsAtStart()
	for _, one := range forwarded {
		if !signal.Ignored(one) {
			signal.Notify(received, one)
		}
	}
	return received
}

// listenToAll is for afterwards. A job may handle a signal that it was born ignoring, as torchrun does.
func listenToAll(received chan os.Signal) {
	signal.Notify(received, forwarded...)
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // a closed stderr must not change the exit status
}

// restoreDefault goes past package signal, whose Reset leaves Go's handler in place.
func restoreDefault(number syscall.Signal) {
	var action [4]uint64 // the kernel's sigaction, in which all zeros is SIG_DFL
	const maskBytes = lastSignal / 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0)
}

// echoes are the times at which the keeper itself got each signal. Nobody aims at the keeper, so such a signal went to
// the whole group, cgroup or command line, and the job has had it.
type echoes map[syscall.Signal][]time.Time

func (e echoes) note(number syscall.Signal, now time.Time) {
	e.expire(number, now)
	e[number] = append(e[number], now)
}

// take reports whether there is an echo for a signal that ddptop got, and uses it up.
func (e echoes) take(number syscall.Signal, now time.Time) bool {
	e.expire(number, now)
	if len(e[number]) == 0 {
		return false
	}
	e[number] = e[number][1:]
	return true
}

func (e echoes) expire(number syscall.Signal, now time.Time) {
	for len(e[number]) > 0 && now.Sub(e[number][0]) > echoLasts {
		e[number] = e[number][1:]
	}
}
