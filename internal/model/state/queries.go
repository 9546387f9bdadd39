package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// IsOtherProcess reports whether a holding is listed apart from the jobs. A rank's empty rows are not.
func (s *State) IsOtherProcess(held Holding) bool {
	if held.Use != Other || !held.PID.Known() {
		return false
	}
	j := s.Job(held.JobID)
	return j == nil || j.Lone || held.Bytes != opt.Of[int64](0)
}

// EveryFinding returns all that was raised, the worst first.
func (s *State) EveryFinding() []Finding {
	all := slices.Concat(s.Findings, s.Cleared)
	slices.SortStableFunc(all, WorstFirst)
	return all
}

// Unreadable reports whether a host or a GPU could not be read.
func (s *State) Unreadable() bool {
	return slices.ContainsFunc(s.Hosts, func(h Host) bool {
		return h.Err != "" || slices.ContainsFunc(h.GPUs, func(g GPU) bool { return g.Err != "" })
	})
}

// IsFree reports whether a job could have a card to itself. One that cannot be read is never free.
func (s *State) IsFree(g *GPU) bool {
	host := s.Host(g.Host)
	isRead := host != nil && host.Err == "" && !g.Denied
	return isRead && g.isEmpty() && !s.HasCriticalFault(g)
}

// HasCriticalFault reports whether a card is unfit for work, however empty it is.
func (s *State) HasCriticalFault(g *GPU) bool {
	isThisCard := func(place Place) bool { return place.Host == g.Host && place.GPU == opt.Of(g.Index) }
	return slices.ContainsFunc(s.Findings, func(f Finding) bool {
		return f.Traits.OfGPU && f.Severity == Critical && slices.ContainsFunc(f.Where, isThisCard)
	})
}

// Note is what a finding says of one rank.
type Note struct {
	Severity Severity
	Kind     Kind
	Traits   Traits
	Place
}

// Notes finds what findings say of each rank, however many ranks and findings there are.
type Notes struct {
	byRank     map[rankKey][]Note
	byCard     map[cardKey][]Note
	bySlowCard map[cardKey]Note
}

type rankKey struct {
	job  string
	rank int
}

// NotesOf indexes findings, which must be in order of importance.
func NotesOf(findings []Finding) Notes {
	notes := Notes{map[rankKey][]Note{}, map[cardKey][]Note{}, map[cardKey]Note{}}
	for _, f := range findings {
		for _, place := range f.Where {
			if place.Note != "" {
				notes.add(f.JobID, Note{f.Severity, f.Kind, f.Traits, place})
			}
		}
	}
	return notes
}

func (n Notes) add(jobID string, note Note) {
	if note.Traits.OfGPU {
		card := cardKey{note.Host, note.GPU.Or(0)}
		n.byCard[card] = append(n.byCard[card], note)
		return
	}
	if note.Lags != 0 {
		n.bySlowCard[cardKey{note.Host, note.GPU.Or(0)}] = note
	}
	rank := rankKey{jobID, note.Rank.Or(0)}
	repeated := slices.ContainsFunc(n.byRank[rank], func(other Note) bool { return other.Kind == note.Kind })
	if !repeated {
		n.byRank[rank] = append(n.byRank[rank], note)
	}
}

// Of returns the notes on a rank and on its GPUs, the worst first.
func (n Notes) Of(j *Job, r *Rank) []Note {
	notes := slices.Clone(n.byRank[rankKey{j.ID, r.Number}])
	for _, index := range r.GPUs {
		if !r.Gone {
			notes = append(notes, n.OfGPU(r.Host, index)...)
		}
	}
	slices.SortStableFunc(notes, func(a, b Note) int { return cmp.Compare(b.Severity, a.Severity) })
	return notes
}

// OfGPU returns the notes on a card.
func (n Notes) OfGPU(host string, index int) []Note { return n.byCard[cardKey{host, index}] }

// OfSlowGPU returns the note that says in which figures a card is behind its peers. Without one, its Lags are empty.
func (n Notes) OfSlowGPU(host string, index int) Note { return n.bySlowCard[cardKey{host, index}] }

// LastSeen is when the job ended, or else when one of its hosts was last read.
func (s *State) LastSeen(j *Job) time.Time {
	if j.End != nil {
		return j.End.At
	}
	var last time.Time
	for _, h := range s.Hosts {
		runsThere := slices.ContainsFunc(j.Ranks, func(r Rank) bool { return r.Host == h.Name })
		if runsThere && h.SampledAt.After(last) {
			last = h.SampledAt
		}
	}
	if last.IsZero() || last.After(s.Time) {
		return s.Time
	}
	return last
}

// LongIdle is how long a rank was seen to hold memory without computing, once that is long enough to be worth a word.
func (s *State) LongIdle(j *Job, r *Rank) (idle time.Duration, isLong bool) {
	const minIdle = 10 * time.Minute
	if r.IdleSince.IsZero() || !r.Present() {
		return 0, false
	}
	idle = s.LastSeen(j).Sub(r.IdleSince)
	return idle, idle >= minIdle
}
