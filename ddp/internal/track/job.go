package track

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// job is what is tracked of one job, or of a lone process. What others may read is kept in its state.Job.
type job struct {
	state.Job
	clock      clock
	unwatched  time.Duration
	emptySince opt.Value[time.Time] // when its last rank went

	launches   []launch // the lowest rank's first; none while it has no ranks
	lastLaunch launch   // the first of launches, as last seen
	ranks      []*rank  // in rank order
	present    []*rank
	byProcess  map[*group.Rank]*rank

	mainGPUs map[slot]bool
	draws    map[*card]*draw // during this attempt
	// idleMilliWByModel is what the last of its cards to idle drew, by their name.
	idleMilliWByModel map[string]int

	printing printing
	meters   map[*card]meter

	// tallyBegan is when the ranks' open tallies of their sites did.
	tallyBegan time.Duration

	exits []exit
	// survived is the evidence of the latest death that a restart followed.
	survived string
	// known is what the recorders know of it, or nil.
	known *prior.Job
}

// launch is a group.Launch, of this look or an earlier one, with its host.
type launch struct {
	*group.Launch
	host *host
}

func (l launch) leaderLives() bool {
	return l.LeaderIsLauncher() && l.host.layout.Find(l.Leader.ID()) != nil
}

// jobID is the same in every invocation for as long as the launcher lives.
func jobID(l launch) string {
	identity := cmp.Or(l.Host.BootID, l.Host.Name) + " " + l.Key
	if l.host.last.Origin == sample.FromGPULog {
		identity += l.host.last.Time.UTC().String()
	}
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:4])
}

func byJobStart(a, b *job) int {
	return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Program.PID, b.Program.PID))
}

func (j *job) hosts() []*host {
	if len(j.launches) == 0 {
		return []*host{j.lastLaunch.host}
	}
	return list.Map(j.launches, func(l launch) *host { return l.host })
}

// everyLaunch includes those whose ranks are all gone, since their launchers may start new ones.
func (j *job) everyLaunch() []launch {
	launches := append(slices.Clone(j.launches), j.lastLaunch)
	for _, r := range j.ranks {
		if r.Gone {
			launches = append(launches, r.launch())
		}
	}
	return slices.Compact(launches)
}

func (j *job) findPresent() {
	j.present = j.present[:0]
	for _, r := range j.ranks {
		r.Unreachable = r.host.err != ""
		if r.Present() {
			j.present = append(j.present, r)
		} else {
			r.forget()
		}
	}
}

// measure brings the job's figures up to this look.
func (j *job) measure(at state.Moment) {
	j.countUnwatched(at)
	j.assignMemory()
	for _, r := range j.present {
		r.measure(at)
		if r.Fullest.Known() && !j.WarmUntil.Known() {
			j.beginWarmUp(r, at)
		}
	}
	j.WarmedUp = j.PastWarmUp(at.Watched)
	state.ComparePeers(list.Map(j.present, func(r *rank) *state.Rank { return &r.Rank }))
	j.measureEnergy()
	j.followStacks(at)
	j.findStrays()
	j.findMissing()
	j.findRemnants()
	j.followOutput(at)
}

// beginWarmUp takes a rank that already held memory when it was first seen to have done so from its start.
func (j *job) beginWarmUp(r *rank, at state.Moment) {
	until := at.Watched + threshold.WarmUp
	started := r.process.Process.Started
	if !started.IsZero() && (at.First || at.Gap) {
		until -= at.Now.Sub(started)
	}
	j.WarmUntil = opt.Of(until)
}

// countUnwatched lets warm-up pass in a gap too, although the watched clock stands still there.
func (j *job) countUnwatched(at state.Moment) {
	unwatched := at.Elapsed - at.Watched
	if until, known := j.WarmUntil.Get(); known && at.Gap && until > at.Watched {
		j.WarmUntil = opt.Of(max(until-(unwatched-j.unwatched), at.Watched))
	}
	j.unwatched = unwatched
}

// gather completes the state.Job.
func (j *job) gather() {
	j.Phase = j.phase()
	j.Ranks = slices.Grow(j.Ranks[:0], len(j.ranks))
	for _, r := range j.ranks {
		j.Ranks = append(j.Ranks, r.Rank)
	}
}

func (j *job) phase() state.Phase {
	isOrphaned := func(l launch) bool { return l.Orphaned || len(l.Ranks) == 0 }
	lives := func(r *rank) bool { return !r.Defunct() }
	holdsNothingYet := func(r *rank) bool { return r.Bytes == opt.Of[int64](0) && !r.PeakBytes.Known() }
	switch {
	case j.End != nil:
		return state.Ended
	case slices.ContainsFunc(j.launches, isOrphaned), len(j.present) > 0 && !slices.ContainsFunc(j.present, lives):
		return state.Orphaned
	case len(j.launches) == 0 || slices.ContainsFunc(j.present, holdsNothingYet):
		return state.Starting
	}
	return state.Running
}
