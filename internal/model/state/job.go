package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// WarmUp is how long a job, or a new attempt, may take to reach its size.
const WarmUp = 10 * time.Minute

// Phase is where a job is in its life.
type Phase string

// The phases, as JSON spells them.
const (
	Starting Phase = "starting"
	Running  Phase = "running"
	Orphaned Phase = "orphaned"
	Ended    Phase = "ended"
)

// Job is a set of ranks, on one host or many.
type Job struct {
	ID    string
	Label string // the letter on screen
	// Lone marks a process that no launcher started. It is no job, but it is tracked as one of a single rank.
	Lone        bool
	Launcher    string
	LauncherPID opt.Value[int]
	User        string
	UID         opt.Value[int]
	Command     string
	Title       string // the script and its arguments
	Container   string
	SlurmJob    string
	WorldSize   opt.Value[int]
	Attempt     int
	Phase       Phase
	Started     time.Time
	End         *End
	Ranks       []Rank // in rank order
	// Helpers are its living processes that are no rank. A launcher is among them only if it exists for this
	// job alone or holds memory.
	Helpers []Helper
}

// End says how a job ended.
type End struct {
	At time.Time
	joblog.Verdict
}

// Rank is one rank, across restarts. One that is gone keeps its last GPUs and its history.
type Rank struct {
	Host        string
	Number      int
	Local       opt.Value[int]
	Inferred    bool
	PID         opt.Value[int]
	PIDInferred bool
	Program     *sample.Program // nil if the process cannot be seen
	Gone        bool
	GPUs        []int // its own, the fullest first
	Bytes       opt.Value[int64]
	PeakBytes   opt.Value[int64]
	StrayBytes  opt.Value[int64]
	FreeBytes   opt.Value[int64] // on its fullest GPU
	// CeilingBytes is what it would hold if that GPU were full.
	CeilingBytes opt.Value[int64]
	SMPercent    opt.Value[int]
	CPUPercent   opt.Value[int] // with its workers, as is RSSBytes
	RSSBytes     opt.Value[int64]
	HistoryMiB   series.Series
}

// Helper is a launcher or a worker.
type Helper struct {
	Host    string
	Program *sample.Program
	Role    launcher.Role
	Rank    opt.Value[int] // that it works for
	// Dedicated is false for a launcher that may have other work.
	Dedicated bool
}

// Outcome puts a cause as what the job did.
func Outcome(cause joblog.Cause) string {
	switch cause {
	case joblog.CUDAOOM:
		return "ran out of GPU memory"
	case joblog.HostOOM:
		return "ran out of host memory"
	case joblog.NCCLTimeout:
		return "timed out in NCCL"
	case joblog.Exception:
		return "crashed"
	case joblog.Stopped:
		return "was stopped"
	case joblog.LikelyOOM:
		return "likely ran out of GPU memory"
	case joblog.Unknown:
	}
	return "ended"
}
