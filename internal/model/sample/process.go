package sample

import (
	"sort"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// ProcessID names a process for good, which a pid alone does not.
type ProcessID struct {
	PID        int
	StartTicks uint64 // since boot
}

// Process is a GPU holder, an ancestor of one, or another process of its job. Zombies are left out, but for
// those whose threads keep a GPU.
type Process struct {
	*Program
	Parent  int
	Session int
	// Children counts all its children, in the Sample or not. It is known only where they were listed.
	Children opt.Value[int]
	Usage    Usage
	// CPULimit is read seldom, and only of holders and their workers.
	CPULimit CPULimit
}

// Program is what a process was started as. It is read once and shared between Samples, so a change of
// pointer tells a change of content.
type Program struct {
	ProcessID
	Started time.Time
	Name    string // the kernel's comm
	Args    []string
	// Folder is its working folder, if that could be read.
	Folder     string
	Vars       Vars
	VarsAccess VarsAccess
	UID        int
	User       string
	Container  string // short id
	SlurmJob   string // from the cgroup, which any user can read
	// OpensGPU is set where it was seen to hold /dev/nvidia*. That is only looked at when a pid is in doubt.
	OpensGPU bool
	// Defunct is set where its main thread has ended, and others live on.
	Defunct bool
}

// Vars holds the environment variables that describe the distributed set-up, as they were at exec.
type Vars map[string]string

// VarsAccess says whether an empty Vars means anything.
type VarsAccess string

// The outcomes of reading a process's environment.
const (
	VarsRead   VarsAccess = ""
	VarsDenied VarsAccess = "denied"
	VarsWiped  VarsAccess = "wiped" // setproctitle zeroes it
	// VarsUnavailable is for a process that does not answer, or has given up its memory.
	VarsUnavailable VarsAccess = "unavailable"
)

// Usage is what a process takes from its host.
type Usage struct {
	CPUMillis int64 // since it started
	RSSBytes  int64
	// OwnBytes is its part of RSSBytes, with each shared page split between those that map it. It is read
	// seldom, for a holder and all its workers at once, and is unknown again once any of them has come or gone.
	OwnBytes  opt.Value[int64]
	IOBytes   opt.Value[int64] // read and written since it started
	Suspended bool
}

// Exit is what a job's process left behind.
type Exit struct {
	ProcessID
	// LogRead is true where its stderr could be read to the end.
	LogRead bool
	// Log holds the errors at the end of its output. Package joblog says how it stands in for ordinary output.
	Log []string
	// Status is how it ended, where the kernel told that.
	Status opt.Value[ExitStatus]
	// HostOOMKills counts the kernel's out-of-memory kills in its cgroup just before the exit.
	HostOOMKills int
	// Stopped is true where ddptop's own stop key signalled it.
	Stopped bool
}

// ExitStatus is the signal that killed a process, or if that is 0, its exit code.
type ExitStatus struct {
	Signal, Code int
}

// FindProcess returns the place of a pid among processes that are in pid order, as a Sample's are.
func FindProcess(processes []Process, pid int) (at int, found bool) {
	at = sort.Search(len(processes), func(i int) bool { return processes[i].PID >= pid }) // by index, as a Process is large
	return at, at < len(processes) && processes[at].PID == pid
}
