// Package state defines what the tracker knows at one moment. The screen, text, JSON and metrics only read it.
// A State is never changed once made, so it may be handed to another goroutine.
package state

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// State is everything that is known.
type State struct {
	Since, Time time.Time // of the first and the latest Sample
	Origin      sample.Origin
	Hosts       []Host
	Jobs        []Job     // in order of start, lone processes among them
	Findings    []Finding // those that stand, the worst first
	Cleared     []Finding // those that stood, the oldest first
	Events      []Event   // the oldest first
	// JustEnded are the jobs that the latest look found ended, with the lone processes that Jobs no longer has.
	JustEnded []Job
	// Problems says, a line each, which parts of ddptop itself have failed and are off.
	Problems []string
	// Runs are those that were seen to end, of jobs and lone processes alike.
	Runs []*Run

	hostPlaces map[string]int // only a hint, since Hosts may have been filtered
}

// Host is one machine.
type Host struct {
	sample.Host
	Load      sample.Load
	SampledAt time.Time
	Err       string
	// Limits says in words what cannot be seen there, and how to lift that.
	Limits  []string
	GPUs    []GPU
	History figure.History
}

// GPU is one card, and who holds what on it.
type GPU struct {
	sample.GPU
	Host string
	// InContainer says whether the card was read from a container, which hides other holders. A file does not tell.
	InContainer opt.Value[bool]
	// Holdings has each of the driver's rows once.
	Holdings []Holding
	History  figure.History
}

// Use says whose memory a Holding is.
type Use int

// The uses of memory.
const (
	Other Use = iota // by no job, or too little to count
	Own              // by a rank, on a GPU of its own
	Stray            // by a job, anywhere else
)

// Holding is what one process holds on one GPU.
type Holding struct {
	PID       opt.Value[int]
	Kinds     sample.Kinds
	Instance  opt.Value[int]
	Bytes     opt.Value[int64]
	SMPercent opt.Value[int]
	Use       Use
	DriverPID int
	JobID     string // also set for a lone process
	Rank      opt.Value[int]
	Role      Role
	Program   *sample.Program // nil if the process cannot be seen
	Command   string
}

// Bytes returns the sum of the card's holdings of one use.
func (g *GPU) Bytes(use Use) (sum int64) {
	for _, h := range g.Holdings {
		if h.Use == use {
			sum += h.Bytes.Or(0)
		}
	}
	return sum
}

// Event is something that happened to a job or a GPU.
type Event struct {
	At       time.Time
	JobID    string
	Severity Severity
	Text     string
	// FindingKey is set where the event is a finding being raised or getting worse.
	FindingKey string
	// Raised is that finding as it was then, for its advice and its places.
	Raised *Finding
}

// Job returns the job with this id, or nil.
func (s *State) Job(id string) *Job {
	for i := range s.Jobs {
		if s.Jobs[i].ID == id {
			return &s.Jobs[i]
		}
	}
	return nil
}

// IndexHosts speeds up Host, which a frame calls for each rank. Call it before the State is handed on.
func (s *State) IndexHosts() {
	s.hostPlaces = make(map[string]int, len(s.Hosts))
	for i := range s.Hosts {
		s.hostPlaces[s.Hosts[i].Name] = i
	}
}

// Host returns the host of this name, or nil.
func (s *State) Host(name string) *Host {
	if at := s.hostPlaces[name]; at < len(s.Hosts) && s.Hosts[at].Name == name {
		return &s.Hosts[at]
	}
	for i := range s.Hosts {
		if s.Hosts[i].Name == name {
			return &s.Hosts[i]
		}
	}
	return nil
}

// GPU returns a host's card, or nil.
func (s *State) GPU(host string, index int) *GPU {
	h := s.Host(host)
	if h == nil {
		return nil
	}
	for i := range h.GPUs {
		if h.GPUs[i].Index == index {
			return &h.GPUs[i]
		}
	}
	return nil
}
