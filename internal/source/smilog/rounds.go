package smilog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// nvidia-smi stamps each GPU's row apart, a few milliseconds after the last.
const (
	longestPauseInRound = 250 * time.Millisecond
	// longestRound allows for a driver that has to start each GPU first.
	longestRound = 10 * time.Second
)

// row is one line of a CSV log.
type row struct {
	line           int
	time           time.Time
	index          opt.Value[int]
	gpu            sample.GPU
	serial, driver string
	process        sample.Row
	// divided is set in a trial, where a header or a date stood above it.
	divided bool
}

// rounds gathers rows into looks: one round of nvidia-smi's loop over the GPUs.
type rounds struct {
	sink        func(look) error
	skipped     *skipped
	ofProcesses bool
	// trial, if set, takes the rows as they are.
	trial   *[]row
	divided bool

	// Where no column names the GPU, its place in a round does.
	perRound int
	pause    time.Duration

	numbers map[string]int // where rows name the GPU, but not by index
	unnamed bool

	current   look
	rows      int
	last      time.Time
	lastIndex int
	looks     int
	mostSeen  int
}

// divide ends the round at a header or a date.
func (r *rounds) divide() error {
	r.divided = true
	if r.ofProcesses || r.perRound > 0 {
		return r.flush()
	}
	return nil // rows that name their GPU show where a round ends, and a header may stand in the midst of one
}

func (r *rounds) add(next row) error {
	next.divided, r.divided = r.divided, false
	if r.trial != nil {
		*r.trial = append(*r.trial, next)
		return nil
	}
	index, named := r.indexOf(next)
	switch {
	case !named && r.perRound == 0 && !r.ofProcesses:
		r.skipped.add(next.line, 1, "it names no GPU")
		return nil
	case index >= mostGPUs:
		return pastLimit(next.line, "the count of GPUs", mostGPUs)
	}
	r.unnamed = r.unnamed || !named
	if r.rows > 0 {
		ends, err := r.endsBefore(next, index, named)
		if ends {
			err = r.flush()
		}
		if err != nil {
			return err
		}
	}
	if r.rows == 0 {
		r.current = look{line: next.line, Sample: sample.Sample{Time: next.time, Origin: sample.FromGPULog}}
		r.current.GPUs, r.current.Host.Driver = make([]sample.GPU, 0, r.mostSeen), next.driver
	}
	if r.perRound > 0 {
		index = r.rows
	}
	if r.rows++; r.rows > mostProcesses {
		return pastLimit(next.line, "the count of processes", mostProcesses)
	}
	if next.time.Before(r.current.Time) { // the log runs from its end
		r.current.Time = next.time
	}
	r.last, r.lastIndex, next.gpu.Index = next.time, index, index
	g := gpuAt(&r.current.GPUs, index)
	if len(g.Rows) == 0 {
		*g = next.gpu
	}
	if r.ofProcesses {
		next.process.Kinds, r.current.Origin = sample.Compute, sample.FromTable
		g.Rows = append(g.Rows, next.process)
	}
	return nil
}

func byIndex(g sample.GPU, index int) int { return g.Index - index }

// gpuAt returns the GPU of this index, which it adds in its place if need be.
func gpuAt(gpus *[]sample.GPU, index int) *sample.GPU {
	at, found := len(*gpus), false
	if at > 0 && (*gpus)[at-1].Index >= index {
		at, found = slices.BinarySearchFunc(*gpus, index, byIndex)
	}
	if !found {
		*gpus = slices.Insert(*gpus, at, sample.GPU{Index: index})
	}
	return &(*gpus)[at]
}

func (r *rounds) indexOf(next row) (index int, named bool) {
	name := cmp.Or(next.gpu.UUID, next.gpu.BusID, next.serial)
	if next.index.Known() || name == "" {
		return next.index.Get()
	}
	if _, known := r.numbers[name]; !known {
		r.numbers[name] = len(r.numbers)
	}
	return r.numbers[name], true
}

func (r *rounds) endsBefore(next row, index int, named bool) (bool, error) {
	pause := next.time.Sub(r.last)
	if r.perRound > 0 {
		return r.rows == r.perRound || pause.Abs() > r.pause, nil
	}
	at, again := slices.BinarySearchFunc(r.current.GPUs, index, byIndex)
	if !r.ofProcesses {
		return again || pause.Abs() > longestRound || pause < -time.Second ||
			index < r.lastIndex && (next.time.IsZero() || pause > longestPauseInRound), nil
	}
	again = again && slices.ContainsFunc(r.current.GPUs[at].Rows, func(p sample.Row) bool { return p.PID == next.process.PID })
	const shortestLoop = 20 * time.Millisecond
	if again && !named && !next.time.IsZero() && pause.Abs() < shortestLoop {
		return false, fmt.Errorf("line %d: pid %d comes twice at one time, and no column says on which GPUs; add gpu_uuid to the query",
			next.line, next.process.PID)
	}
	return again || pause.Abs() > longestRound || index <= r.lastIndex && pause.Abs() > longestPauseInRound, nil
}

func (r *rounds) flush() error {
	rows := r.rows
	if r.rows = 0; rows == 0 {
		return nil
	}
	if rows < r.perRound {
		r.skipped.add(r.current.line, rows, "its round lacks a row, and no column says which GPU's")
		return nil
	}
	r.looks++
	r.mostSeen = max(r.mostSeen, len(r.current.GPUs))
	return r.sink(r.current)
}

// countGPUs finds how many GPUs take turns in rows that name none, from the pauses or headers between rounds.
func (r *rounds) countGPUs(rows []row) error {
	if r.perRound = 1; len(rows) < 2 {
		return nil
	}
	var pauses []time.Duration
	for i, next := range rows[1:] {
		pauses = append(pauses, next.time.Sub(rows[i].time).Abs())
	}
	// With up to 16 GPUs, more than one pause in 20 lies between rounds.
	usual := slices.Sorted(slices.Values(pauses))[len(pauses)*19/20]
	if r.pause = min(usual/2, 2*longestPauseInRound); slices.Max(pauses) < 50*time.Millisecond {
		r.pause = longestPauseInRound // one round
	}
	votes, length, divisions := map[int]int{}, 1, 0
	for i, next := range rows[1:] {
		if length++; next.divided || pauses[i] > r.pause {
			votes[length-1]++
			length, divisions = 1, divisions+1
		}
	}
	if rows[0].time.IsZero() && (divisions == 0 || len(rows)/divisions > mostGPUs) {
		return refuseTurns(rows)
	}
	votes[length]++
	for size, count := range votes {
		if best := r.perRound * votes[r.perRound]; size*count > best || size*count == best && size > r.perRound {
			r.perRound = size
		}
	}
	const mostUnnamed = 16
	if r.perRound > mostUnnamed {
		return fmt.Errorf("line %d: %d rows share a time, and no column says which GPU each is of; add index to the query",
			rows[0].line, r.perRound)
	}
	return nil
}

// refuseTurns fails if rows with neither GPU nor time are more like those some way back than like their neighbours.
func refuseTurns(rows []row) error {
	distance := func(back int) (sum float64) {
		for i, next := range rows[back:] {
			step := next.gpu.UsedBytes.Or(0) - rows[i].gpu.UsedBytes.Or(0)
			sum += float64(max(step, -step))
		}
		return sum / float64(len(rows)-back)
	}
	for turns := 2; turns <= min(16, len(rows)/2); turns++ {
		if distance(turns) < distance(1)/2 {
			return fmt.Errorf("line %d: the rows seem to be of %d GPUs in turn, but have no index and no timestamp; add both to the query",
				rows[0].line, turns)
		}
	}
	return nil
}

func (r *rounds) notes() []string {
	switch {
	case r.perRound == 1:
		return []string{"No column names the GPU, so all rows are taken as GPU 0's."}
	case r.perRound > 1:
		return []string{"No column names the GPU: the rows come in rounds, taken as " + humanize.Count(r.perRound, "GPU") + " in order."}
	case r.unnamed:
		return []string{"No column names the GPU, so all processes are shown on GPU 0: add gpu_uuid to the query."}
	case len(r.numbers) > 0:
		return []string{"The log has no index column, so GPUs are numbered in the order in which they first appear."}
	}
	return nil
}
