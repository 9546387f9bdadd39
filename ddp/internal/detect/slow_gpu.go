package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// slowGPU finds a card that is slower than the job's other busy cards of its model, and so sets their pace.
type slowGPU struct {
	cards map[state.Slot]*comparedCard
	looks int
	// previousAt is the watched time of the previous look.
	previousAt time.Duration
	// These are reused in each look.
	seen, busy []seenCard
	values     []int
}

// seenCard is one of the job's cards in this look.
type seenCard struct {
	*comparedCard
	gpu   *state.GPU
	rank  *state.Rank
	model gpuModel
	spins bool
}

// gpuModel tells like cards from unlike ones. A file may cut their names short or lack them, so there the size counts too.
type gpuModel struct {
	name       string
	totalBytes int64
}

// peerFigures are the medians of the busy cards of one model.
type peerFigures struct {
	clockMHz, limitMilliW, pcieGeneration, pcieWidth, nvLinks opt.Value[int]
	// mostlyWait is true where half of the cards or more only spin, as while one rank evaluates.
	mostlyWait bool
}

func newSlowGPU() Detector[state.Job] { return &slowGPU{cards: map[state.Slot]*comparedCard{}} }

func (d *slowGPU) Detect(j *state.Job, look *Look) []state.Finding {
	step := look.Watched - d.previousAt
	d.previousAt = look.Watched
	if d.looks == 0 {
		step = 0
	}
	d.looks++
	d.gather(j, look)
	for rest := d.busy; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].model == rest[0].model {
			count++
		}
		d.compare(rest[:count], step)
		rest = rest[count:]
	}
	var found []state.Finding
	for _, c := range d.seen {
		c.settle(look.Moment)
		if c.isSlow() {
			found = append(found, slowGPUFinding(j, c, look))
		}
	}
	return found
}

// gather lists the whole cards that are the ranks' own, each once, and those of them that are busy by model.
func (d *slowGPU) gather(j *state.Job, look *Look) {
	d.seen = d.seen[:0]
	d.busy = d.busy[:0]
	for r := range j.PresentRanks {
		for i := range r.Contexts {
			if held := &r.Contexts[i]; held.Use == state.Own && !held.Instance.Known() {
				d.see(j, r, held, look)
			}
		}
	}
	if len(d.seen) < len(d.cards) {
		maps.DeleteFunc(d.cards, func(_ state.Slot, c *comparedCard) bool { return c.seenInLook != d.looks })
	}
	slices.SortFunc(d.busy, func(a, b seenCard) int {
		return cmp.Or(cmp.Compare(a.model.name, b.model.name), cmp.Compare(a.model.totalBytes, b.model.totalBytes))
	})
}

func (d *slowGPU) see(j *state.Job, r *state.Rank, held *state.Context, look *Look) {
	g := look.GPU(held.Slot)
	if g == nil || g.Err != "" || len(g.Instances) > 0 || g.Name == "" && j.Origin != sample.FromGPULog {
		return
	}
	c := d.cards[held.Slot]
	if c == nil {
		c = &comparedCard{}
		d.cards[held.Slot] = c
	}
	if c.seenInLook == d.looks {
		return
	}
	c.seenInLook = d.looks
	c.begin(g, look.Moment)
	seen := seenCard{comparedCard: c, gpu: g, rank: r, model: gpuModel{name: g.Name}, spins: held.Activity == state.Spinning}
	if j.Origin == sample.FromGPULog || j.Origin == sample.FromTable {
		seen.model.totalBytes = g.TotalBytes.Or(0)
	}
	d.seen = append(d.seen, seen)
	if g.MeanUtilPercent.Or(g.UtilPercent.Or(0)) >= threshold.SlowGPUBusyPercent {
		d.busy = append(d.busy, seen)
	}
}

func (d *slowGPU) compare(alike []seenCard, step time.Duration) {
	peers := peerFigures{
		clockMHz:       d.median(alike, clockMHz),
		limitMilliW:    d.median(alike, func(g *state.GPU) opt.Value[int] { return positive(g.PowerCapMilliW) }),
		pcieGeneration: d.median(alike, pcieGeneration),
		pcieWidth:      d.median(alike, pcieWidth),
		nvLinks:        d.median(alike, func(g *state.GPU) opt.Value[int] { return g.NVLinks.Up }),
	}
	spinning := 0
	for _, c := range alike {
		if c.spins {
			spinning++
		}
	}
	peers.mostlyWait = 2*spinning >= len(alike)
	for _, c := range alike {
		c.compare(&peers, step)
	}
}

// median is the upper one, so that of two cards it is the other's. It is unknown unless two cards tell the figure.
func (d *slowGPU) median(cards []seenCard, figure func(*state.GPU) opt.Value[int]) opt.Value[int] {
	d.values = d.values[:0]
	for _, c := range cards {
		if value, known := figure(c.gpu).Get(); known {
			d.values = append(d.values, value)
		}
	}
	if len(d.values) < 2 {
		return opt.Value[int]{}
	}
	return opt.Of(list.UpperMedian(d.values))
}

func clockMHz(g *state.GPU) opt.Value[int] { return positive(cmp.Or(g.MeanSMClockMHz, g.SMClockMHz)) }

func pcieGeneration(g *state.GPU) opt.Value[int] { return underLoad(g, g.PCIe.Generation) }

func pcieWidth(g *state.GPU) opt.Value[int] { return underLoad(g, g.PCIe.Width) }

// underLoad leaves out the link of a thinned Sample that was busy on the whole, but holds the figures of its idlest moment.
func underLoad(g *state.GPU, value opt.Value[int]) opt.Value[int] {
	if g.UtilPercent.Or(0) < threshold.SlowGPUBusyPercent {
		return opt.Value[int]{}
	}
	return positive(value)
}

// positive takes 0 as unknown, for a figure that no busy card can have at 0.
func positive(value opt.Value[int]) opt.Value[int] { return opt.If(value.Or(0), value.Or(0) > 0) }

// Upholds a mean clock that this tracker has not had the time to take, and a link that only the recorder saw go down.
func (d *slowGPU) Upholds(f *prior.Finding, j *state.Job) Support {
	if len(f.Where) == 0 || prior.RankAt(j, f.Where[0]) == nil {
		return Contradicted
	}
	c := d.cards[state.Slot{Host: f.Where[0].Host, GPU: f.Where[0].GPU.Or(-1)}]
	if c == nil {
		return Contradicted
	}
	lags := f.Where[0].Lags
	clockHolds := lags.Has(state.LagClock) && c.clock.mayBeUnder(threshold.SlowGPUUpheldUnderPercent)
	holds := func(lag state.Lags, s *symptom) bool { return lags.Has(lag) && s.verdict != keepsUp }
	if !clockHolds && !holds(state.LagPowerLimit, &c.limit) && !holds(state.LagNVLinks, &c.nvLinks) &&
		!holds(state.LagPCIeWidth, &c.pcieWidth) && !holds(state.LagPCIeGeneration, &c.pcieGeneration) {
		return Contradicted
	}
	if c.severity() < f.Severity {
		return Prevails
	}
	return StandsIn
}
