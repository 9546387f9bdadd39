package detect

import (
	"fmt"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// ramKey makes one finding of a creep and of the nearly full limit that it leads to.
const ramKey = "ram"

const adviceFewerWorkers = "Each loader worker holds batches of its own: lower num_workers or prefetch_factor."

// ramCreep is what there is to say of a job's growing RAM on one host.
type ramCreep struct {
	*trend
	ram    state.RAM
	own    calendar
	left   opt.Value[time.Duration]
	grower grower
	where  []state.Place
	// seesWorkers and byOthers are set only for an unknownGrower.
	seesWorkers, byOthers bool
	// excused is true while it may be a cache.
	excused bool
}

// isFarOff is true where no epochs tell a cache from a leak, and there is time to wait and see.
func (c ramCreep) isFarOff() bool {
	return !c.own.Epoch.Known() && c.left.Or(threshold.RAMFarOff) >= threshold.RAMFarOff
}

func (c ramCreep) finding(j *state.Job, look *Look) *state.Finding {
	f := &state.Finding{Key: ramKey, Where: c.where, Advice: c.advice(j)}
	left, forecasts := c.left.Get()
	note := "RAM grew, then stopped"
	if c.course == growing {
		note = "RAM growing"
	}
	if forecasts {
		f.FullAt = look.Now.Add(left).Truncate(time.Second)
	}
	if forecasts && !c.own.endsBefore(left) && !c.excused {
		note += ", full in ~" + humanize.Span(left)
	}
	for i := range f.Where {
		f.Where[i].Note = note
		f.Where[i].FullAt = f.FullAt
	}
	if c.course == growing && c.isSerious() && !c.excused && !c.isFarOff() && !c.byOthers {
		f.Severity = unlessByDesign(j, c.own.urgency(state.Warning, f.FullAt, look.Now))
	}
	f.Summary = c.summary(j, f.FullAt, look)
	return f
}

func (c ramCreep) summary(j *state.Job, fullAt time.Time, look *Look) string {
	who := jobName(j) + "'s RAM" + look.onHost(c.where[0])
	if c.byOthers && c.ram.OfCgroup {
		who = jobName(j) + " is in a cgroup" + look.onHost(c.where[0]) + " whose RAM"
	}
	inWhat := c.inWhat(j)
	if c.course != growing {
		outcomes := [...]string{levelled: "levelled off", fellBack: "fell back", atCeiling: "lived on at its limit"}
		return fmt.Sprintf("%s grew %s over %s%s, then %s.",
			who, humanize.Size(c.grownBytes()), humanize.Span(c.lastHigh-c.firstHigh), inWhat, outcomes[c.course])
	}
	grows := fmt.Sprintf("%s grows %s%s", who, c.own.rate(c.bytesPerSecond(), c.left), inWhat)
	if fullAt.IsZero() || c.excused {
		return fmt.Sprintf("%s: it is at %s.", grows, humanize.RAM(c.ram))
	}
	limit := "the host's "
	if c.ram.OfCgroup {
		limit = "its cgroup's limit of "
	}
	return c.own.forecast(grows, limit+humanize.Size(c.ram.LimitBytes)+" is reached", fullAt, look.Now)
}

func (c ramCreep) inWhat(j *state.Job) string {
	switch {
	case c.grower == workersGrow && j.Lone:
		return ", in its loader workers"
	case c.grower == workersGrow:
		return ", in the loader workers of " + rankNames(j, c.where)
	case c.grower == ranksGrow && !j.Lone:
		return ", in " + rankNames(j, c.where)
	case c.grower == ranksGrow:
		return ""
	case c.seesWorkers:
		return ", mostly outside its ranks and workers"
	}
	return ", mostly outside its ranks"
}

func (c ramCreep) advice(j *state.Job) []string {
	const (
		copies = "Likely a dataset held in Python lists or dicts, which each worker copies as it reads them: " +
			"keep it in NumPy arrays, tensors or Arrow."
		restart = "Else a cache or a leak in __getitem__: bound it, use fewer workers, or set persistent_workers=False to free it each epoch."
		kept    = "Likely outputs, losses or metrics that are appended to a list each step: keep sums or .item(), and reset them each epoch."
		inRank  = "Else a dataset that caches what it reads, or fragmented memory: bound the cache, or try MALLOC_ARENA_MAX=2."
		outside = "Likely files in /dev/shm or another tmpfs, which count against the limit, or another process in its cgroup."
		cache   = "It may be a dataset that is being cached, and there is room for this epoch. It warns if it goes on in the next."
	)
	var advice []string
	switch {
	case c.course == fellBack:
		return []string{"Likely a cache that was emptied, or workers that were replaced. It is reported again if it reaches new highs."}
	case c.course != growing:
		return []string{"Likely a cache that filled, and no leak. It is reported again if it goes on growing."}
	case c.grower == workersGrow:
		advice = []string{copies, restart}
	case c.grower == ranksGrow:
		advice = []string{kept, inRank}
	case c.seesWorkers:
		advice = []string{outside}
	default:
		advice = []string{"Its workers' memory cannot be read. " + copies, outside}
	}
	if c.excused {
		return append([]string{cache}, advice...)
	}
	if c.isFarOff() {
		doubt := "It may be a dataset that is being cached. It warns if it comes within " + humanize.Span(threshold.RAMFarOff) + " of the limit."
		return append([]string{doubt}, advice...)
	}
	return append(advice, moreRAMAdvice(j, c.ram))
}

func moreRAMAdvice(j *state.Job, ram state.RAM) string {
	switch {
	case !ram.OfCgroup:
		return "The kernel kills a process when the host has none left: save a checkpoint before then."
	case j.SlurmJob != "":
		return "It is killed at that limit, whatever the host has free: ask Slurm for more with --mem."
	}
	return "It is killed at that limit, whatever the host has free: raise it (docker run --memory, a pod's limits.memory, Slurm's --mem)."
}

// ramAccount says how a job came to its limit.
func ramAccount(ram state.RAMAtDeath) string {
	account := "its RAM was at " + humanize.RAM(ram.RAM)
	if float64(ram.GrownBytes) < threshold.RAMShownShare*float64(ram.LimitBytes) {
		return account
	}
	return fmt.Sprintf("%s, after growing %s in %s", account, humanize.Size(ram.GrownBytes), humanize.Span(ram.GrownOver))
}
