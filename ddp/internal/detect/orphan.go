package detect

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// orphan finds memory that is held after its launcher, or its rank, has died.
type orphan struct {
	found latch[string, state.Finding]
}

func newOrphan() Detector[state.Job] { return &orphan{} }

func (d *orphan) Detect(j *state.Job, look *Look) []state.Finding {
	var orphans []state.Place
	for r := range j.PresentRanks {
		if r.Orphaned && len(r.Contexts) > 0 {
			orphans = append(orphans, orphanPlace(j, r))
		}
	}
	if len(orphans) > 0 {
		d.found.see(look.Moment, "ranks", orphanedRanks(j, orphans))
	}
	if len(j.Remnants) > 0 {
		d.found.see(look.Moment, "workers", leftoverWorkers(j))
	}
	return d.found.settle(look.Moment, threshold.OrphanSettles)
}

func orphanPlace(j *state.Job, r *state.Rank) state.Place {
	place := j.PlaceOf(r)
	place.Note = "ORPHAN with no launcher"
	for _, c := range r.Contexts {
		place.Bytes = opt.Sum(place.Bytes, c.Bytes)
	}
	return place
}

func orphanedRanks(j *state.Job, where []state.Place) state.Finding {
	f := state.Finding{Key: "ranks", Severity: state.Warning, Where: where, Advice: []string{
		"The launcher was killed, and its ranks live on. They may still be training, but nothing will clean up after them: " +
			"x in the live view stops them.",
		"Stop a job with Ctrl-C or TERM, not kill -9, so that its launcher can end the ranks.",
	}}
	f.Summary = fmt.Sprintf("%s has lost its launcher: %s %s.", jobName(j), humanize.Count(len(where), "rank"), stillHold(f))
	return f
}

func leftoverWorkers(j *state.Job) state.Finding {
	f := state.Finding{Key: "workers", Severity: state.Warning, Where: slices.Clone(j.Remnants), Advice: []string{
		"Forked DataLoader workers inherited the dead process's GPU, so the driver still lists its pid. Ending them frees the memory: " +
			"x in the live view does.",
	}}
	f.Summary = fmt.Sprintf("%s: %s of a dead process %s.", jobName(j), humanize.Count(len(f.Where), "worker"), stillHold(f))
	return f
}

func stillHold(f state.Finding) string {
	amount := "memory"
	if bytes, known := f.Bytes().Get(); known {
		amount = humanize.Size(bytes)
	}
	return fmt.Sprintf("still %s %s on %s", humanize.Verb(len(f.Where), "hold"), amount, gpuNames(f.Where))
}
