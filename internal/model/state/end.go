package state

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// End says how a job ended.
type End struct {
	At time.Time
	Verdict
}

// Cause is why a job ended.
type Cause string

// The causes, as JSON spells them. A log can show all but LikelyOOM.
const (
	CUDAOOM      Cause = "cuda_oom"
	HostOOM      Cause = "host_oom"
	NCCLTimeout  Cause = "nccl_timeout"
	Exception    Cause = "exception"
	Stopped      Cause = "stopped"
	LikelyOOM    Cause = "likely_oom"
	UnknownCause Cause = "unknown"
)

// Failed reports whether the cause is worth a finding.
func (c Cause) Failed() bool { return c != Stopped && c != UnknownCause && c != "" }

// Verdict is what the evidence says of an end.
type Verdict struct {
	Cause    Cause
	Rank     opt.Value[int] // the one that failed first
	Evidence string
}

// Outweighs reports whether v explains more than other. Peers of a failed rank raise errors of their own.
func (v Verdict) Outweighs(other Verdict) bool {
	order := []Cause{Exception, Stopped, NCCLTimeout, HostOOM, CUDAOOM}
	return slices.Index(order, v.Cause) > slices.Index(order, other.Cause)
}
