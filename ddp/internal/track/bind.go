package track

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

type processKey struct {
	host *host
	id   sample.ProcessID
}

type launchKey struct {
	host *host
	key  string
}

// index finds what was tracked before the hosts were grouped anew.
type index struct {
	jobs  map[launchKey]*job
	ranks map[processKey]*rank
}

func (x index) rankOf(l launch, process *group.Rank) *rank {
	return x.ranks[processKey{l.host, process.Process.ID()}]
}

// bind matches the hosts' fresh launches with the jobs and ranks that are tracked, so that history follows the
// process, and a rank's number across a restart.
func (t *Tracker) bind() {
	tracked := t.index()
	for _, j := range t.live {
		j.launches = nil
	}
	var begun []*job
	for _, launches := range t.launchesByJob() {
		j := tracked.unclaimedJob(launches)
		if j == nil {
			j = t.newJob(launches[0])
			begun = append(begun, j)
			t.live = append(t.live, j)
		}
		j.launches = launches
	}
	// Every known process is placed first, so that no job gives away a rank that has moved to another.
	for _, j := range t.live {
		j.describe(t.now)
		j.keepKnownRanks(tracked)
	}
	for _, j := range t.live {
		t.takeNewRanks(j, slices.Contains(begun, j))
	}
	t.forgetMistakenJobs()
	t.matchKnown()
	slices.SortStableFunc(begun, byJobStart)
	for _, j := range begun {
		t.welcome(j)
	}
}

func (t *Tracker) index() index {
	x := index{map[launchKey]*job{}, map[processKey]*rank{}}
	for _, j := range t.live {
		for _, l := range j.everyLaunch() {
			x.jobs[launchKey{l.host, l.Key}] = j
		}
		for _, r := range j.ranks {
			if !r.Gone {
				x.ranks[processKey{r.host, r.processID()}] = r
			}
		}
	}
	return x
}

func (t *Tracker) launchesByJob() [][]launch {
	var all []*group.Launch
	for _, h := range t.hosts {
		if h.layout.Grouping != nil {
			all = append(all, h.layout.Launches...)
		}
	}
	withHost := func(l *group.Launch) launch { return launch{l, t.byName[l.Host.Name]} }
	return list.Map(group.Join(all), func(launches []*group.Launch) []launch { return list.Map(launches, withHost) })
}

// unclaimedJob returns the job that had one of these launches, or else one of their processes.
func (x index) unclaimedJob(launches []launch) *job {
	for _, l := range launches {
		j := x.jobs[launchKey{l.host, l.Key}]
		if j != nil && j.launches == nil {
			return j
		}
	}
	for _, l := range launches {
		for _, process := range l.Ranks {
			r := x.rankOf(l, process)
			if r != nil && r.job.launches == nil && r.job.Lone == l.Lone {
				return r.job
			}
		}
	}
	return nil
}

func (t *Tracker) newJob(first launch) *job {
	return &job{
		Job:      state.Job{ID: t.unusedID(jobID(first)), Lone: first.Lone, Origin: first.host.last.Origin, History: figure.NewHistory(figure.OfJob)},
		mainGPUs: map[slot]bool{}, draws: map[*card]*draw{}, idleMilliWByModel: map[string]int{}, meters: map[*card]meter{},
	}
}

// unusedID keeps apart a job and an earlier one under the same long-lived parent.
func (t *Tracker) unusedID(base string) string {
	known := slices.Concat(t.live, t.ended)
	id := base
	for serial := 2; slices.ContainsFunc(known, func(j *job) bool { return j.ID == id }); serial++ {
		id = fmt.Sprintf("%s-%d", base, serial)
	}
	return id
}

// forgetMistakenJobs drops each job whose processes all turned out to be something else.
func (t *Tracker) forgetMistakenJobs() {
	neverWas := func(j *job) bool { return len(j.launches) == 0 && len(j.ranks) == 0 }
	for _, j := range list.Filter(t.live, neverWas) {
		t.look.ForgottenJobs = append(t.look.ForgottenJobs, j.ID)
	}
	t.live = slices.DeleteFunc(t.live, neverWas)
}

func (t *Tracker) welcome(j *job) {
	t.takeKnownID(j)
	if j.Lone {
		return
	}
	j.Label = t.labelFor(j)
	if j.Title == "" {
		t.tell(j, j.Started, "started")
	} else {
		t.tell(j, j.Started, "started: "+j.Title)
	}
}

func (j *job) keepKnownRanks(tracked index) {
	j.byProcess = map[*group.Rank]*rank{}
	for _, l := range j.launches {
		for _, process := range l.Ranks {
			if r := tracked.rankOf(l, process); r != nil {
				j.takeRank(r, l, process)
			}
		}
	}
}

func (j *job) takeRank(r *rank, l launch, process *group.Rank) {
	if r.job != j {
		j.ranks = append(j.ranks, r)
	}
	r.job = j
	r.restarts = j.Restarts
	r.place(l.host, process)
	j.byProcess[process] = r
}

// takeNewRanks gives each new process the rank of its number, and marks the ranks that are left as gone.
func (t *Tracker) takeNewRanks(j *job, isNewJob bool) {
	j.ranks = slices.DeleteFunc(j.ranks, func(r *rank) bool { return r.job != j })
	vacant := j.markGone(t.now)
	attempt, processes := 0, 0
	for _, l := range j.launches {
		for _, process := range l.Ranks {
			attempt = max(attempt, process.Identity.Attempt)
			processes++
		}
	}
	// A launcher may replace all its ranks without counting an attempt, as when nodes join or leave.
	allReplaced := len(j.byProcess) == 0 && processes > 0 && slices.ContainsFunc(j.ranks, (*rank).ranInThisAttempt)
	if !isNewJob && (allReplaced || attempt > j.Attempt) {
		t.restart(j)
	}
	j.Attempt = max(j.Attempt, attempt)
	for _, l := range j.launches {
		for _, process := range l.Ranks {
			if j.byProcess[process] == nil {
				j.takeRank(t.rankFor(j, process.Number, vacant), l, process)
			}
		}
	}
	j.ranks = slices.DeleteFunc(j.ranks, (*rank).wasMistaken)
	slices.SortStableFunc(j.ranks, func(a, b *rank) int { return cmp.Compare(a.Number, b.Number) })
}

// markGone returns, by number, the ranks that no process of this grouping is.
func (j *job) markGone(now time.Time) map[int]*rank {
	vacant := map[int]*rank{}
	for _, r := range j.ranks {
		if j.byProcess[r.process] == r {
			continue
		}
		vacant[r.Number] = r
		if !r.Gone {
			r.Gone = true
			r.goneAt = j.clock.watched
			r.longestLateInterval = max(r.longestLateInterval, now.Sub(r.lastHeld))
		}
	}
	return vacant
}

// rankFor returns the rank that a new process continues, or a new one.
func (t *Tracker) rankFor(j *job, number int, vacant map[int]*rank) *rank {
	r := vacant[number]
	delete(vacant, number)
	if r == nil {
		t.serials++
		r = &rank{Rank: state.Rank{Serial: t.serials, History: figure.NewHistory(figure.OfRank)}}
	} else { // how its last process ended no longer explains the job's end
		j.exits = slices.DeleteFunc(j.exits, func(e exit) bool { return e.ProcessID == r.processID() })
	}
	r.life = life{}
	return r
}

// wasMistaken is true of a process that only seemed to be a rank: a wrapper before its child, a parent before its
// ranks, or a sibling that ended without ever using a GPU.
func (r *rank) wasMistaken() bool {
	if !r.Gone {
		return false
	}
	processLives := r.host.layout.Find(r.processID()) != nil
	return processLives || r.Inferred && !r.PeakBytes.Known() && len(r.job.launches) > 0
}

// restart begins a new attempt, with a warm-up of its own.
func (t *Tracker) restart(j *job) {
	j.judgeDeath(j.emptySince.Or(t.now))
	if j.Death != nil && !j.Death.RestartedAt.Known() {
		survived := *j.Death
		survived.RestartedAt = opt.Of(j.clock.watched)
		j.Death = &survived
		j.survived = survived.Evidence
	}
	j.Restarts++
	for _, r := range j.ranks {
		if !r.Gone {
			r.restarts = j.Restarts
		}
	}
	j.AttemptBegan = j.clock.watched
	j.WarmUntil = opt.Value[time.Duration]{}
	j.emptySince = opt.Value[time.Time]{}
	j.exits = nil
	clear(j.draws)
	t.tell(j, t.now, "restarted its ranks")
}
