package ddp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// job is what is tracked of one job, or of a lone process.
type job struct {
	id, label string
	lone      bool
	origin    sample.Origin
	started   time.Time
	about     about
	attempt   int // as the launcher counts
	restarts  int // as seen
	// attemptBegan is on the watched clock, as is warmUntil.
	attemptBegan time.Duration
	warmUntil    opt.Value[time.Duration]
	emptySince   opt.Value[time.Time] // when its last rank went
	end          *state.End

	parts    []*part // the lowest rank's first; none while it has no ranks
	lastPart *part   // the first of parts, as last seen
	ranks    []*rank // in rank order
	present  []*rank // those that live on a host that answers
	bySeat   map[*seat]*rank
	strays   []*holding
	mains    map[slot]bool

	watch watch[*job]
	// heavy is shared between detectors: the ranks for which skew stands.
	heavy    map[*rank]bool
	exits    []exit
	death    *death
	survived string // the evidence of the latest death that a restart followed
	previous *run   // an earlier run of the same command with another world size
}

// about is what a job's processes say of it.
type about struct {
	program       *sample.Program
	title         string
	worldSize     opt.Value[int]
	idlesByDesign bool
	pipeline      bool
}

// jobID is the same in every invocation for as long as the launcher lives.
func jobID(p *part) string {
	host := p.host.last.Host
	identity := cmp.Or(host.BootID, host.Name) + " " + p.key
	if p.host.last.Origin == sample.FromGPULog {
		identity += p.host.last.Time.UTC().String()
	}
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:4])
}

// label gives A to Z, then AA and so on.
func label(serial int) string {
	letter := string(rune('A' + serial%26))
	if serial < 26 {
		return letter
	}
	return label(serial/26-1) + letter
}

func (j *job) describe(now time.Time) {
	p := j.parts[0]
	j.lastPart = p
	var first *node
	switch {
	case len(p.seats) > 0:
		first = p.seats[0].node
	case j.about.program != nil:
		return
	default:
		first = p.remnants[0].workers[0]
	}
	a := about{program: first.Program}
	// Spawned and retitled ranks do not show the script.
	if p.leader != nil && (launcher.IsSpawned(first.Program) || p.launcher.Serves) {
		a.program = p.leader.Program
	} else if j.about.program != nil && launcher.IsSpawned(first.Program) {
		a.program = j.about.program
	}
	a.title = launcher.Title(a.program)
	a.idlesByDesign = p.launcher.Serves || launcher.IdlesByDesign(first.Program) || launcher.IdlesByDesign(a.program)
	a.pipeline = launcher.ShowsPipeline(first.Program) || launcher.ShowsPipeline(a.program)
	for _, s := range p.seats {
		a.worldSize = cmp.Or(a.worldSize, s.identity.WorldSize)
	}
	if j.about = a; j.started.IsZero() {
		j.started = cmp.Or(first.Started, now)
		if p.leaderIsLauncher() {
			j.started = p.leader.Started
		}
	}
}

func (j *job) hosts() []*host {
	if len(j.parts) == 0 {
		return []*host{j.lastPart.host}
	}
	return mapped(j.parts, func(p *part) *host { return p.host })
}

// everyPart includes those whose ranks are all gone, since their launchers may start new ones.
func (j *job) everyPart() []*part {
	parts := append(slices.Clone(j.parts), j.lastPart)
	for _, r := range j.ranks {
		if r.gone {
			parts = append(parts, r.seat.part)
		}
	}
	return slices.Compact(parts)
}

// measure brings the job's figures up to this look.
func (j *job) measure(at moment) {
	j.present = j.present[:0]
	for _, r := range j.ranks {
		if r.gone || r.host.err != "" {
			r.forget()
		} else {
			j.present = append(j.present, r)
		}
	}
	j.assignMemory()
	for _, r := range j.present {
		r.measure(at)
		if r.fullest != nil && !j.warmUntil.Known() {
			j.warmUntil = opt.Of(at.watched + warmUp)
			if started := r.seat.node.Started; !started.IsZero() && (at.first || at.gap) {
				j.warmUntil = opt.Of(at.watched + warmUp - at.now.Sub(started))
			}
		}
	}
}

// pastWarmUp takes a time on the watched clock.
func (j *job) pastWarmUp(watched time.Duration) bool {
	until, known := j.warmUntil.Get()
	return known && watched >= until
}

func (j *job) phase() state.Phase {
	holdsNothingYet := func(r *rank) bool { return r.bytes == opt.Of[int64](0) && !r.peak.Known() }
	switch {
	case j.end != nil:
		return state.Ended
	case slices.ContainsFunc(j.parts, func(p *part) bool { return p.orphaned || len(p.seats) == 0 }):
		return state.Orphaned
	case len(j.parts) == 0 || slices.ContainsFunc(j.present, holdsNothingYet):
		return state.Starting
	}
	return state.Running
}

// name is how a sentence refers to the job.
func (j *job) name() string {
	if !j.lone {
		return "job " + j.label
	}
	name := "pid " + strconv.Itoa(j.about.program.PID)
	if program := humanize.First(j.about.title); program != "" {
		name += " (" + program + ")"
	}
	return name
}

// subject names some of the job's ranks at the start of a sentence: "Job A ranks 1-3".
func (j *job) subject(ranks ...*rank) string {
	if j.lone {
		return humanize.Capital(j.name())
	}
	if j.origin == sample.FromGPULog {
		return j.rankNames(ranks...)
	}
	return humanize.Capital(j.name()) + " " + j.rankNames(ranks...)
}

// rankNames gives "ranks 1-3", or "GPUs 1-3" where ranks are only assumed from GPUs.
func (j *job) rankNames(ranks ...*rank) string {
	if j.origin == sample.FromGPULog {
		return humanize.Numbered("GPU", mapped(ranks, func(r *rank) int { return r.place().GPU.Or(0) }))
	}
	return humanize.Numbered("rank", mapped(ranks, (*rank).number))
}

// severityUnlessByDesign softens what inference servers and notebooks do on purpose.
func (j *job) severityUnlessByDesign(severity state.Severity) state.Severity {
	if j.about.idlesByDesign {
		return state.Info
	}
	return severity
}
