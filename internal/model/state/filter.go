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

type cardKey struct {
	host  string
	index int
}

// Apply returns the part of s that passes. Jobs stay whole, since a rank is judged against all its peers.
// Narrowing to a job or a user keeps every GPU, but only the findings of those that their jobs use.
func (f Filter) Apply(s *State) *State {
	f.Mine = f.Mine && slices.ContainsFunc(s.Hosts, func(h Host) bool { return h.ViewerUID != 0 })
	if f.KeepsAll() {
		return s
	}
	out := *s
	out.Hosts = slices.Clone(s.Hosts)
	cards := map[cardKey]bool{}
	for i := range out.Hosts {
		h := &out.Hosts[i]
		h.GPUs = list.Filter(h.GPUs, func(g GPU) bool { return f.KeepsGPU(g.GPU) })
		for _, g := range h.GPUs {
			cards[cardKey{h.Name, g.Index}] = true
		}
	}
	named := f.namedJobs(s)
	jobs, used := map[string]bool{}, map[cardKey]bool{}
	out.Jobs = list.Filter(s.Jobs, func(j Job) bool {
		if !f.Owns(s.hostOf(j), j.User, j.UID.Or(-1)) || len(f.Jobs) > 0 && !named[j.ID] {
			return false
		}
		touched := out.cardsOf(j)
		for _, card := range touched {
			used[card] = true
		}
		jobs[j.ID] = len(f.GPUs) == 0 || slices.ContainsFunc(touched, func(card cardKey) bool { return cards[card] })
		return jobs[j.ID]
	})
	everyones := len(f.Jobs) == 0 && f.User == "" && !f.Mine
	keepsCard := func(p Place) bool {
		card := cardKey{p.Host, p.GPU.Or(-1)}
		return cards[card] && (everyones || used[card])
	}
	keepsPlace := func(p Place) bool { return len(f.GPUs) == 0 || !p.GPU.Known() || cards[cardKey{p.Host, p.GPU.Or(-1)}] }
	passes := func(finding Finding) bool {
		isNowhere := len(finding.Where) == 0
		if finding.Traits.OfGPU {
			return isNowhere || slices.ContainsFunc(finding.Where, keepsCard)
		}
		return jobs[finding.JobID] && (isNowhere || slices.ContainsFunc(finding.Where, keepsPlace))
	}
	out.Findings = list.Filter(s.Findings, passes)
	out.Cleared = list.Filter(s.Cleared, passes)
	out.Events = list.Filter(s.Events, func(e Event) bool { return jobs[e.JobID] || e.JobID == "" && everyones })
	for _, h := range out.Hosts {
		for i := range h.GPUs {
			h.GPUs[i].Holdings = list.Filter(h.GPUs[i].Holdings, func(held Holding) bool {
				return everyones || jobs[held.JobID] || len(f.Jobs) == 0 && held.Program != nil && f.Owns(h.Host, held.Program.User, held.Program.UID)
			})
		}
	}
	return &out
}

func (s *State) cardsOf(j Job) []cardKey {
	var cards []cardKey
	for _, r := range j.Ranks {
		for _, index := range r.GPUs {
			cards = append(cards, cardKey{r.Host, index})
		}
	}
	for _, h := range s.Hosts {
		for _, g := range h.GPUs {
			if slices.ContainsFunc(g.Holdings, func(held Holding) bool { return held.JobID == j.ID }) {
				cards = append(cards, cardKey{h.Name, g.Index})
			}
		}
	}
	return cards
}

func (s *State) hostOf(j Job) sample.Host {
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
