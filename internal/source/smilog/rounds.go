package smilog

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// usualRowPause is ample for nvidia-smi, which stamps each GPU's row a few milliseconds after the last.
	usualRowPause = 250 * time.Millisecond
	// maxRowPause allows for a driver that has to start each GPU first.
	maxRowPause = 10 * time.Second
	// minLoopPause is less than lies between any two rounds.
	minLoopPause = 20 * time.Millisecond
	// maxUnnamedGPUs is how many GPUs can be told apart by their place in a round.
	maxUnnamedGPUs = 16
)

// rounds gathers rows into snapshots: one for each round of nvidia-smi's loop over the GPUs.
type rounds struct {
	*outcome
	ofProcesses bool

	// Where no column names the GPU, its place in a round does.
	rowsPerRound int
	roundPause   time.Duration
	indexes      map[string]int // where rows name the GPU, but not by index
	unnamed      bool

	current   snapshot
	rows      int
	lastTime  time.Time
	lastIndex int
}

func (r *rounds) add(next *row) {
	index, named := r.indexOf(next)
	var pause time.Duration
	if next.hasOwnTime {
		pause = next.time.Sub(r.lastTime)
	}
	switch {
	case !named && r.rowsPerRound == 0 && !r.ofProcesses:
		r.skipped.add(next.line, 1, "it names no GPU")
		return
	case index >= maxGPUs:
		r.failPastLimit(next.line, "GPUs", maxGPUs)
		return
	case !named && r.ofProcesses && !next.afterBreak && next.hasOwnTime && pause.Abs() < minLoopPause && r.holds(index, next):
		r.fail(next.line, "pid %d comes twice at one time, and no column says on which GPUs; add gpu_uuid to the query", next.process.PID)
	}
	r.unnamed = r.unnamed || !named
	if r.rows == 0 || r.endsBefore(next, index, pause) {
		gpus := make([]sample.GPU, 0, len(r.current.GPUs))
		r.flush()
		r.current.line = next.line
		r.current.Sample = sample.Sample{Time: next.time, Origin: sample.FromGPULog, Host: sample.Host{Driver: next.driver}, GPUs: gpus}
	}
	if r.rowsPerRound > 0 {
		index = r.rows
	}
	r.rows++
	if r.rows > maxProcesses {
		r.failPastLimit(next.line, "processes", maxProcesses)
	}
	if next.hasOwnTime && next.time.Before(r.current.Time) { // the log runs from its end
		r.current.Time = next.time
	}
	r.lastTime = next.time
	r.lastIndex = index
	g := r.current.gpu(index)
	if len(g.Rows) == 0 {
		*g = next.gpu
		g.Index = index
	}
	if r.ofProcesses {
		next.process.Kinds = sample.Compute
		r.current.Origin = sample.FromTable
		g.Rows = append(g.Rows, next.process)
	}
}

func (r *rounds) indexOf(next *row) (index int, named bool) {
	name := cmp.Or(next.gpu.UUID, next.gpu.BusID, next.serial)
	if next.index.Known() || name == "" {
		return next.index.Get()
	}
	if _, known := r.indexes[name]; !known {
		r.indexes[name] = len(r.indexes)
	}
	return r.indexes[name], true
}

// holds reports whether the round has the row's GPU already, or its process on that GPU.
func (r *rounds) holds(index int, next *row) bool {
	at, found := r.current.find(index)
	return found && (!r.ofProcesses || slices.ContainsFunc(r.current.GPUs[at].Rows, func(p sample.Row) bool { return p.PID == next.process.PID }))
}

// endsBefore is true when a row comes again, or there is a pause. A date ends a round too, but a header may
// stand in the midst of rows that name their GPU.
func (r *rounds) endsBefore(next *row, index int, pause time.Duration) bool {
	switch {
	case r.rowsPerRound > 0:
		return next.afterBreak || r.rows == r.rowsPerRound || pause.Abs() > r.roundPause
	case r.holds(index, next) || pause.Abs() > maxRowPause || !next.hasOwnTime && !next.time.IsZero():
		return true
	case r.ofProcesses:
		return next.afterBreak || index <= r.lastIndex && pause.Abs() > usualRowPause
	}
	return pause < -time.Second || index < r.lastIndex && (!next.hasOwnTime || pause > usualRowPause)
}

func (r *rounds) flush() {
	switch {
	case r.rows == 0:
	case r.rows < r.rowsPerRound:
		r.skipped.add(r.current.line, r.rows, "its round lacks a row, and no column says which GPU's")
	default:
		r.found = append(r.found, r.current)
	}
	r.rows = 0
}

// countGPUs finds how many GPUs take turns in rows that name none, from the pauses or breaks between rounds.
func (r *rounds) countGPUs(rows []row) {
	r.rowsPerRound = 1
	if len(rows) < 2 {
		return
	}
	pauses := make([]time.Duration, len(rows)-1)
	for i, next := range rows[1:] {
		if next.hasOwnTime {
			pauses[i] = next.time.Sub(rows[i].time).Abs()
		}
	}
	// With up to 16 GPUs, more than one pause in 20 lies between rounds.
	between := slices.Sorted(slices.Values(pauses))[len(pauses)*19/20]
	r.roundPause = min(between/2, 2*usualRowPause)
	if slices.Max(pauses) < 50*time.Millisecond { // there is only one round
		r.roundPause = usualRowPause
	}
	var sizes []int // for each row, the size of its round
	count := 0
	for end := 1; end <= len(rows); end++ {
		if end == len(rows) || rows[end].afterBreak || pauses[end-1] > r.roundPause {
			size := end - len(sizes)
			sizes = append(sizes, slices.Repeat([]int{size}, size)...)
			count++
		}
	}
	if !rows[0].hasOwnTime && (count == 1 || len(rows)/(count-1) > maxGPUs) {
		r.refuseTurns(rows)
		return
	}
	slices.Sort(sizes)
	slices.Reverse(sizes) // so that a tie goes to the whole rounds, and not to torn ones
	r.rowsPerRound = commonest(sizes)
	if r.rowsPerRound > maxUnnamedGPUs {
		r.fail(rows[0].line, "%d rows share a time, and no column says which GPU each is of; add index to the query", r.rowsPerRound)
	}
}

// refuseTurns fails if rows with neither GPU nor time are more like those some way back than like their neighbours.
func (r *rounds) refuseTurns(rows []row) {
	distance := func(back int) (sum float64) {
		for i, next := range rows[back:] {
			sum += math.Abs(float64(next.gpu.UsedBytes.Or(0) - rows[i].gpu.UsedBytes.Or(0)))
		}
		return sum / float64(len(rows)-back)
	}
	for turns := 2; turns <= min(maxUnnamedGPUs, len(rows)/2); turns++ {
		if distance(turns) < distance(1)/2 {
			r.fail(rows[0].line, "the rows seem to be of %d GPUs in turn, but have no index and no timestamp; add both to the query", turns)
		}
	}
}

func (r *rounds) finish() {
	r.flush()
	r.note(r.rowsPerRound == 1, "No column names the GPU, so all rows are taken as GPU 0's.")
	r.note(r.rowsPerRound > 1, "No column names the GPU: the rows come in rounds, taken as %d GPUs in order.", r.rowsPerRound)
	r.note(r.unnamed && r.ofProcesses, "No column names the GPU, so all processes are shown on GPU 0: add gpu_uuid to the query.")
	r.note(len(r.indexes) > 0, "The log has no index column, so GPUs are numbered in the order in which they first appear.")
}
