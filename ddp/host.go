package ddp

import (
	"slices"
	"sort"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// host is what is tracked of one machine.
type host struct {
	name   string
	last   sample.Sample // the latest that could be read
	err    string
	looks  int
	fresh  bool // it was read in this look
	among  bool // there are other hosts, so sentences must name it
	cards  []*card
	layout *layout
	shape  []shapeItem
	runs   logRuns
	held   map[holderKey][]*holding
}

// card is what is tracked of one GPU.
type card struct {
	sample.GPU
	host     *host
	holdings []holding
	history  figure.History
	watch    watch[*card]
	inLog    logRank
	// unlisted marks a card that the host no longer has, as after a reboot.
	unlisted bool
}

// slot is where memory lives: a card, or a MIG instance of one.
type slot struct {
	card     *card
	instance opt.Value[int]
}

// holderKey is a local pid, or the negative of a pid that names no process here.
type holderKey int

func (k holderKey) pid() int { return int(max(k, -k)) }

// holding is one of the driver's rows, and what the tracker makes of it.
type holding struct {
	sample.Row
	slot   slot
	holder holderKey
	run    int // in a per-GPU log
	use    state.Use
	job    *job
	rank   *rank
	role   state.Role
}

// counts reports whether the row is, or may be, a CUDA context.
func (h *holding) counts() bool {
	return h.Kinds.Computes() && h.Bytes.Or(contextFloorBytes) >= contextFloorBytes
}

func (s slot) memory() sample.Memory {
	for _, instance := range s.card.Instances {
		if s.instance == opt.Of(instance.ID) {
			return instance.Memory
		}
	}
	m := s.card.Memory
	if !m.FreeBytes.Known() && m.TotalBytes.Known() && m.UsedBytes.Known() { // logs seldom give it
		m.FreeBytes = opt.Of(max(m.TotalBytes.Or(0)-m.UsedBytes.Or(0), 0))
	}
	return m
}

func (c *card) slots() []slot {
	if len(c.Instances) == 0 {
		return []slot{{card: c}}
	}
	var slots []slot
	for _, instance := range c.Instances {
		if s := (slot{c, opt.Of(instance.ID)}); !slices.Contains(slots, s) {
			slots = append(slots, s)
		}
	}
	return slots
}

func (s slot) String() string {
	name := "GPU " + strconv.Itoa(s.card.Index)
	if id, sliced := s.instance.Get(); sliced {
		name += " instance " + strconv.Itoa(id)
	}
	if s.card.host.among {
		return name + " of " + s.card.host.name
	}
	return name
}

// observe takes in a Sample, and reports whether its processes had to be grouped anew.
func (h *host) observe(s sample.Sample) (regrouped bool) {
	if h.err = s.Err; s.Err != "" {
		return false
	}
	if s.Host.BootID != h.last.Host.BootID {
		h.layout = nil
	}
	h.last, h.fresh = s, true
	h.looks++
	h.takeCards(s)
	if h.reshaped() || h.layout == nil {
		h.layout, regrouped = group(h), true
	}
	if h.held == nil || regrouped {
		h.held = map[holderKey][]*holding{}
	}
	for key, list := range h.held {
		h.held[key] = list[:0]
	}
	for held := range h.holdings {
		if local, paired := h.layout.paired[held.holder]; paired {
			held.holder = local
		}
		h.held[held.holder] = append(h.held[held.holder], held)
	}
	return regrouped
}

func (h *host) holdings(yield func(*holding) bool) {
	for _, c := range h.cards {
		for i := range c.holdings {
			if !yield(&c.holdings[i]) {
				return
			}
		}
	}
}

func (h *host) takeCards(s sample.Sample) {
	for _, c := range h.cards {
		// A log's sample may have lost a row to a torn line.
		c.holdings, c.unlisted = c.holdings[:0], s.Origin != sample.FromGPULog
	}
	for _, g := range s.GPUs {
		at, known := sort.Find(len(h.cards), func(i int) int { return g.Index - h.cards[i].Index })
		if !known {
			h.cards = slices.Insert(h.cards, at, &card{
				host: h, history: figure.NewHistory(figure.OfGPU),
				watch: watch[*card]{detectors: cardDetectors()},
			})
		}
		c := h.cards[at]
		c.GPU, c.unlisted = g, false
		for _, row := range g.Rows {
			held := holding{Row: row, slot: slot{c, row.Instance}, holder: holderKey(row.Owner)}
			if row.Owner == 0 {
				held.holder = holderKey(-row.PID)
			}
			c.holdings = append(c.holdings, held)
		}
		c.doubtZeroRows()
	}
	if s.Origin == sample.FromGPULog {
		h.runs.addHoldings(h.cards, s.Time)
	}
}

// hasOnlyZeroRows is the sign of the drivers that, in a container, give every process 0 bytes.
func (c *card) hasOnlyZeroRows() bool {
	sized := func(r sample.Row) bool { return r.Bytes != opt.Of[int64](0) }
	return c.UsedBytes.Or(0) >= contextFloorBytes && len(c.Rows) > 0 && !slices.ContainsFunc(c.Rows, sized)
}

// doubtZeroRows makes such sizes unknown, or gives a sole holder the card's figure.
func (c *card) doubtZeroRows() {
	if !c.hasOnlyZeroRows() {
		return
	}
	for i := range c.holdings {
		c.holdings[i].Bytes = opt.If(c.UsedBytes.Or(0), len(c.holdings) == 1)
	}
}

func (c *card) record(at moment) {
	if at.gap {
		c.history.Break()
	}
	for _, f := range figure.All(figure.OfGPU) {
		c.history.Add(f, at.now, f.InGPU(&c.GPU).Get())
	}
}

// shapeItem is a process or a row, reduced to what grouping depends on.
type shapeItem struct {
	program  *sample.Program
	parent   int
	children opt.Value[int]

	card      *card
	holder    holderKey
	sizeClass int
	run       int
}

// reshaped spares the grouping of nearly every Sample.
func (h *host) reshaped() bool {
	n, changed := 0, false
	next := func(item shapeItem) {
		if n == len(h.shape) {
			h.shape = append(h.shape, shapeItem{})
		}
		changed = changed || h.shape[n] != item
		h.shape[n] = item
		n++
	}
	for _, p := range h.last.Processes {
		next(shapeItem{program: p.Program, parent: p.Parent, children: p.Children})
	}
	for held := range h.holdings {
		item := shapeItem{card: held.slot.card, holder: held.holder, run: held.run}
		if held.counts() {
			item.sizeClass = 1 + int(min(held.Bytes.Or(0)/contextCeilingBytes, 1))
		}
		next(item)
	}
	changed, h.shape = changed || n != len(h.shape), h.shape[:n]
	return changed
}

// usage returns what a process takes from the host now.
func (h *host) usage(pid int) sample.Usage {
	processes := h.last.Processes
	at, found := sort.Find(len(processes), func(i int) int { return pid - processes[i].PID })
	if !found {
		return sample.Usage{}
	}
	return processes[at].Usage
}
