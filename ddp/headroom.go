package ddp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// headroomDetector finds a card with almost nothing free. That alone is no trouble: PyTorch keeps what it
// once took, and frees its cache before it fails. It is a warning only if others take the room.
type headroomDetector struct {
	full    latch[slot, filling]
	crowded latch[slot, slot]
}

// filling is what fills a card.
type filling struct {
	slot                                 slot
	free                                 int64
	largest                              string
	largestBytes                         int64
	jobID                                string
	desktop, strays, neighbours, unknown int64
}

func (f filling) others() int64 { return f.desktop + f.strays + f.neighbours + f.unknown }

func (d *headroomDetector) detect(c *card, at moment) []state.Finding {
	if isNearlyFull(slot{card: c}.memory()) || len(c.Instances) > 0 {
		for _, s := range filter(c.slots(), func(s slot) bool { return isNearlyFull(s.memory()) }) {
			f := fillingOf(s)
			if d.full.see(at, s, f); f.others() > f.free {
				d.crowded.see(at, s, s)
			}
		}
	}
	crowded := d.crowded.settle(at, headroomSettles)
	return mapped(d.full.settle(at, headroomSettles), func(f filling) state.Finding { return f.finding(slices.Contains(crowded, f.slot)) })
}

func fillingOf(s slot) filling {
	f := filling{slot: s, free: s.memory().FreeBytes.Or(0)}
	rows := filter(s.card.holdings, func(h holding) bool { return h.slot == s })
	if len(rows) == 0 || slices.ContainsFunc(rows, func(h holding) bool { return !h.Bytes.Known() }) {
		return f
	}
	slices.SortStableFunc(rows, func(a, b holding) int { return cmp.Compare(b.Bytes.Or(0), a.Bytes.Or(0)) })
	largest := rows[0]
	f.largest, f.largestBytes = "pid "+strconv.Itoa(largest.PID), largest.Bytes.Or(0)
	if j := largest.job; j != nil {
		if f.jobID, f.largest = j.id, j.name(); !j.lone && largest.rank != nil && largest.PID > 0 {
			f.largest += " " + j.rankNames(largest.rank)
		}
	}
	for _, h := range rows[1:] {
		switch bytes := h.Bytes.Or(0); {
		case !h.Kinds.Computes():
			f.desktop += bytes
		case h.use == state.Stray:
			f.strays += bytes
		default:
			f.neighbours += bytes
		}
	}
	if unlisted := s.memory().UsedBytes.Or(0) - f.largestBytes - f.others(); unlisted >= unlistedFloorBytes {
		f.unknown = unlisted
	}
	return f
}

func (f filling) finding(crowded bool) state.Finding {
	out := state.Finding{
		Key: f.slot.String(), Kind: state.KindHeadroom, JobID: f.jobID,
		Where: []state.Place{{
			Host: f.slot.card.host.name, GPU: opt.Of(f.slot.card.Index),
			Bytes: opt.Of(f.free), Note: "FULL " + humanize.Size(f.free) + " free",
		}},
	}
	var holders []string
	if f.largest != "" {
		holders = append(holders, f.largest+" holds "+humanize.Size(f.largestBytes))
	}
	for _, share := range []struct {
		bytes       int64
		who, advice string
	}{
		{f.desktop, "the desktop " + humanize.MiB(f.desktop) + " MiB",
			"The desktop shares this card: close the browser, or move the display to another GPU."},
		{f.strays, "strays " + humanize.Size(f.strays),
			"Stray contexts take room here: fixing them gives it back."},
		{f.neighbours, "other processes " + humanize.Size(f.neighbours),
			"Other processes share this card: move them, or the job, with CUDA_VISIBLE_DEVICES."},
		{f.unknown, "unlisted processes " + humanize.Size(f.unknown),
			"Some memory belongs to no listed process, likely one in another container."},
	} {
		if share.bytes > 0 {
			holders = append(holders, share.who)
			if crowded {
				out.Advice = append(out.Advice, share.advice)
			}
		}
	}
	out.Summary = fmt.Sprintf("%s has only %s free", f.slot, humanize.Size(f.free))
	if len(holders) > 0 {
		out.Summary += ": " + humanize.List(holders)
	}
	out.Summary += "."
	const cryptic = "On a card this full, CUDNN_STATUS_EXECUTION_FAILED or a cuBLAS error is likely lack of memory: lower the batch size."
	if crowded {
		out.Severity, out.Advice = state.Warning, slices.Insert(out.Advice, 0, cryptic)
	} else {
		out.Advice = []string{"Likely PyTorch's own cache, which it frees before it fails, so this alone is no trouble.", cryptic}
	}
	return out
}
