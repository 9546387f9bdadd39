package detect

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// headroom finds a card with almost nothing free. That alone is no trouble: PyTorch keeps what it once took,
// and frees its cache before it fails. It is a warning only if others take the room.
type headroom struct {
	full    latch[state.Slot, filling]
	crowded latch[state.Slot, state.Slot]
}

// filling is what fills a card.
type filling struct {
	slot         state.Slot
	freeBytes    int64
	largest      string // names its largest holder
	largestBytes int64
	jobID        string

	desktopBytes, strayBytes, neighbourBytes int64
	// Memory in no row is one of these: other containers', the largest holder's own, or either.
	unlistedBytes, managedBytes, unexplainedBytes int64
}

func (f filling) othersBytes() int64 {
	return f.desktopBytes + f.strayBytes + f.neighbourBytes + f.unlistedBytes
}

func newHeadroom() Detector[state.GPU] { return &headroom{} }

func (d *headroom) Detect(g *state.GPU, look *Look) []state.Finding {
	if isVacated(g) { // this needs no settling, and "full" must not stand beside an empty card
		*d = headroom{}
		return nil
	}
	for _, slot := range g.Slots() {
		if !g.MemoryOf(slot.Instance).HasLessFree(threshold.HeadroomShare) {
			continue
		}
		f := fillingOf(g, slot, look)
		d.full.see(look.Moment, slot, f)
		if f.othersBytes() > f.freeBytes {
			d.crowded.see(look.Moment, slot, slot)
		}
	}
	crowded := d.crowded.settle(look.Moment, threshold.HeadroomSettles)
	full := d.full.settle(look.Moment, threshold.HeadroomSettles)
	return list.Map(full, func(f filling) state.Finding { return f.finding(slices.Contains(crowded, f.slot), look) })
}

// isVacated is true of a card with no process on it, and most of its memory free.
func isVacated(g *state.GPU) bool {
	isEmpty := g.FreeBytes.Known() && !g.HasLessFree(threshold.VacatedFreeShare)
	return isEmpty && !g.RowsUnavailable && len(g.Holdings) == 0
}

func fillingOf(g *state.GPU, slot state.Slot, look *Look) filling {
	f := filling{slot: slot, freeBytes: g.MemoryOf(slot.Instance).FreeBytes.Or(0)}
	rows := list.Filter(g.Holdings, func(h state.Holding) bool { return h.Instance == slot.Instance })
	if len(rows) == 0 || slices.ContainsFunc(rows, func(h state.Holding) bool { return !h.Bytes.Known() }) {
		return f
	}
	slices.SortStableFunc(rows, func(a, b state.Holding) int { return cmp.Compare(b.Bytes.Or(0), a.Bytes.Or(0)) })
	f.largest = holderName(rows[0], look)
	f.largestBytes = rows[0].Bytes.Or(0)
	f.jobID = rows[0].JobID
	for _, h := range rows[1:] {
		switch {
		case !h.Kinds.Computes():
			f.desktopBytes += h.Bytes.Or(0)
		case h.Use == state.Stray:
			f.strayBytes += h.Bytes.Or(0)
		default:
			f.neighbourBytes += h.Bytes.Or(0)
		}
	}
	unlisted := g.UnlistedBytes(slot.Instance)
	inContainer, known := g.InContainer.Get()
	switch {
	case unlisted < threshold.UnlistedFloorBytes:
	case inContainer:
		f.unlistedBytes = unlisted
	case known && rows[0].Kinds.Computes():
		f.managedBytes = unlisted
	default:
		f.unexplainedBytes = unlisted
	}
	return f
}

func holderName(h state.Holding, look *Look) string {
	j := look.Job(h.JobID)
	if j == nil {
		return "pid " + strconv.Itoa(h.DriverPID)
	}
	if rank, known := h.Rank.Get(); known && h.PID.Known() {
		return humanize.JobName(j) + " rank " + strconv.Itoa(rank)
	}
	return humanize.JobName(j)
}

// share is what one kind of holder takes of a full card.
type share struct {
	bytes       int64
	who, advice string
}

func (f filling) shares() []share {
	all := []share{
		{f.desktopBytes, "the desktop " + humanize.MiB(f.desktopBytes) + " MiB",
			"The desktop shares this card: close the browser, or move the display to another GPU."},
		{f.strayBytes, "strays " + humanize.Size(f.strayBytes),
			"Stray contexts take room here: fixing them gives it back."},
		{f.neighbourBytes, "other processes " + humanize.Size(f.neighbourBytes),
			"Other processes share this card: move them, or the job, with CUDA_VISIBLE_DEVICES."},
		{f.unlistedBytes, "unlisted processes " + humanize.Size(f.unlistedBytes),
			"Some memory belongs to no listed process, likely one in another container."},
		{f.managedBytes, "likely its managed memory " + humanize.Size(f.managedBytes),
			"The driver leaves managed memory (cudaMallocManaged, as in paged optimizers) out of a process's figure."},
		{f.unexplainedBytes, "no listed process " + humanize.Size(f.unexplainedBytes),
			"Memory in no process's row is likely managed memory (cudaMallocManaged), or is held from another container."},
	}
	return list.Filter(all, func(s share) bool { return s.bytes > 0 })
}

func (f filling) finding(crowded bool, look *Look) state.Finding {
	const cryptic = "On a card this full, CUDNN_STATUS_EXECUTION_FAILED or a cuBLAS error is likely lack of memory: lower the batch size."
	name, free := look.slotName(f.slot), humanize.Size(f.freeBytes)
	out := state.Finding{
		Key: name, JobID: f.jobID,
		Where:  []state.Place{{Host: f.slot.Host, GPU: opt.Of(f.slot.GPU), Bytes: opt.Of(f.freeBytes), Note: "FULL " + free + " free"}},
		Advice: []string{"This is no trouble unless an allocation fails: it is likely PyTorch's own cache, which it frees first.", cryptic},
	}
	shares := f.shares()
	out.Summary = name + " has only " + free + " free"
	if f.largest != "" {
		holders := []string{f.largest + " holds " + humanize.Size(f.largestBytes)}
		holders = append(holders, list.Map(shares, func(s share) string { return s.who })...)
		out.Summary += ": " + humanize.List(holders)
	}
	out.Summary += "."
	if crowded {
		out.Severity = state.Warning
		out.Advice = append([]string{cryptic}, list.Map(shares, func(s share) string { return s.advice })...)
	} else if f.managedBytes+f.unexplainedBytes > 0 {
		out.Advice = append(out.Advice, shares[len(shares)-1].advice)
	}
	return out
}
