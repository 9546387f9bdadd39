package state

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Slot is where memory lives: a card, or a MIG instance of one.
type Slot struct {
	Host     string
	GPU      int
	Instance opt.Value[int]
}

// Context is a CUDA context of a job: what one of its processes holds in one Slot.
type Context struct {
	Slot
	PID   int
	Rank  opt.Value[int] // that the holder is, or works for
	Role  Role
	Bytes opt.Value[int64]
	Kinds sample.Kinds
	Use   Use
	// Timing and Activity are set for a rank's stray, and for its own GPU, in that order.
	Timing   Timing
	Activity Activity
	// Appearance is set for a stray that ddptop saw come.
	Appearance *Appearance
}

// Timing is when a stray appeared, set against its rank's own context. It is the best clue to the cause.
type Timing int

// The timings.
const (
	TimingUnknown Timing = iota
	BeforeOwn
	WithOwn
	AfterOwn
)

// Activity is what a GPU does for a job.
type Activity int

// The activities.
const (
	Computing Activity = iota // or not known to do anything else
	Idling
	Spinning // busy at low power, as while a rank waits in NCCL
)

// Slots returns the card's MIG instances, or else the card.
func (g *GPU) Slots() []Slot {
	if len(g.Instances) == 0 {
		return []Slot{{Host: g.Host, GPU: g.Index}}
	}
	var slots []Slot
	for _, instance := range g.Instances {
		slot := Slot{g.Host, g.Index, opt.Of(instance.ID)}
		if !slices.Contains(slots, slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// MemoryOf returns the memory of one of the card's MIG instances, or else of the card.
func (g *GPU) MemoryOf(instance opt.Value[int]) sample.Memory {
	for _, in := range g.Instances {
		if instance == opt.Of(in.ID) {
			return in.Memory
		}
	}
	m := g.Memory
	if !m.FreeBytes.Known() && m.TotalBytes.Known() && m.UsedBytes.Known() { // logs seldom give it
		m.FreeBytes = opt.Of(max(m.TotalBytes.Or(0)-m.UsedBytes.Or(0), 0))
	}
	return m
}

// UnlistedBytes is the used memory of a MIG instance, or of the card, that is in no row of known size.
func (g *GPU) UnlistedBytes(instance opt.Value[int]) int64 {
	unlisted := g.MemoryOf(instance).UsedBytes.Or(0)
	for i := range g.Holdings {
		held := &g.Holdings[i]
		if !instance.Known() || held.Instance == instance {
			unlisted -= held.Bytes.Or(0)
		}
	}
	return max(unlisted, 0)
}

// isEmpty reports whether the card is known to have no CUDA process. A desktop does not count, but memory that no
// row explains does, since its holder may be hidden.
func (g *GPU) isEmpty() bool {
	const hiddenHolderBytes, hiddenWorkerBytes = 256 * sample.MiB, 32 * sample.MiB
	const busyPercent = 50
	computes := slices.ContainsFunc(g.Rows, func(row sample.Row) bool { return row.Kinds.Computes() })
	if computes || g.Err != "" || g.RowsUnavailable || !g.UsedBytes.Known() || len(g.Instances) > 0 {
		return false
	}
	unlisted := g.UsedBytes.Or(0)
	for _, row := range g.Rows {
		unlisted -= row.Bytes.Or(0)
	}
	// Utilisation alone proves nothing: it is high while a driver that has just started scrubs ECC memory.
	if g.UtilPercent.Or(0) >= busyPercent {
		return unlisted < hiddenWorkerBytes
	}
	return unlisted < hiddenHolderBytes
}
