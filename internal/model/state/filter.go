package state

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Filter narrows a State. The zero Filter keeps everything.
type Filter struct {
	// Jobs keeps those that any entry names: by a label, the start of an id, a pid, a Slurm job id or a part of the command.
	Jobs []string
	// User is a name or a uid.
	User string
	// Mine keeps the jobs of whoever took the Samples, which for root is all.
	Mine bool
	// GPUs are indices, bus ids or the starts of UUIDs.
	GPUs []string
}

// KeepsAll is true of the zero Filter.
func (f Filter) KeepsAll() bool {
	return len(f.Jobs) == 0 && f.User == "" && !f.Mine && len(f.GPUs) == 0
}

// Owns reports whether a process of a host passes User and Mine.
func (f Filter) Owns(host sample.Host, user string, uid int) bool {
	return (f.User == "" || f.User == user || f.User == strconv.Itoa(uid)) && (!f.Mine || host.ViewerUID == 0 || host.ViewerUID == uid)
}

// NamesGPU reports whether id is a card's index, its bus id or the start of its UUID.
func NamesGPU(id string, g sample.GPU) bool {
	const minBusIDLength = len("00:00.0")
	return id == strconv.Itoa(g.Index) ||
		strings.HasPrefix(id, "GPU-") && strings.HasPrefix(strings.ToLower(g.UUID), strings.ToLower(id)) ||
		len(id) >= minBusIDLength && strings.HasSuffix(strings.ToLower(g.BusID), strings.ToLower(id))
}

// KeepsGPU reports whether a card passes GPUs.
func (f Filter) KeepsGPU(g sample.GPU) bool {
	return len(f.GPUs) == 0 || slices.ContainsFunc(f.GPUs, func(id string) bool { return NamesGPU(id, g) })
}

// Apply returns the part of s that passes. Jobs stay whole, since a rank is judged against all its peers.
// Narrowing to a job or a user keeps every GPU, but only the findings of those that their jobs use.
func (f Filter) Apply(s *State) *State {
	n := f.narrowing(s)
	if n.KeepsAll() {
		return s
	}
	out := *s
	out.Jobs = list.Filter(s.Jobs, func(j Job) bool { return n.jobs[j.ID] != nil })
	out.Findings = list.Filter(s.Findings, n.keepsFinding)
	out.Cleared = list.Filter(s.Cleared, n.keepsFinding)
	out.Events = list.Filter(s.Events, func(e Event) bool { return n.jobs[e.JobID] != nil || e.JobID == "" && n.isOfEveryone() })
	out.Hosts = list.Map(s.Hosts, n.host)
	return &out
}

// Findings returns those that Apply would keep, without its copy of every GPU.
func (f Filter) Findings(s *State) []Finding {
	if len(s.Findings) == 0 { // as on most looks
		return nil
	}
	n := f.narrowing(s)
	if n.KeepsAll() {
		return s.Findings
	}
	return list.Filter(s.Findings, n.keepsFinding)
}

// narrowing is a Filter at work on one State.
type narrowing struct {
	Filter
	state *State
	jobs  map[string]*Job // that pass, by id
}

func (f Filter) narrowing(s *State) narrowing {
	f.Mine = f.Mine && slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.ViewerUID != 0 })
	n := narrowing{Filter: f, state: s}
	if f.KeepsAll() {
		return n
	}
	n.jobs = map[string]*Job{}
	named := f.namedJobs(s)
	for i := range s.Jobs {
		j := &s.Jobs[i]
		isNamed := len(f.Jobs) == 0 || named[j.ID]
		if isNamed && f.Owns(s.hostOf(j), j.User, j.UID.Or(-1)) && n.isOnKeptGPU(j) {
			n.jobs[j.ID] = j
		}
	}
	return n
}

func (f Filter) isOfEveryone() bool { return len(f.Jobs) == 0 && f.User == "" && !f.Mine }

func (n narrowing) isOnKeptGPU(j *Job) bool {
	if len(n.GPUs) == 0 {
		return true
	}
	isUsed := func(g GPU) bool { return n.KeepsGPU(g.GPU) && j.uses(&g) }
	return slices.ContainsFunc(n.state.Hosts, func(h Host) bool { return slices.ContainsFunc(h.GPUs, isUsed) })
}

// uses reports whether the job holds something on a card, or a rank has had it as its own.
func (j *Job) uses(g *GPU) bool {
	return slices.ContainsFunc(g.Holdings, func(held Holding) bool { return held.JobID == j.ID }) ||
		j.AnyRank(func(r *Rank) bool { return r.Host == g.Host && slices.Contains(r.GPUs, g.Index) })
}

func (n narrowing) keepsFinding(f Finding) bool {
	isNowhere := len(f.Where) == 0
	if f.Traits.OfGPU {
		return isNowhere || slices.ContainsFunc(f.Where, n.concernsCard)
	}
	keepsPlace := func(p Place) bool { return len(n.GPUs) == 0 || !p.GPU.Known() || n.keptGPU(p) != nil }
	return n.jobs[f.JobID] != nil && (isNowhere || slices.ContainsFunc(f.Where, keepsPlace))
}

// keptGPU returns the card of a place if it passes, or else nil.
func (n narrowing) keptGPU(p Place) *GPU {
	g := n.state.GPU(p.Host, p.GPU.Or(-1))
	if g == nil || !n.KeepsGPU(g.GPU) {
		return nil
	}
	return g
}

// concernsCard is true of a kept card that a kept job uses, and of any kept card unless a job or user is named.
func (n narrowing) concernsCard(p Place) bool {
	g := n.keptGPU(p)
	if g == nil {
		return false
	}
	for _, j := range n.jobs {
		if j.uses(g) {
			return true
		}
	}
	return n.isOfEveryone()
}

// host returns a copy with the GPUs and holdings that pass.
func (n narrowing) host(h Host) Host {
	keepsHolding := func(held Holding) bool {
		isOwned := len(n.Jobs) == 0 && held.Program != nil && n.Owns(h.Host, held.Program.User, held.Program.UID)
		return n.isOfEveryone() || n.jobs[held.JobID] != nil || isOwned
	}
	h.GPUs = slices.DeleteFunc(slices.Clone(h.GPUs), func(g GPU) bool { return !n.KeepsGPU(g.GPU) })
	for i := range h.GPUs {
		h.GPUs[i].Holdings = list.Filter(h.GPUs[i].Holdings, keepsHolding)
	}
	return h
}

func (s *State) hostOf(j *Job) sample.Host {
	for _, h := range s.Hosts {
		if len(j.Ranks) == 0 || h.Name == j.Ranks[0].Host {
			return h.Host
		}
	}
	return sample.Host{}
}

// namedJobs returns the ids of the jobs that Jobs names. An entry that fits a job exactly is no part of another's command.
func (f Filter) namedJobs(s *State) map[string]bool {
	named := map[string]bool{}
	for _, name := range f.Jobs {
		fits := resembles
		if slices.ContainsFunc(s.Jobs, func(j Job) bool { return isExactly(name, j) }) {
			fits = isExactly
		}
		for _, j := range s.Jobs {
			named[j.ID] = named[j.ID] || fits(name, j)
		}
	}
	return named
}

func isExactly(name string, j Job) bool {
	pid, err := strconv.Atoi(name)
	return name != "" && (strings.EqualFold(name, j.Label) || name == j.ID || name == j.SlurmJob ||
		err == nil && (j.LauncherPID.Or(-1) == pid || j.AnyRank(func(r *Rank) bool { return r.PID.Or(-1) == pid })))
}

func resembles(name string, j Job) bool {
	const minPartLength = 3 // anything shorter is meant as a label
	return len(name) >= minPartLength && (strings.HasPrefix(j.ID, name) || strings.Contains(j.Command, name))
}
