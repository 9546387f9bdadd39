package ddp

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	hostUseWindow = 5 * time.Second
)

// rank is what is tracked of one rank, across restarts.
type rank struct {
	job       *job
	host      *host
	seat      *seat // its latest
	workers   []*node
	gone      bool
	goneAt    time.Duration
	restarts  int // of its job, when it was last seated
	predicted opt.Value[int]

	// In this look:
	held    []*holding // the rows that count, the largest first
	main    *holding
	fullest *holding // of its own
	bytes   opt.Value[int64]
	stray   opt.Value[int64]

	// As last seen:
	gpus       []int
	free       opt.Value[int64]
	ceiling    opt.Value[int64]
	nearFullAt opt.Value[time.Duration]
	lastHeld   time.Time

	peak    opt.Value[int64]
	history figure.History
	// opened is when the process first held each GPU. It is zero for what was there before ddptop looked.
	opened map[slot]time.Time
	use    hostUse
	// lead is the growth that it was last warned of, to explain its death by.
	lead lead
}

// lead is what was seen of a rank on its way to a full card.
type lead struct {
	clause string
	steady bool
}

// hostUse follows what a rank and its workers take from the host.
type hostUse struct {
	since      time.Duration
	total      opt.Value[sample.Usage] // at since
	cpuPercent opt.Value[int]
	rssBytes   opt.Value[int64]
	busy       bool
	suspended  bool
}

func newRank() *rank { return &rank{history: figure.NewHistory(figure.OfRank)} }

func (r *rank) number() int { return r.seat.number }

func (r *rank) pid() opt.Value[int] { return opt.If(r.seat.node.PID, r.seat.node.PID > 0) }

// place names the rank on its fullest GPU.
func (r *rank) place() state.Place {
	place := state.Place{Host: r.host.name, PID: r.pid(), Rank: opt.If(r.number(), !r.job.lone)}
	if len(r.gpus) > 0 {
		place.GPU = opt.Of(r.gpus[0])
	}
	return place
}

// measure takes in this look's rows, once it is known which are the rank's own.
func (r *rank) measure(at moment) {
	r.bytes, r.fullest, r.stray = opt.Value[int64]{}, nil, opt.Of[int64](0)
	var own [8]int
	gpus := own[:0]
	for _, h := range r.held {
		if _, known := r.opened[h.slot]; !known {
			r.opened[h.slot] = at.now
			if at.first || at.gap {
				r.opened[h.slot] = time.Time{}
			}
		}
		switch {
		case h.use == state.Own:
			if r.fullest == nil {
				r.fullest = h
			}
			r.bytes, gpus = opt.Sum(r.bytes, h.Bytes), append(gpus, h.slot.card.Index)
		case h.Bytes.Known():
			r.stray = opt.Sum(r.stray, h.Bytes)
		case r.stray == opt.Of[int64](0):
			r.stray = opt.Value[int64]{}
		}
	}
	if r.fullest == nil && !r.mayHoldUnseen() {
		r.bytes = opt.Of[int64](0)
	}
	if r.fullest != nil {
		if !slices.Equal(gpus, r.gpus) {
			r.gpus = slices.Clone(gpus)
		}
		memory := r.fullest.slot.memory()
		r.free, r.lastHeld = memory.FreeBytes, at.now
		r.ceiling = opt.If(r.bytes.Or(0)+r.free.Or(0), r.bytes.Known() && r.free.Known())
		if isNearlyFull(memory) {
			r.nearFullAt = opt.Of(at.watched)
		}
	}
	if bytes, known := r.bytes.Get(); known && r.fullest != nil {
		r.peak = opt.Of(max(bytes, r.peak.Or(0)))
	}
	if at.gap {
		r.history.Break()
	}
	r.history.Add(figure.Get(figure.RankMemory), at.now, opt.If(r.bytes.Or(0), r.bytes.Known() && r.fullest != nil))
	r.measureHostUse(at)
}

// mayHoldUnseen is true where having no row does not prove that the rank holds nothing.
func (r *rank) mayHoldUnseen() bool {
	return r.seat.node.OpensGPU || slices.ContainsFunc(r.host.cards, func(c *card) bool { return c.RowsUnavailable })
}

// ranInThisAttempt is false for a rank that never held memory, or that only an earlier attempt had.
func (r *rank) ranInThisAttempt() bool { return r.peak.Known() && r.restarts == r.job.restarts }

// processLives is true even of a rank that has lost its seat, for as long as its process is in the Samples.
func (r *rank) processLives() bool { return r.host.layout.find(r.seat.node.id()) != nil }

func isNearlyFull(m sample.Memory) bool { return hasLessFree(m, headroomShare) }

func hasLessFree(m sample.Memory, share float64) bool {
	return m.FreeBytes.Known() && float64(m.FreeBytes.Or(0)) < share*float64(m.TotalBytes.Or(0))
}

func (r *rank) measureHostUse(at moment) {
	u := &r.use
	elapsed := at.watched - u.since
	if !r.seat.node.seen() || u.total.Known() && elapsed < hostUseWindow && !at.gap {
		return
	}
	total := r.host.usage(r.seat.node.PID)
	for _, worker := range r.workers {
		usage := r.host.usage(worker.PID)
		total.CPUMillis, total.RSSBytes = total.CPUMillis+usage.CPUMillis, total.RSSBytes+usage.RSSBytes
	}
	if before, known := u.total.Get(); known && !at.gap && total.CPUMillis >= before.CPUMillis {
		u.cpuPercent = opt.Of(int(100 * (total.CPUMillis - before.CPUMillis) / elapsed.Milliseconds()))
		ioBytes := total.IOBytes.Or(0) - before.IOBytes.Or(total.IOBytes.Or(0))
		u.busy = u.cpuPercent.Or(0) >= busyCPUPercent || float64(ioBytes) >= busyIOBytesPerSecond*elapsed.Seconds()
	}
	u.since, u.total, u.rssBytes, u.suspended = at.watched, opt.Of(total), opt.Of(total.RSSBytes), total.Suspended
}

// size is what the rank holds on its fullest own GPU, the figure that detectors compare and follow.
func (r *rank) size() (int64, bool) {
	if r.fullest == nil {
		return 0, false
	}
	return r.fullest.Bytes.Get()
}

// forget marks the rank's figures as unknown: its process has ended, or its host does not answer.
func (r *rank) forget() {
	r.held, r.main, r.fullest = nil, nil, nil
	r.bytes, r.stray, r.use = opt.Value[int64]{}, opt.Value[int64]{}, hostUse{}
	r.history.Break()
}
