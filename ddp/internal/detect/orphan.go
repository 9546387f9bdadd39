package detect

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// orphan finds memory that is held after its launcher, or its rank, has died, or by the threads of a defunct process.
type orphan struct {
	found latch[string, state.Finding]
}

func newOrphan() Detector[state.Job] { return &orphan{} }

func (d *orphan) Detect(j *state.Job, look *Look) []state.Finding {
	var orphans []state.Place
	defunct := defunctHelpers(j)
	for r := range j.PresentRanks {
		switch {
		case len(r.Contexts) == 0:
		case r.Defunct():
			defunct = append(defunct, orphanPlace(j, r, defunctNote))
		case r.Orphaned:
			orphans = append(orphans, orphanPlace(j, r, "ORPHAN with no launcher"))
		}
	}
	if len(defunct) > 0 {
		d.found.see(look.Moment, "threads", leftoverThreads(j, defunct))
	}
	if len(orphans) > 0 {
		d.found.see(look.Moment, "ranks", orphanedRanks(j, orphans))
	}
	if len(j.Remnants) > 0 {
		d.found.see(look.Moment, "workers", leftoverWorkers(j))
	}
	return d.found.settle(look.Moment, threshold.OrphanSettles)
}

const defunctNote = "DEFUNCT but holds memory"

// defunctHelpers returns the contexts of the job's defunct processes that are no ranks.
func defunctHelpers(j *state.Job) []state.Place {
	var places []state.Place
	for _, h := range j.Helpers {
		if !h.Program.Defunct {
			continue
		}
		for _, c := range j.Strays {
			if c.Host == h.Host && c.PID == h.Program.PID {
				places = append(places, state.Place{Host: c.Host, PID: opt.Of(c.PID), GPU: opt.Of(c.GPU), Bytes: c.Bytes, Note: defunctNote})
			}
		}
	}
	return places
}

func orphanPlace(j *state.Job, r *state.Rank, note string) state.Place {
	place := j.PlaceOf(r)
	place.Note = note
	for _, c := range r.Contexts {
		place.Bytes = opt.Sum(place.Bytes, c.Bytes)
	}
	return place
}

func orphanedRanks(j *state.Job, where []state.Place) state.Finding {
	f := state.Finding{Key: "ranks", Severity: state.Warning, Where: where, Advice: []string{
		"The launcher was likely killed, and its ranks live on. They may still be training, but nothing will clean up after them: " +
			"x in the live view stops them.",
		"Stop a job with Ctrl-C or TERM, not kill -9, so that its launcher can end the ranks.",
	}}
	f.Summary = fmt.Sprintf("%s has lost its launcher: %s %s.", jobName(j), humanize.Count(len(where), "rank"), stillHold(f))
	if j.IdlesByDesign {
		f.Summary = fmt.Sprintf("%s has lost its server: %s %s.", jobName(j), humanize.Count(len(where), "worker"), stillHold(f))
		f.Advice = []string{"The server was likely killed, and nothing will use or free this memory now: x in the live view stops the workers."}
	}
	return f
}

func leftoverWorkers(j *state.Job) state.Finding {
	f := state.Finding{Key: "workers", Severity: state.Warning, Where: slices.Clone(j.Remnants), Advice: []string{
		"Forked workers, likely a DataLoader's, inherited the dead process's GPU, so the driver still lists its pid. " +
			"Ending them frees the memory: x in the live view does.",
	}}
	f.Summary = fmt.Sprintf("%s: %s of a dead process %s.", jobName(j), humanize.Count(len(f.Where), "worker"), stillHold(f))
	return f
}

func leftoverThreads(j *state.Job, where []state.Place) state.Finding {
	f := state.Finding{Key: "threads", Severity: state.Warning, Where: where, Advice: []string{
		"The main thread has ended, but other threads live on and keep the GPU. Ending them frees the memory: " +
			"x in the live view does, as does kill -9.",
		"If it outlasts kill -9, a thread is likely stuck in the kernel: look in dmesg for an Xid or a hung mount. That may take a reboot.",
	}}
	who := "a defunct process"
	if len(where) > 1 {
		who = strconv.Itoa(len(where)) + " defunct processes"
	}
	f.Summary = fmt.Sprintf("%s: %s %s.", jobName(j), who, stillHold(f))
	return f
}

func stillHold(f state.Finding) string {
	amount := "memory"
	if bytes, known := f.Bytes().Get(); known {
		amount = humanize.Size(bytes)
	}
	return fmt.Sprintf("still %s %s on %s", humanize.Verb(len(f.Where), "hold"), amount, gpuNames(f.Where))
}

// Upholds orphans whose launcher only the recorder saw.
func (*orphan) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(everyRank(f, j, func(r *state.Rank, _ state.Place, _ int64) bool { return len(r.Contexts) > 0 }))
}
