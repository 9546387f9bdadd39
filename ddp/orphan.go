package ddp

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// orphanDetector finds memory that is held after its launcher, or its rank, has died.
type orphanDetector struct {
	found latch[string, state.Finding]
}

func (d *orphanDetector) detect(j *job, at moment) []state.Finding {
	if ranks := filter(j.present, func(r *rank) bool { return r.seat.part.orphaned && len(r.held) > 0 }); len(ranks) > 0 {
		d.found.see(at, "ranks", orphanedRanks(j, ranks))
	}
	if slices.ContainsFunc(j.parts, func(p *part) bool { return len(p.remnants) > 0 }) {
		d.found.see(at, "workers", leftoverWorkers(j))
	}
	return d.found.settle(at, orphanSettles)
}

func orphanedRanks(j *job, ranks []*rank) state.Finding {
	f := state.Finding{Key: "ranks", Kind: state.KindOrphan, Severity: state.Warning, Advice: []string{
		"The launcher was killed, and its ranks live on. They may still be training, but nothing will clean up after them: " +
			"x in the live view stops them.",
		"Stop a job with Ctrl-C or TERM, not kill -9, so that its launcher can end the ranks.",
	}}
	for _, r := range ranks {
		place := r.place()
		place.Bytes, place.Note = opt.Sum(r.bytes, opt.If(r.stray.Or(0), r.bytes.Known())), "ORPHAN with no launcher"
		f.Where = append(f.Where, place)
	}
	f.Summary = fmt.Sprintf("%s has lost its launcher: %s still %s %s.",
		humanize.Capital(j.name()), humanize.Count(len(ranks), "rank"), humanize.Verb(len(ranks), "hold"), heldOn(f))
	return f
}

func leftoverWorkers(j *job) state.Finding {
	f := state.Finding{Key: "workers", Kind: state.KindOrphan, Severity: state.Warning, Advice: []string{
		"Forked DataLoader workers inherited the dead process's GPU, so the driver still lists its pid. Ending them frees the memory: " +
			"x in the live view does.",
	}}
	for _, p := range j.parts {
		for _, r := range p.remnants {
			place := state.Place{Host: p.host.name, Rank: r.rank}
			for _, h := range p.host.held[r.dead] {
				if place.Bytes = opt.Sum(place.Bytes, h.Bytes); !place.GPU.Known() || h.Bytes.Or(0) > contextCeilingBytes {
					place.GPU = opt.Of(h.slot.card.Index)
				}
			}
			for _, worker := range r.workers {
				place.PID = opt.Of(worker.PID)
				f.Where = append(f.Where, place)
				place.Bytes = opt.Value[int64]{} // they hold it together, so it is counted with the first
			}
		}
	}
	f.Summary = fmt.Sprintf("%s: %s of a dead process still %s %s.",
		humanize.Capital(j.name()), humanize.Count(len(f.Where), "worker"), humanize.Verb(len(f.Where), "hold"), heldOn(f))
	return f
}

func heldOn(f state.Finding) string {
	amount := "memory"
	if bytes, known := f.Bytes().Get(); known {
		amount = humanize.Size(bytes)
	}
	return amount + " on " + humanize.Numbered("GPU", mapped(f.Where, func(p state.Place) int { return p.GPU.Or(0) }))
}
