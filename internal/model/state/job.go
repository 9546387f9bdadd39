package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// WarmUp is how long a job, or a new attempt, may take to reach its size.
const WarmUp = 10 * time.Minute

// UnknownLauncher is the Launcher of a job whose ranks do not tell who started them.
const UnknownLauncher = "unknown"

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
	// Program is the process whose command line describes the job. Its pid is all that is known of an unseen one.
	Program   *sample.Program
	Command   string
	Title     string // the script and its arguments
	Container string
	SlurmJob  string
	WorldSize opt.Value[int]
	Attempt   int
	Phase     Phase
	Started   time.Time
	End       *End
	Ranks     []Rank // in rank order
	// Helpers are its living processes that are no rank. A launcher is among them only if it exists for this
	// job alone or holds memory.
	Helpers []Helper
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
	// Spawned is true where multiprocessing started the process, so that its command line does not show the script.
	Spawned bool
	Gone    bool
	GPUs    []int // its own, the fullest first
	figure.Rank
	PeakBytes opt.Value[int64]
	FreeBytes opt.Value[int64] // on its fullest GPU
	// CeilingBytes is what it would hold if that GPU were full.
	CeilingBytes opt.Value[int64]
	SMPercent    opt.Value[int]
	CPUPercent   opt.Value[int] // with its workers, as is RSSBytes
	RSSBytes     opt.Value[int64]
	History      figure.History
}

// Helper is a launcher or a worker.
type Helper struct {
	Host    string
	Program *sample.Program
	Role    Role
	Rank    opt.Value[int] // that it works for
	// Dedicated is false for a launcher that may have other work.
	Dedicated bool
}

// Role is what a process of a job is, where it is no rank.
type Role string

// The roles around a rank.
const (
	NoRole        Role = ""
	LoaderWorker  Role = "loader worker"
	CompileWorker Role = "compile worker"
	Bookkeeper    Role = "helper" // multiprocessing's resource tracker
	Subprocess    Role = "subprocess"
	JobLauncher   Role = "launcher"
)

// Span returns the time that the job's history covers.
func (j *Job) Span(now time.Time) (from, to time.Time) {
	to = now
	if j.End != nil {
		to = j.End.At
	}
	from = to
	for i := range j.Ranks {
		start, known := j.Ranks[i].History.Of(figure.RankMemory).Start()
		if known && start.Before(from) && start.Unix() < to.Unix() {
			from = start
		}
	}
	return from, to
}
