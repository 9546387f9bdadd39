package remote

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// restamper puts one host's Samples on this machine's clock.
type restamper struct {
	// theirs and ours are the times of the previous Sample.
	theirs, ours time.Time
}

// apply keeps each stack read in its place between two Samples, however long either of them waited to be taken.
// The line that opened a stray is told by that.
func (r *restamper) apply(s sample.Sample, now time.Time) sample.Sample {
	if s.Err == "" {
		stretch := 1.0
		if !r.theirs.IsZero() && s.Time.After(r.theirs) {
			stretch = float64(now.Sub(r.ours)) / float64(s.Time.Sub(r.theirs))
		}
		s.Stacks = slices.Clone(s.Stacks)
		for i, read := range s.Stacks {
			s.Stacks[i].At = now.Add(time.Duration(stretch * float64(read.At.Sub(s.Time))))
		}
		*r = restamper{theirs: s.Time, ours: now}
	}
	s.Time = now
	return s
}

// clockShift moves the times at which a host's processes started and its counters moved onto this machine's clock,
// where the two differ. Its offset is fixed, so that each of those times stays the same from Sample to Sample.
type clockShift struct {
	offset  time.Duration
	shifted map[*sample.Program]*sample.Program
}

func (c *clockShift) apply(s sample.Sample, now time.Time) sample.Sample {
	const tolerance = 5 * time.Second
	if c.shifted == nil {
		c.offset = now.Sub(s.Time)
		c.shifted = map[*sample.Program]*sample.Program{}
	}
	if c.offset.Abs() < tolerance {
		return s
	}
	shifted := make(map[*sample.Program]*sample.Program, len(s.Processes))
	processes := make([]sample.Process, len(s.Processes))
	for i, p := range s.Processes {
		moved := c.shifted[p.Program]
		if moved == nil {
			program := *p.Program
			program.Started = p.Started.Add(c.offset)
			moved = &program
		}
		shifted[p.Program] = moved
		p.Program = moved
		processes[i] = p
	}
	c.shifted = shifted
	s.Processes = processes
	s.Outputs = list.Map(s.Outputs, c.shiftProgress)
	return s
}

func (c *clockShift) shiftProgress(output sample.Output) sample.Output {
	if progress, printed := output.Progress.Get(); printed {
		progress.At = progress.At.Add(c.offset)
		output.Progress = opt.Of(progress)
	}
	return output
}
