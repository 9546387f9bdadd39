package ddp

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

type processKey struct {
	host *host
	id   sample.ProcessID
}

type partID struct {
	host *host
	key  string
}

// bind matches the hosts' fresh parts with the jobs and ranks that are tracked, so that history follows the
// process, and a rank's number across a restart.
func (t *Tracker) bind() {
	byPart, byProcess := map[partID]*job{}, map[processKey]*rank{}
	for _, j := range t.live {
		for _, p := range j.everyPart() {
			byPart[partID{p.host, p.key}] = j
		}
		for _, r := range filter(j.ranks, func(r *rank) bool { return !r.gone }) {
			byProcess[processKey{r.host, r.seat.node.id()}] = r
		}
		j.parts = nil
	}
	var begun []*job
	for _, parts := range joinParts(t.hosts) {
		j := trackedJob(parts, byPart, byProcess)
		if j == nil {
			j = t.newJob(parts[0])
			begun, t.live = append(begun, j), append(t.live, j)
		}
		j.parts = parts
		j.describe(t.now)
	}
	// Every known process is seated first, so that no job gives away a rank that has moved to another.
	for _, j := range t.live {
		j.seatKnown(byProcess)
	}
	for _, j := range t.live {
		t.seatNewcomers(j, !slices.Contains(begun, j))
	}
	t.live = slices.DeleteFunc(t.live, func(j *job) bool {
		// A job whose processes all turned out to be something else never was one.
		mistaken := len(j.parts) == 0 && len(j.ranks) == 0
		if mistaken {
			t.ledger.retract(&j.watch.standing)
		}
		return mistaken
	})
	slices.SortStableFunc(begun, byJobStart)
	for _, j := range begun {
		t.welcome(j)
	}
}

func (t *Tracker) newJob(first *part) *job {
	return &job{
		id: t.unusedID(jobID(first)), lone: first.lone, origin: first.host.last.Origin,
		watch: watch[*job]{detectors: jobDetectors(first.lone)},
	}
}

// wasMistaken is true of a process that only seemed to be a rank: a wrapper before its child, a parent before its
// ranks, or a sibling that ended without ever using a GPU.
func (r *rank) wasMistaken() bool {
	return r.gone && (r.processLives() || r.seat.inferred && !r.peak.Known() && len(r.job.parts) > 0)
}

func trackedJob(parts []*part, byPart map[partID]*job, byProcess map[processKey]*rank) *job {
	for _, p := range parts {
		if j := byPart[partID{p.host, p.key}]; j != nil && j.parts == nil {
			return j
		}
	}
	for _, p := range parts {
		for _, s := range p.seats {
			if r := byProcess[processKey{p.host, s.node.id()}]; r != nil && r.job.parts == nil && r.job.lone == p.lone {
				return r.job
			}
		}
	}
	return nil
}

// unusedID keeps apart a job and an earlier one under the same long-lived parent.
func (t *Tracker) unusedID(id string) string {
	known := slices.Concat(t.live, t.ended)
	for serial, base := 2, id; slices.ContainsFunc(known, func(j *job) bool { return j.id == id }); serial++ {
		id = fmt.Sprintf("%s-%d", base, serial)
	}
	return id
}

func (t *Tracker) welcome(j *job) {
	if j.lone {
		return
	}
	j.previous = t.earlierRun(j)
	j.label, t.labels = label(t.labels), t.labels+1
	t.ledger.note(state.Event{At: j.started, JobID: j.id, Text: humanize.Capital(j.name()) + " started" + titled(j)})
}

func titled(j *job) string {
	if j.about.title == "" {
		return ""
	}
	return ": " + j.about.title
}

func byJobStart(a, b *job) int {
	return cmp.Or(a.started.Compare(b.started), cmp.Compare(a.about.program.PID, b.about.program.PID))
}

func (j *job) seatKnown(byProcess map[processKey]*rank) {
	j.bySeat = map[*seat]*rank{}
	for _, p := range j.parts {
		for _, s := range p.seats {
			if r := byProcess[processKey{p.host, s.node.id()}]; r != nil {
				j.seatRank(r, s)
			}
		}
	}
}

// seatNewcomers gives each new process the rank of its number, and marks the ranks that are left as gone.
func (t *Tracker) seatNewcomers(j *job, tracked bool) {
	var newcomers []*seat
	attempt := 0
	for _, p := range j.parts {
		for _, s := range p.seats {
			if attempt = max(attempt, s.identity.Attempt); j.bySeat[s] == nil {
				newcomers = append(newcomers, s)
			}
		}
	}
	j.ranks = slices.DeleteFunc(j.ranks, func(r *rank) bool { return r.job != j })
	byNumber := map[int]*rank{}
	for _, r := range filter(j.ranks, func(r *rank) bool { return j.bySeat[r.seat] != r }) {
		if byNumber[r.number()] = r; !r.gone {
			r.gone, r.goneAt = true, j.watch.clock.watched
		}
	}
	// A launcher may replace all its ranks without counting an attempt, as when nodes join or leave.
	replaced := len(j.bySeat) == 0 && len(newcomers) > 0 && slices.ContainsFunc(j.ranks, (*rank).ranInThisAttempt)
	if tracked && (replaced || attempt > j.attempt) {
		t.restart(j)
	}
	j.attempt = max(j.attempt, attempt)
	for _, s := range newcomers {
		r := cmp.Or(byNumber[s.number], newRank())
		if delete(byNumber, s.number); r.seat != nil { // how its last process ended no longer explains the job's end
			j.exits = slices.DeleteFunc(j.exits, func(e exit) bool { return e.ProcessID == r.seat.node.id() })
		}
		r.opened, r.use, r.lead, r.nearFullAt = map[slot]time.Time{}, hostUse{}, lead{}, opt.Value[time.Duration]{}
		j.seatRank(r, s)
	}
	j.ranks = slices.DeleteFunc(j.ranks, (*rank).wasMistaken)
	slices.SortStableFunc(j.ranks, func(a, b *rank) int { return cmp.Compare(a.number(), b.number()) })
}

func (j *job) seatRank(r *rank, s *seat) {
	if r.job != j {
		j.ranks = append(j.ranks, r)
	}
	r.job, r.host, r.seat, r.gone, r.restarts = j, s.part.host, s, false, j.restarts
	r.predicted = s.node.predictedGPU(s.local, r.host.last.GPUs)
	r.workers = mapped(filter(s.part.helpers, func(h helper) bool { return h.of == s }), func(h helper) *node { return h.node })
	j.bySeat[s] = r
}

// restart begins a new attempt: warm-up starts again, and so do the detectors that follow a trend.
func (t *Tracker) restart(j *job) {
	if j.judgeDeath(j.emptySince.Or(t.now)); j.death != nil && !j.death.restarted.Known() {
		j.death.restarted, j.survived = opt.Of(j.watch.clock.watched), j.death.Evidence
	}
	j.restarts++
	for _, r := range filter(j.ranks, func(r *rank) bool { return !r.gone }) {
		r.restarts = j.restarts
	}
	j.exits, j.warmUntil, j.emptySince = nil, opt.Value[time.Duration]{}, opt.Value[time.Time]{}
	j.attemptBegan = j.watch.clock.watched
	j.watch.detectors = jobDetectors(j.lone)
	t.ledger.note(state.Event{At: t.now, JobID: j.id, Text: humanize.Capital(j.name()) + " restarted its ranks"})
}
