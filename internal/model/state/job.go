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
	Lone   bool
	Origin sample.Origin
	// MayBeAnother marks a run of a training log whose tables show jobs too. It may be one of them, so JSON does not list it.
	MayBeAnother bool
	// Assumed marks pids of a table that nothing but their name links.
	Assumed     bool
	Launcher    string
	LauncherPID opt.Value[int]
	User        string
	UID         opt.Value[int]
	// Program is the process whose command line describes the job. Its pid is all that is known of an unseen one.
	Program *sample.Program
	Command string
	Title   string // the script and its arguments
	// Folder is its working folder, and Script what it runs there. Either is empty if it is not known.
	Folder, Script string
	Container      string
	SlurmJob       string
	WorldSize      opt.Value[int]
	// IdlesByDesign marks inference servers and notebooks, which also jump and fill cards on purpose.
	IdlesByDesign bool
	// Pipeline is true where the command line shows pipeline stages.
	Pipeline bool
	// UnderRun is true where ddptop run started it.
	UnderRun bool

	Attempt  int // as the launcher counts
	Restarts int // as seen
	Phase    Phase
	Started  time.Time
	// AttemptBegan and WarmUntil are on the job's watched clock; see Moment.
	AttemptBegan time.Duration
	WarmUntil    opt.Value[time.Duration]
	// WarmedUp is true if warm-up was over at the latest look.
	WarmedUp bool
	End      *End
	// Death is the failure that ended the job, or its latest attempt.
	Death *Death
	// Previous is the last ended run of the same user, folder and script.
	Previous *Run
	// Rescaled is the latest earlier run of the same command with another world size.
	Rescaled *Run

	// Output is where it prints. It is unknown if that cannot be read.
	Output   opt.Value[sample.Output]
	Progress opt.Value[Progress]
	Epochs   []Epoch // the oldest first
	figure.JobFigures
	History figure.History

	Ranks []Rank // in rank order
	// Helpers are its living processes that are no rank. A launcher is among them only if it exists for this
	// job alone or holds memory.
	Helpers []Helper
	Strays  []Context
	// PeakStrayBytes is the most that its strays have come to.
	PeakStrayBytes opt.Value[int64]
	Energy         Energy
	Missing        []MissingRank
	// Remnants are the workers that keep a dead rank's memory. That is counted with the first of each rank's.
	Remnants []Place
}

// PastWarmUp takes a time on the job's watched clock.
func (j *Job) PastWarmUp(watched time.Duration) bool {
	until, known := j.WarmUntil.Get()
	return known && watched >= until
}

// Size is its world size, or else the number of its ranks.
func (j *Job) Size() int { return j.WorldSize.Or(len(j.Ranks)) }

// MissingRank is a rank that should have a process, and has none.
type MissingRank struct {
	Place
	// Supervised is true where a living torchrun watches over its host.
	Supervised bool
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
	to = j.Until(now)
	from = to
	for i := range j.Ranks {
		start, known := j.Ranks[i].History.Of(figure.RankMemory).Start()
		if known && start.Before(from) && start.Unix() < to.Unix() {
			from = start
		}
	}
	return from, to
}

// Until is where a job's history ends: at its End, or else now.
func (j *Job) Until(now time.Time) time.Time {
	if j.End != nil {
		return j.End.At
	}
	return now
}
