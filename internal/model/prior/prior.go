// Package prior holds what one tracker can hand to another on the same host: what only watching tells of a job.
// Like a State, a Knowledge is never changed once it is handed on.
package prior

import (
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// JobName may begin a finding's Summary, in place of its job's name.
const JobName = "{job}"

// clockSlack is how far a recorder's look may lie after that of a tracker that reads of it.
const clockSlack = 30 * time.Second

// Knowledge is what the recorders of one host know.
type Knowledge struct {
	Jobs []Job
	// GPUs has only those with a finding.
	GPUs []GPU
	// Runs are the user's on this host, in the order of their ends. They outlast a reboot.
	Runs []*state.Run
}

// Watch says how long something has been watched, and until when what was seen may be believed.
type Watch struct {
	// Since is when its recorder's knowledge begins, and so also tells one recorder from another.
	Since      time.Time
	SeenAt     time.Time
	FreshUntil time.Time
}

// Reached is false while history is played that lies before the Watch's latest look.
func (w Watch) Reached(now time.Time) bool { return now.Add(clockSlack).After(w.SeenAt) }

// Fresh reports whether its recorder has looked lately.
func (w Watch) Fresh(now time.Time) bool { return w.Reached(now) && now.Before(w.FreshUntil) }

// Outranks reports whether its recorder knows more than one whose knowledge begins at since.
func (w Watch) Outranks(since, now time.Time) bool { return w.Fresh(now) && w.Since.Before(since) }

// Job is a job or a lone process. An ended job is kept for its letter.
type Job struct {
	Watch
	ID, Label string
	EndedAt   time.Time // zero while it runs
	Ranks     []Rank
	Readings  []Reading
	Findings  []Finding
	Openings  []Opening
	Pace      Pace
}

// Pace is what of a job's progress takes longer than one look to measure.
type Pace struct {
	SecondsPerStep opt.Value[float64]
	EpochTime      opt.Value[time.Duration]
}

// Rank is one rank of a Job.
type Rank = state.RunRank

// Reading is what of a present rank takes longer than one look to measure.
type Reading struct {
	Process                 sample.ProcessID
	UtilPercent, CPUPercent opt.Value[int]
	HostRAMBytes            opt.Value[int64]
	BusyOnHost              bool
	IdleSince               time.Time
	Site                    opt.Value[state.Site]
}

// GPU is one card.
type GPU struct {
	Watch
	Index    int
	Findings []Finding
}

// Finding is one that stands. Its Key is without its job's id or its host's name.
type Finding struct {
	state.Finding
	// SizesBytes has, for each of Where, what that rank held, so that a look can tell if it has let go.
	SizesBytes []opt.Value[int64]
	// Position is where its job's counter stood, so that a look can tell if that has moved.
	Position state.Position
}

// Of returns what a State of one host knows.
func Of(s *state.State, freshFor time.Duration) *Knowledge {
	watch := Watch{Since: s.Since, SeenAt: s.Time, FreshUntil: s.Time.Add(freshFor)}
	k := &Knowledge{}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		known := Job{Watch: watch, ID: j.ID, Label: j.Label, Ranks: list.Map(j.Ranks, RankOf), Openings: openingsOf(j)}
		progress, _ := j.Progress.Get()
		known.Pace = Pace{progress.SecondsPerStep, progress.EpochTime}
		if j.End != nil {
			known.EndedAt = j.End.At
		}
		for r := range j.PresentRanks {
			if r.Program != nil {
				known.Readings = append(known.Readings, readingOf(r))
			}
		}
		for _, f := range s.Findings {
			if j.End == nil && f.JobID == j.ID && !f.Traits.OfGPU {
				known.Findings = append(known.Findings, findingOf(f, j))
			}
		}
		k.Jobs = append(k.Jobs, known)
	}
	for _, h := range s.Hosts {
		for _, g := range h.GPUs {
			known := GPU{Watch: watch, Index: g.Index}
			for _, f := range s.Findings {
				if f.Traits.OfGPU && len(f.Where) > 0 && f.Where[0].GPU == opt.Of(g.Index) {
					known.Findings = append(known.Findings, findingOf(f, &state.Job{}))
				}
			}
			if len(known.Findings) > 0 {
				k.GPUs = append(k.GPUs, known)
			}
		}
	}
	return k
}

// RankOf returns what is handed on of a rank.
func RankOf(r state.Rank) Rank {
	known := Rank{Number: r.Number, PeakBytes: r.PeakBytes}
	if r.Program != nil {
		known.Process = opt.Of(r.Program.ProcessID)
	}
	return known
}

func readingOf(r *state.Rank) Reading {
	return Reading{r.Program.ProcessID, r.UtilPercent, r.CPUPercent, r.HostRAMBytes, r.BusyOnHost, r.IdleSince, r.MostlyAt()}
}

func findingOf(f state.Finding, j *state.Job) Finding {
	_, f.Key, _ = strings.Cut(f.Key, "/")
	f.JobID = ""
	sizeAt := func(place state.Place) opt.Value[int64] {
		r := RankAt(j, place)
		switch {
		case r == nil:
			return opt.Value[int64]{}
		case f.Traits.OfHostRAM:
			return r.RAMUsedBytes
		}
		return r.SizeBytes
	}
	return Finding{f, list.Map(f.Where, sizeAt), j.Position()}
}

// RankAt returns the present rank that a place names, if it still has the same process, or else nil.
func RankAt(j *state.Job, place state.Place) *state.Rank {
	for r := range j.PresentRanks {
		if r.PID == place.PID && (r.PID.Known() || r.Number == place.Rank.Or(r.Number)) {
			return r
		}
	}
	return nil
}

// RankOfProcess returns the job's rank that is the same process as r.
func (j Job) RankOfProcess(r Rank) (Rank, bool) {
	at := slices.IndexFunc(j.Ranks, func(own Rank) bool { return r.Process.Known() && own.Process == r.Process })
	if at < 0 {
		return Rank{}, false
	}
	return j.Ranks[at], true
}

// SharesProcess reports whether one of ranks is among the job's. A lone process is never the same as a job.
func (j Job) SharesProcess(lone bool, ranks []Rank) bool {
	return lone == (j.Label == "") && j.hasAnyOf(ranks)
}

func (j Job) hasAnyOf(ranks []Rank) bool {
	return slices.ContainsFunc(ranks, func(r Rank) bool {
		_, shared := j.RankOfProcess(r)
		return shared
	})
}
