package state

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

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

// SortedGPUs returns the rank's own GPUs in NVML's order. It is never nil.
func (r Rank) SortedGPUs() []int {
	return slices.Compact(append([]int{}, slices.Sorted(slices.Values(r.GPUs))...))
}

// Note is what a finding says of one rank.
type Note struct {
	Severity Severity
	Kind     Kind
	Place
}

// Notes finds what findings say of each rank, however many ranks and findings there are.
type Notes struct {
	byRank map[rankKey][]Note
	byCard map[cardKey][]Note
}

type rankKey struct {
	job  string
	rank int
}

// NotesOf indexes findings, which must be in order of importance.
func NotesOf(findings []Finding) Notes {
	notes := Notes{map[rankKey][]Note{}, map[cardKey][]Note{}}
	for _, f := range findings {
		for _, place := range f.Where {
			note := Note{f.Severity, f.Kind, place}
			switch key := (rankKey{f.JobID, place.Rank.Or(0)}); {
			case place.Note == "":
			case f.Kind == KindHeadroom || f.Kind == KindGPUFault:
				card := cardKey{place.Host, place.GPU.Or(0)}
				notes.byCard[card] = append(notes.byCard[card], note)
			case !slices.ContainsFunc(notes.byRank[key], func(n Note) bool { return n.Kind == f.Kind }):
				notes.byRank[key] = append(notes.byRank[key], note)
			}
		}
	}
	return notes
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

// Models gives "8 x H100 80GB HBM3", with the sign that the caller can draw.
func (s *State) Models(times string) string {
	var names []string
	counts := map[string]int{}
	for _, h := range s.Hosts {
		for _, g := range h.GPUs {
			name := strings.TrimPrefix(g.Name, "NVIDIA ")
			if counts[name]++; counts[name] == 1 {
				names = append(names, name)
			}
		}
	}
	for i, name := range names {
		names[i] = strconv.Itoa(counts[name]) + " " + times + " " + cmp.Or(name, "GPU")
	}
	return strings.Join(names, ", ")
}
