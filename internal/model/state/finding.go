package state

import (
	"cmp"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Severity is how much a finding matters.
type Severity int

// The severities, from the least.
const (
	Info Severity = iota
	Warning
	Critical
)

func (s Severity) String() string { return [...]string{"info", "warning", "critical"}[s] }

// Mark carries the severity where there is no colour.
func (s Severity) Mark() string { return [...]string{"i", "!", "!!"}[s] }

// The thresholds of findings that thinned history must respect too.
const (
	// HeadroomShare is the free share of a card below which it is full.
	HeadroomShare = 0.03
	// JumpFloorBytes is the least rise that can be a jump.
	JumpFloorBytes = 512 * sample.MiB
)

// Kind names a finding, as JSON and flags spell it.
type Kind string

// Traits is what the table of kinds says of a finding, so that those who sort, filter or show it need name no kind.
type Traits struct {
	// Order is its place among the findings of one severity.
	Order int
	// OfGPU is true of a finding about a card, whoever uses it.
	OfGPU bool
	// TellsOfEnd is true of one that says how a job or an attempt ended, and not what is wrong now.
	TellsOfEnd bool
	// Episodic is true of one whose sentence says how long it has lasted, so that each time is a finding of its own.
	Episodic bool
	// StandsStill is true of one that says that its job does not move.
	StandsStill bool
	// Elsewhere is true of one about what ranks hold outside their own GPUs, which leaves their own figures ordinary.
	Elsewhere bool
	// OfSpeed is true of one about where ranks lose time or stand still, which says nothing of their memory.
	OfSpeed bool
	// OfFailure is true of one about a card that fails, or a process that is lost or left behind, whatever its size.
	OfFailure bool
	// OfHostRAM is true of one whose bytes and forecast are of the host's memory, and not of a card's.
	OfHostRAM bool
}

// Finding is one thing that is wrong, or worth knowing.
type Finding struct {
	// Key is the same for as long as this is the same finding.
	Key      string
	Kind     Kind
	Traits   Traits
	Severity Severity
	JobID    string // empty for one about a GPU alone
	Summary  string
	Advice   []string // the likeliest cause first
	Where    []Place
	// AsEffect is a sentence that names its site, for a finding that explains it to add to its own.
	AsEffect string
	// AlsoShowsAt are places beside Where at which what it explains may show, though nothing is wrong there.
	AlsoShowsAt []Place
	// Explained has the keys of the findings that it stands for, as their cause.
	Explained []string

	FirstSeen, LastSeen time.Time
	FullAt              time.Time // zero without a forecast
	// Began is when what it tells of began, for a kind that is raised only once that has lasted.
	Began time.Time
	// Provisional marks one that may yet prove wrong. If it ends while it is so, it is struck from the record.
	Provisional bool
	// HeardOnce marks one whose evidence came only to those who watched at the time, so that no later look can check it.
	HeardOnce bool
}

// Place is one of the processes or GPUs that a finding is about.
type Place struct {
	Host  string
	GPU   opt.Value[int]
	PID   opt.Value[int]
	Rank  opt.Value[int]
	Bytes opt.Value[int64]
	// Note is for the rank's row. Its first word makes sense alone, unless that is "likely".
	Note string
	// FullAt is this rank's own forecast.
	FullAt time.Time
	// Site is the line to look at.
	Site opt.Value[Site]
	// Lags are the figures in which its GPU is behind its peers.
	Lags Lags
	// LeadUp is how the finding would explain this rank's death, if it came now.
	LeadUp LeadUp
}

// LeadUp is what was seen of a rank on its way to a full card.
type LeadUp struct {
	Clause string // such as "after a jump of 9.1 GiB"
	Steady bool
}

// Bytes is the sum over Where.
func (f Finding) Bytes() (sum opt.Value[int64]) {
	for _, place := range f.Where {
		sum = opt.Sum(sum, place.Bytes)
	}
	return sum
}

// WorstFirst orders findings for display.
func WorstFirst(a, b Finding) int {
	return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Traits.Order, b.Traits.Order))
}
