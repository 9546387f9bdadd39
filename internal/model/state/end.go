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
	// RestartedAt is on the job's watched clock. It is unknown unless a new attempt followed.
	RestartedAt opt.Value[time.Duration]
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
	// Signal is a name such as SIGKILL, or empty.
	Signal   string
	ExitCode opt.Value[int]
	// Site is from the traceback.
	Site opt.Value[Site]
	OOM  opt.Value[OOM]
}

// OOM is what PyTorch's out-of-memory message says.
type OOM struct {
	RequestedBytes, FreeBytes, AllocatedBytes, UnallocatedBytes opt.Value[int64]
	Reason                                                      OOMReason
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
	order := []Cause{Exception, Stopped, NCCLTimeout, HostOOM, CUDAOOM}
	return slices.Index(order, v.Cause) > slices.Index(order, other.Cause)
}
