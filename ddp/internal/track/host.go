package track

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// host is what is tracked of one machine.
type host struct {
	name    string
	last    sample.Sample // the latest that could be read
	err     string
	looks   int
	fresh   bool // it was read in this look
	clock   clock
	history figure.History
	cards   []*card // by index
	layout  group.Layout
	// runBegan is the start of the run that a training log is telling of.
	runBegan time.Time
	// holdings has the layout's rows, and byHolder finds them.
	holdings  []holding
	byHolder  map[group.Key][]*holding
	regrouped bool // in the latest look
	// contexts has nil for each that was there before ddptop looked.
	contexts    map[contextKey]*appearance
	recentReads []sample.StackRead
	placements  map[*sample.Stack]*placement
	// workers is reused for each rank's family.
	workers []worker
}

// card is what is tracked of one GPU.
type card struct {
	state.GPU
	rows []*holding
	// removed marks a card that the host no longer has, as after a reboot.
	removed bool
}

// slot is a state.Slot that is cheap to compare.
type slot struct {
	card     *card
	instance opt.Value[int]
}

func (s slot) public() state.Slot {
	return state.Slot{Host: s.card.Host, GPU: s.card.Index, Instance: s.instance}
}

// holding is one of the driver's rows, and whose it is.
type holding struct {
	*group.Row
	host *host
	slot slot
	use  state.Use
	job  *job
	rank *rank
	role state.Role
}

func (h *host) observe(s *sample.Sample) {
	h.err = s.Err
	if s.Err != "" {
		return
	}
	previous := h.last.Time
	h.last = *s
	h.fresh = true
	h.looks++
	h.takeCards(s)
	before := h.layout
	h.layout = group.Host(s, before)
	h.regrouped = h.layout.Grouping != before.Grouping
	if h.regrouped {
		h.byHolder = map[group.Key][]*holding{}
	}
	h.takeRows()
	h.noteAppearances(previous)
}

func (h *host) takeCards(s *sample.Sample) {
	for _, c := range h.cards {
		c.rows = c.rows[:0]
		c.removed = s.Origin != sample.FromGPULog // a log's sample may have lost a row to a torn line
	}
	for i := range s.GPUs {
		at, known := h.findCard(s.GPUs[i].Index)
		if !known {
			h.cards = slices.Insert(h.cards, at, &card{GPU: state.GPU{Host: h.name, History: figure.NewHistory(figure.OfGPU)}})
		}
		h.cards[at].GPU.GPU = s.GPUs[i]
		h.cards[at].InContainer = opt.If(s.Host.InContainer, s.Origin == sample.FromDriver || s.Origin == sample.FromSimulation)
		h.cards[at].removed = false
	}
}

func (h *host) findCard(index int) (at int, known bool) {
	return slices.BinarySearchFunc(h.cards, index, func(c *card, index int) int { return c.Index - index })
}

// takeRows reuses its slices, since it runs for every Sample of a report.
func (h *host) takeRows() {
	for key, held := range h.byHolder {
		h.byHolder[key] = held[:0]
	}
	rows := h.layout.Rows
	h.holdings = slices.Grow(h.holdings[:0], len(rows))[:len(rows)]
	for i := range rows {
		at, known := h.findCard(rows[i].GPU)
		if !known {
			continue
		}
		c := h.cards[at]
		held := &h.holdings[i]
		*held = holding{Row: &rows[i], host: h, slot: slot{c, rows[i].Instance}}
		c.rows = append(c.rows, held)
		h.byHolder[held.Holder] = append(h.byHolder[held.Holder], held)
	}
}

// measure adds to the history of the host and its cards, once the jobs have claimed their rows.
func (h *host) measure(now time.Time, look *Look) {
	for _, c := range h.cards {
		if c.removed {
			look.ForgottenGPUs = append(look.ForgottenGPUs, slot{card: c}.public())
		}
	}
	h.cards = slices.DeleteFunc(h.cards, func(c *card) bool { return c.removed })
	if h.err != "" {
		h.breakHistory()
	}
	if !h.fresh {
		return
	}
	at := h.clock.advance(now, h.looks == 1)
	if at.Gap {
		h.breakHistory()
	}
	for _, f := range figure.All(figure.OfHost) {
		h.history.Add(f, now, f.InHost(&h.last.Load).Get())
	}
	for _, c := range h.cards {
		for _, f := range figure.All(figure.OfGPU) {
			c.History.Add(f, now, f.InGPU(&c.GPU.GPU).Get())
		}
		c.Holdings = h.appendHoldings(c.Holdings[:0], c)
		look.GPUs = append(look.GPUs, Measured[state.GPU]{&c.GPU, at})
	}
}

func (h *host) breakHistory() {
	h.history.Break()
	for _, c := range h.cards {
		c.History.Break()
	}
}

func (h *host) appendHoldings(holdings []state.Holding, c *card) []state.Holding {
	for _, held := range c.rows {
		out := state.Holding{
			PID: opt.If(held.PID, held.PID > 0), DriverPID: held.PID, Kinds: held.Kinds, Instance: held.Instance, Bytes: held.Bytes,
			SMPercent: held.SMPercent, Role: held.role, Command: held.Name,
		}
		if p := h.layout.Holder(held.Holder); p != nil && p.Seen() {
			out.PID = opt.Of(p.PID)
			out.Program = p.Program
			out.Command = p.Command
		}
		if held.job != nil {
			out.JobID = held.job.ID
		}
		if held.job != nil && !held.job.Lone {
			out.Use = held.use
			out.Rank = held.rankNumber()
		}
		holdings = append(holdings, out)
	}
	return holdings
}

func (h *holding) rankNumber() opt.Value[int] {
	if h.rank == nil {
		return opt.Value[int]{}
	}
	return opt.Of(h.rank.Number)
}

func (h *holding) context() state.Context {
	c := state.Context{
		Slot: h.slot.public(), PID: h.Holder.PID(), Rank: h.rankNumber(), Role: h.role, Bytes: h.Bytes, Kinds: h.Kinds, Use: h.use,
	}
	if h.use == state.Stray {
		c.Appearance = h.job.appearanceOf(h.host, h.host.contexts[contextKey{h.Holder, h.slot}])
		c.Appearance = h.withRecalledLine(c.Appearance)
	}
	return c
}

var noProcess sample.Process

// process is empty for a pid that the latest Sample lacks. It must not be changed.
func (h *host) process(pid int) *sample.Process {
	at, found := sample.FindProcess(h.last.Processes, pid)
	if !found {
		return &noProcess
	}
	return &h.last.Processes[at]
}
