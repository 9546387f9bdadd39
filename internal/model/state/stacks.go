package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Outline is a stack with the frames of torch and the standard library folded. It is never changed once made.
type Outline struct {
	Whole *sample.Stack
	// Frames are those outside torch and the standard library, the innermost first.
	Frames []sample.Frame
	// Callee is the function of torch that the innermost of them calls. Its line is left out, as a detail.
	Callee opt.Value[sample.Frame]
	// InLoader is of a rank. Idle is of a loader worker that waits for work.
	InLoader, Idle bool
}

func (o *Outline) equal(other *Outline) bool {
	return o == other || o.Callee == other.Callee && o.Idle == other.Idle && slices.Equal(o.Frames, other.Frames)
}

// Reads are the last few of one process, the latest first. Those that it has not had are nil.
type Reads [5]*Outline

// With returns them with one more.
func (r Reads) With(latest *Outline) Reads {
	next := Reads{latest}
	copy(next[1:], r[:])
	return next
}

// Count is how many there are.
func (r Reads) Count() int { return len(list.Filter(r[:], func(o *Outline) bool { return o != nil })) }

func (r Reads) timesSeen(outline *Outline) int {
	return len(list.Filter(r[:], func(o *Outline) bool { return o != nil && o.equal(outline) }))
}

// Quoted is the latest that was seen twice, since a single read may be torn. Failing that, it is the latest.
func (r Reads) Quoted() *Outline {
	for _, outline := range r[:r.Count()] {
		if r.timesSeen(outline) > 1 {
			return outline
		}
	}
	return r[0]
}

// differ allows for one torn read among several that agree.
func (r Reads) differ() bool {
	agreeing := r.timesSeen(r.Quoted())
	return r.Count()-agreeing > min(agreeing-1, 1)
}

// Stacks is where a job's ranks are.
type Stacks struct {
	Groups []StackGroup // the smallest first
	// Unread are the living ranks that are in no group.
	Unread []*Rank
	// Moving is true where most ranks were seen at several places, so that the groups are an accident of the moment.
	Moving bool
	// Past is true where no rank is being read, and the groups are of the last stacks that were.
	Past bool
}

// StackGroup is the ranks that have one Outline.
type StackGroup struct {
	*Outline
	Ranks []*Rank
	// StoodFor is how long all of them are known to have been there.
	StoodFor opt.Value[time.Duration]
	Workers  []WorkerGroup // those at work first, and then the smallest
}

// WorkerGroup is the loader workers, of a StackGroup's ranks, that have one Outline.
type WorkerGroup struct {
	*Outline
	PIDs []int
	// Ranks has the number of each one's rank.
	Ranks []int
}

// minStand is the least stand worth telling. It is longer than a single look watches, which cannot know how long.
const minStand = 10 * time.Second

// StacksOf groups a job's ranks by stack.
func (s *State) StacksOf(j *Job) Stacks {
	out := Stacks{Past: !j.AnyRank(func(r *Rank) bool { return r.Whereabouts != nil })}
	stalledFor := s.stalledInPlace(j)
	read, moving := 0, 0
	for i := range j.Ranks {
		r := &j.Ranks[i]
		seen := r.Whereabouts
		if out.Past {
			seen = r.LastWhereabouts
		}
		if seen == nil || seen.Reads.Count() == 0 {
			if !r.Gone {
				out.Unread = append(out.Unread, r)
			}
			continue
		}
		read++
		stood := seen.StoodFor
		if progress, known := j.Progress.Get(); known { // a line that takes most of each step looks like a stand
			stood = min(stood, s.Time.Sub(progress.At))
		}
		stood = max(stood, stalledFor)
		if seen.Reads.differ() {
			moving++
			stood = 0
		}
		out.add(r, seen, stood)
	}
	out.Moving = 2*moving > read
	slices.SortStableFunc(out.Groups, func(a, b StackGroup) int {
		return cmp.Or(cmp.Compare(len(a.Ranks), len(b.Ranks)), list.TrueFirst(a.InLoader, b.InLoader))
	})
	for _, group := range out.Groups {
		slices.SortStableFunc(group.Workers, func(a, b WorkerGroup) int {
			return cmp.Or(list.TrueFirst(!a.Idle, !b.Idle), cmp.Compare(len(a.PIDs), len(b.PIDs)))
		})
	}
	return out
}

func (s *Stacks) add(r *Rank, seen *Whereabouts, stood time.Duration) {
	outline := seen.Reads.Quoted()
	at := slices.IndexFunc(s.Groups, func(g StackGroup) bool { return g.equal(outline) })
	if at < 0 {
		at = len(s.Groups)
		s.Groups = append(s.Groups, StackGroup{Outline: outline, StoodFor: opt.Of(stood)})
	}
	group := &s.Groups[at]
	group.Ranks = append(group.Ranks, r)
	stood = min(stood, group.StoodFor.Or(0))
	group.StoodFor = opt.If(stood, stood >= minStand)
	for _, worker := range seen.Workers {
		group.addWorker(r, worker)
	}
}

func (g *StackGroup) addWorker(r *Rank, worker WorkerStack) {
	outline := worker.Reads.Quoted()
	if outline == nil {
		return
	}
	at := slices.IndexFunc(g.Workers, func(w WorkerGroup) bool { return w.equal(outline) })
	if at < 0 {
		at = len(g.Workers)
		g.Workers = append(g.Workers, WorkerGroup{Outline: outline})
	}
	g.Workers[at].PIDs = append(g.Workers[at].PIDs, worker.PID)
	g.Workers[at].Ranks = append(g.Workers[at].Ranks, r.Number)
}

// stalledInPlace is the length of a stall whose suspects are still at the sites that it names, and else zero.
// A recorder may have seen it begin, long before this tracker did.
func (s *State) stalledInPlace(j *Job) time.Duration {
	hasLeft := func(place Place) bool {
		return !place.Site.Known() || !j.AnyRank(func(r *Rank) bool {
			return r.Host == place.Host && r.PID == place.PID && r.Whereabouts != nil && r.Whereabouts.Site == place.Site
		})
	}
	for _, f := range s.Findings {
		if f.JobID == j.ID && f.Traits.StandsStill && !f.Began.IsZero() && len(f.Where) > 0 && !slices.ContainsFunc(f.Where, hasLeft) {
			return s.Time.Sub(f.Began)
		}
	}
	return 0
}

// Frames returns each frame of the groups and their workers once.
func (s Stacks) Frames() []sample.Frame {
	var frames []sample.Frame
	for _, group := range s.Groups {
		frames = append(frames, group.Frames...)
		for _, workers := range group.Workers {
			frames = append(frames, workers.Frames...)
		}
	}
	slices.SortFunc(frames, compareFrames)
	return slices.Compact(frames)
}

// SourceLines has the text of the lines that frames name, where that could be read.
type SourceLines map[sample.Frame]string

// ReadSource reads the lines of a job's frames from its files. It may take a second.
type ReadSource func(*Job, []sample.Frame) SourceLines
