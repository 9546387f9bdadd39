package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Site is the line to look at in a stack: its innermost frame outside the standard library and torch.
type Site struct {
	sample.Frame
	// From is the nearest frame of the user's own code, where the site lies in an installed package.
	From opt.Value[sample.Frame]
}

// Whereabouts is what a rank's stacks show. Its slices are never changed once made.
type Whereabouts struct {
	// Stack is the latest, and Site is its site. A rank that waits for its loader has the site of the worker.
	Stack    *sample.Stack
	Site     opt.Value[Site]
	InLoader bool
	Reads    Reads
	// StoodFor is the watched time since the site last changed.
	StoodFor time.Duration
	// Workers has the loader workers that were read lately, in pid order.
	Workers []WorkerStack
	// Top has the sites of about the last minute, the commonest first.
	Top []SiteShare
	// Mostly is the commonest site, but gives way only to one that leads it by more than chance would.
	Mostly opt.Value[Site]
	// Tallies has the last few minutes, the oldest first. Those of a job's ranks cover the same times.
	Tallies []Tally
}

// WorkerStack is where a loader worker is, without the frames that it inherited from its rank.
type WorkerStack struct {
	PID   int
	Stack *sample.Stack
	Reads Reads
}

// SiteShare is how much of its time a rank spends at a site.
type SiteShare struct {
	Site
	Percent int
}

// Tally counts where a rank was seen during one stretch of time.
type Tally struct {
	Reads int
	Sites map[Site]int
	// Loader counts those of the reads that were in its loader.
	Loader map[Site]int
	// UtilSum adds up its GPU's utilisation, in percent, over UtilLooks looks.
	UtilSum, UtilLooks int
}

// MostlyAt is where the rank spends most of its time.
func (r *Rank) MostlyAt() opt.Value[Site] {
	if r.RecalledSite != nil || r.Whereabouts == nil {
		return opt.FromPointer(r.RecalledSite)
	}
	return r.Whereabouts.Mostly
}

// SumTallies adds up several stretches.
func SumTallies(tallies []Tally) Tally {
	sum := Tally{Sites: map[Site]int{}, Loader: map[Site]int{}}
	for _, one := range tallies {
		sum.Reads += one.Reads
		for site, count := range one.Sites {
			sum.Sites[site] += count
		}
		for site, count := range one.Loader {
			sum.Loader[site] += count
		}
	}
	return sum
}

// LoaderReads is how many of the reads were in the loader.
func (t Tally) LoaderReads() int {
	reads := 0
	for _, count := range t.Loader {
		reads += count
	}
	return reads
}

// CommonestFirst orders sites by their counts, and equal ones by their place, so that the order is always the same.
func CommonestFirst(counts map[Site]int) []Site {
	return slices.SortedFunc(maps.Keys(counts), func(a, b Site) int {
		from := func(s Site) sample.Frame { return s.From.Or(sample.Frame{}) }
		return cmp.Or(cmp.Compare(counts[b], counts[a]), compareFrames(a.Frame, b.Frame), compareFrames(from(a), from(b)))
	})
}

func compareFrames(a, b sample.Frame) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Function, b.Function))
}

// Appearance is where a process was when some of its memory appeared. It is never changed once made.
type Appearance struct {
	At time.Time
	Position
	// Sites has one where the looks agree, two candidates where they leave it open, and else none.
	Sites []Site
	// Doing is known only where there is one site.
	Doing Doing
}

// Site returns the one site, if the looks agree on one. a may be nil.
func (a *Appearance) Site() opt.Value[Site] {
	if a == nil || len(a.Sites) != 1 {
		return opt.Value[Site]{}
	}
	return opt.Of(a.Sites[0])
}

// Doing is what a stack shows of the purpose of its line.
type Doing int

// What a process may be seen doing.
const (
	DoingUnknown Doing = iota
	Importing
	LoadingCheckpoint
	InBarrier
	GatheringObjects
	EmptyingCache
	StartingLoader
	Validating
)
