// Package sample defines the raw facts of one host at one moment.
//
// Every source produces Samples and everything else is derived from them. A Sample is never changed once
// it has been handed on, so neighbouring Samples may share slices and maps. Its text is masked and free of
// control characters: each source sees to that with package sanitize.
package sample

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// Sizes in bytes.
const (
	MiB int64 = 1 << 20
	GiB int64 = 1 << 30
)

// Origin says what produced a Sample, and so which facts it can hold.
type Origin string

// The origins of a Sample.
const (
	FromDriver     Origin = ""
	FromSimulation Origin = "simulation"
	FromTable      Origin = "table"   // nvidia-smi's output with pids and names, but nothing from /proc
	FromGPULog     Origin = "gpu_log" // nvidia-smi's figures per GPU, with no processes
	// FromTrainingLog is what a job printed. A run is one Sample for its start, and one with an Output and an Exit.
	FromTrainingLog Origin = "training_log"
)

// Sample is one look at one host.
type Sample struct {
	Time   time.Time
	Origin Origin
	Host   Host
	// Err says why the host could not be read. Such a Sample holds nothing but the host's name.
	Err          string
	Load         Load
	GPUs         []GPU
	Processes    []Process // in pid order
	Outputs      []Output
	Exits        []Exit      // since the previous Sample
	Stacks       []StackRead // since the previous Sample, the oldest first
	UnreadStacks []UnreadStack
	Blocked      []int // the pids whose files in /proc do not answer
	// Cgroups has the tightest limit on each holder's RAM, with what is used at that level, less page cache.
	Cgroups Pools
	// SharedMemory has /dev/shm as each holder sees it.
	SharedMemory Pools
	// SlowDriver is true where the driver took seconds over this look.
	SlowDriver bool
}

// Host is what stays the same while a machine is up.
type Host struct {
	Name        string
	BootID      string
	Driver      string
	CUDA        string
	CPUs        opt.Value[int] // logical ones that are online
	InContainer bool           // in a pid namespace other than the host's, or a WSL2 distribution's
	// ViewerUID is that of the user who took the Sample, so that "my jobs" means the same from another machine.
	ViewerUID int
	HidesPIDs bool // /proc is mounted with hidepid
	OnWSL     bool // Windows shares the GPUs
}

// Load is how busy the host itself is.
type Load struct {
	CPUPercent    opt.Value[int]
	RAMUsedBytes  opt.Value[int64]
	RAMTotalBytes opt.Value[int64]
}
