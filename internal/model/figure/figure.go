// Package figure is the table of the numbers that ddptop follows over time. Recording, thinning, history,
// moving back in time, CSV, metrics and charts all loop over it, so a new figure needs only a reader, a row
// in table.go and a place where it is shown.
package figure

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Figure is one row of the table.
type Figure struct {
	ID    ID
	Title string
	Unit  Unit
	// RecordingColumn is its place in a recording's row of numbers. It is unknown for one that is derived, or
	// that is recorded with the card's identity.
	RecordingColumn opt.Value[int]
	// Detail is how finely its history is kept; see series.New. One with none is taken never to change.
	Detail int
	// grain is the step to which its history is rounded, if any. A power of 1024 packs best.
	grain int64
	// Recalled is which value stands for a stretch that history has merged.
	Recalled Recall
	CSV      CSVColumn
	Metric   Metric

	// thinBy picks the two moments of a window whose values are kept. If nil, they are its own extremes.
	thinBy func(*sample.GPU) opt.Value[int64]
	// One of these finds the figure, and so gives its Scope.
	host func(*sample.Load) Field
	gpu  func(*sample.GPU) Field
	rank func(*RankFigures) Field
	job  func(*JobFigures) Field
	// position is its place among the figures of its Scope that have a history.
	position int
}

// Recall picks one value from a range.
type Recall int

// Of what is used it is the peak that matters, and of what is left, the trough.
const (
	Middle Recall = iota
	Peak
	Trough
)

// CSVColumn is where report --csv has a figure, counting from 1. The zero value is nowhere.
type CSVColumn struct {
	Number  int
	Heading string
}

// Metric is what Prometheus calls a figure, without the prefix. The zero value is none.
type Metric struct {
	Name, Help string
}

// RankFigures holds the figures of one rank. They are derived from Samples, and so never recorded.
type RankFigures struct {
	Bytes      opt.Value[int64] // on its own GPUs
	StrayBytes opt.Value[int64] // with its workers'
	// UtilPercent is its GPU's mean over the last minute. A lone process that shares a card has its own share.
	UtilPercent  opt.Value[int]
	CPUPercent   opt.Value[int]   // with its workers
	HostRAMBytes opt.Value[int64] // with its workers; shared pages count once
	// RAMLimitBytes is its cgroup's limit or else its host's size, and RAMUsedBytes all that counts against that.
	RAMUsedBytes, RAMLimitBytes opt.Value[int64]
	ShmUsedBytes, ShmSizeBytes  opt.Value[int64] // of /dev/shm, as it sees that
}

// JobFigures holds the figures of one job, which come from what it prints.
type JobFigures struct {
	Epoch, Step opt.Value[int]
	StepMicros  opt.Value[int64]
}

// Scope is what a figure is of.
type Scope int

// The scopes.
const (
	OfHost Scope = iota
	OfGPU
	OfRank
	OfJob
	scopeCount
)

// Scope says which of InHost, InGPU, InRank and InJob finds the figure.
func (f *Figure) Scope() Scope {
	switch {
	case f.host != nil:
		return OfHost
	case f.gpu != nil:
		return OfGPU
	case f.job != nil:
		return OfJob
	}
	return OfRank
}

// InHost finds a figure of a host.
func (f *Figure) InHost(load *sample.Load) Field { return f.host(load) }

// InGPU finds a figure of a GPU.
func (f *Figure) InGPU(gpu *sample.GPU) Field { return f.gpu(gpu) }

// InRank finds a figure of a rank.
func (f *Figure) InRank(rank *RankFigures) Field { return f.rank(rank) }

// InJob finds a figure of a job.
func (f *Figure) InJob(job *JobFigures) Field { return f.job(job) }

// ThinningKey orders a GPU's readings. Thinning keeps the figure as it was at the least and at the most.
func (f *Figure) ThinningKey(gpu *sample.GPU) opt.Value[int64] {
	if f.thinBy != nil {
		return f.thinBy(gpu)
	}
	return f.InGPU(gpu).Get()
}

var byScope = indexTable()

func indexTable() [scopeCount][]*Figure {
	var index [scopeCount][]*Figure
	var histories [scopeCount]int
	for id := range table {
		f := &table[id]
		f.ID = ID(id)
		if f.Detail > 0 {
			f.position = histories[f.Scope()]
			histories[f.Scope()]++
		}
		index[f.Scope()] = append(index[f.Scope()], f)
	}
	return index
}

// Get returns a row of the table, which must not be changed.
func Get(id ID) *Figure { return &table[id] }

// All returns the rows of one scope, which must not be changed.
func All(scope Scope) []*Figure { return byScope[scope] }

// Field reads and writes a figure where it is kept, as an int or an int64.
type Field struct {
	narrow *opt.Value[int]
	wide   *opt.Value[int64]
}

func narrow(value *opt.Value[int]) Field { return Field{narrow: value} }

func wide(value *opt.Value[int64]) Field { return Field{wide: value} }

// Get returns the figure in its Unit.
func (f Field) Get() opt.Value[int64] {
	if f.wide != nil {
		return *f.wide
	}
	return opt.Convert[int64](*f.narrow)
}

// Set takes the figure in its Unit.
func (f Field) Set(value opt.Value[int64]) {
	if f.wide != nil {
		*f.wide = value
		return
	}
	*f.narrow = opt.Convert[int](value)
}
