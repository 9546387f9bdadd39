package smilog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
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
	out         *format
	ofProcesses bool
	count       int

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

func (r *rounds) add(next *row) error {
	index, named := r.indexOf(next)
	switch {
	case !named && r.rowsPerRound == 0 && !r.ofProcesses:
		r.out.skipped.add(next.line, 1, "it names no GPU")
		return nil
	case index >= maxGPUs:
		return pastLimit(next.line, "the count of GPUs", maxGPUs)
	case !named && !next.afterBreak && !next.time.IsZero() && next.time.Sub(r.lastTime).Abs() < minLoopPause && r.holdsPID(index, next):
		return fmt.Errorf("line %d: pid %d comes twice at one time, and no column says on which GPUs; add gpu_uuid to the query",
			next.line, next.pid.Or(0))
	}
	r.unnamed = r.unnamed || !named
	if r.rows == 0 || r.endsBefore(next, index) {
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
		return pastLimit(next.line, "the count of processes", maxProcesses)
	}
	if next.time.Before(r.current.Time) { // the log runs from its end
		r.current.Time = next.time
	}
	r.lastTime, r.lastIndex = next.time, index
	g := r.current.gpu(index)
	if len(g.Rows) == 0 {
		*g = next.gpu
		g.Index = index
	}
	if r.ofProcesses {
		r.current.Origin = sample.FromTable
		g.Rows = append(g.Rows, sample.Row{PID: next.pid.Or(0), Name: next.process.Name, Bytes: next.process.Bytes, Kinds: sample.Compute})
	}
	return nil
}

func (s *snapshot) find(index int) (at int, found bool) {
	return sort.Find(len(s.GPUs), func(i int) int { return index - s.GPUs[i].Index })
}

// gpu returns the GPU of this index, which it adds in its place if need be.
func (s *snapshot) gpu(index int) *sample.GPU {
	at, found := s.find(index)
	if !found {
		s.GPUs = slices.Insert(s.GPUs, at, sample.GPU{Index: index})
	}
	return &s.GPUs[at]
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

func (r *rounds) holdsPID(index int, next *row) bool {
	at, found := r.current.find(index)
	return found && slices.ContainsFunc(r.current.GPUs[at].Rows, func(p sample.Row) bool { return p.PID == next.pid.Or(0) })
}

func (r *rounds) endsBefore(next *row, index int) bool {
	pause := next.time.Sub(r.lastTime)
	switch {
	case r.rowsPerRound > 0:
		return next.afterBreak || r.rows == r.rowsPerRound || pause.Abs() > r.roundPause
	case pause.Abs() > maxRowPause:
		return true
	case r.ofProcesses:
		return next.afterBreak || r.holdsPID(index, next) || index <= r.lastIndex && pause.Abs() > usualRowPause
	}
	// Rows that name their GPU show where a round ends, and a header may stand in the midst of one.
	_, again := r.current.find(index)
	return again || pause < -time.Second || index < r.lastIndex && (next.time.IsZero() || pause > usualRowPause)
}

func (r *rounds) flush() {
	switch {
	case r.rows == 0:
	case r.rows < r.rowsPerRound:
		r.out.skipped.add(r.current.line, r.rows, "its round lacks a row, and no column says which GPU's")
	default:
		r.count++
		r.out.found = append(r.out.found, r.current)
	}
	r.rows = 0
}

// countGPUs finds how many GPUs take turns in rows that name none, from the pauses or breaks between rounds.
func (r *rounds) countGPUs(rows []row) error {
	r.rowsPerRound = 1
	if len(rows) < 2 {
		return nil
	}
	var pauses []time.Duration
	for i, next := range rows[1:] {
		pauses = append(pauses, next.time.Sub(rows[i].time).Abs())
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
	if rows[0].time.IsZero() && (count == 1 || len(rows)/(count-1) > maxGPUs) {
		return refuseTurns(rows)
	}
	slices.Sort(sizes)
	slices.Reverse(sizes) // so that a tie goes to the whole rounds, and not to torn ones
	r.rowsPerRound = commonest(sizes)
	if r.rowsPerRound > maxUnnamedGPUs {
		return fmt.Errorf("line %d: %d rows share a time, and no column says which GPU each is of; add index to the query",
			rows[0].line, r.rowsPerRound)
	}
	return nil
}

// refuseTurns fails if rows with neither GPU nor time are more like those some way back than like their neighbours.
func refuseTurns(rows []row) error {
	distance := func(back int) (sum float64) {
		for i, next := range rows[back:] {
			sum += math.Abs(float64(next.gpu.UsedBytes.Or(0) - rows[i].gpu.UsedBytes.Or(0)))
		}
		return sum / float64(len(rows)-back)
	}
	for turns := 2; turns <= min(maxUnnamedGPUs, len(rows)/2); turns++ {
		if distance(turns) < distance(1)/2 {
			return fmt.Errorf("line %d: the rows seem to be of %d GPUs in turn, but have no index and no timestamp; add both to the query",
				rows[0].line, turns)
		}
	}
	return nil
}

func (r *rounds) notes() []string {
	switch {
	case r.rowsPerRound == 1:
		return []string{"No column names the GPU, so all rows are taken as GPU 0's."}
	case r.rowsPerRound > 1:
		return []string{"No column names the GPU: the rows come in rounds, taken as " + humanize.Count(r.rowsPerRound, "GPU") + " in order."}
	case r.unnamed:
		return []string{"No column names the GPU, so all processes are shown on GPU 0: add gpu_uuid to the query."}
	case len(r.indexes) > 0:
		return []string{"The log has no index column, so GPUs are numbered in the order in which they first appear."}
	}
	return nil
}
