package state

import (
	"cmp"
	"slices"
)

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

type cardKey struct {
	host  string
	index int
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
