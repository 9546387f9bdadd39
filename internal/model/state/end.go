package state

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// End says how a job ended.
type End struct {
	At time.Time
	Position
	Verdict
}

// Death is a failure that ended an attempt. It is never changed once made.
type Death struct {
	Verdict
	At time.Time
	Position
	// Place is the rank to look at.
	Place Place
	// Named is false where that rank is only the fullest, since nothing says which went first.
	Named     bool
	FreeBytes opt.Value[int64] // on its GPU, when last seen
	// OnFullCard is true if that GPU was nearly full in the rank's last minutes.
	OnFullCard bool
	// Neighbours are the other processes on that GPU, the largest first, where they are why it ran out of memory.
	Neighbours []Neighbour
	// RestartedAt is on the job's watched clock. It is unknown unless a new attempt followed.
	RestartedAt opt.Value[time.Duration]
}

// Neighbour is a process that held memory on the GPU of a rank that died.
type Neighbour struct {
	PID   int
	Bytes int64
	// Rank is known for one of the same job.
	Rank opt.Value[int]
	// User and Command are empty if the process could not be seen.
	User, Command string
}

// Cause is why a job ended.
type Cause string

// The causes, as JSON spells them. A log can show all but LikelyOOM and Finished.
const (
	CUDAOOM      Cause = "cuda_oom"
	HostOOM      Cause = "host_oom"
	NCCLTimeout  Cause = "nccl_timeout"
	Exception    Cause = "exception"
	NodeFailure  Cause = "node_failure"
	Signalled    Cause = "signal"
	Finished     Cause = "finished"
	Stopped      Cause = "stopped"
	LikelyOOM    Cause = "likely_oom"
	UnknownCause Cause = "unknown"
)

// Failed reports whether the cause is worth a finding.
func (c Cause) Failed() bool { return c != Stopped && c != Finished && c != UnknownCause && c != "" }

// Verdict is what the evidence says of an end.
type Verdict struct {
	Cause    Cause
	Rank     opt.Value[int] // the one that failed first
	Evidence string
	Basis    Basis
	// PID is that of the process that failed first, where a launcher names it.
	PID opt.Value[int]
	// Absent is true where Rank is the only one that did not time out.
	Absent bool
	// Signal is a name such as SIGKILL, or empty.
	Signal   string
	ExitCode opt.Value[int]
	// Site is from the traceback.
	Site opt.Value[Site]
	OOM  opt.Value[OOM]
	// RAM is known for a HostOOM that was seen coming. Likely is true where only that and a SIGKILL tell of it.
	RAM    opt.Value[RAMAtDeath]
	Likely bool
}

// Basis is how near a verdict's evidence is to where the failure began.
type Basis int

// The bases, from the nearest.
const (
	FirstHand Basis = iota
	// PrintedOn is an error that the job may have caught, since it printed more.
	PrintedOn
	// Reported is a launcher's or the kernel's word on how a process ended.
	Reported
	// Aftermath is an error that only follows from another, such as the loss of a peer.
	Aftermath
)

// OOM is what PyTorch's out-of-memory message says.
type OOM struct {
	RequestedBytes, FreeBytes, AllocatedBytes, UnallocatedBytes opt.Value[int64]
	// TotalBytes is the card's size, and OthersBytes what other processes held of it.
	TotalBytes, OthersBytes opt.Value[int64]
	// Reason is empty where the message has too few figures.
	Reason OOMReason
}

// OOMReason is why a request could not be met.
type OOMReason string

// The reasons, as JSON spells them.
const (
	Fragmentation OOMReason = "fragmentation"
	Others        OOMReason = "others"
	Demand        OOMReason = "demand"
)

// Outweighs reports whether v explains more than other. Peers of a failed rank raise errors of their own.
func (v Verdict) Outweighs(other Verdict) bool {
	order := []Cause{Exception, Signalled, Stopped, NCCLTimeout, NodeFailure, HostOOM, CUDAOOM}
	own, others := slices.Index(order, v.Cause), slices.Index(order, other.Cause)
	if own >= 0 && others >= 0 && v.Basis != other.Basis {
		return v.Basis < other.Basis
	}
	return own > others
}
