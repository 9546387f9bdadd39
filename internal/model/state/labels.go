package state

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// GuessMark follows a number that was deduced and not read.
const GuessMark = "?"

func marked(text string, guessed bool) string {
	if guessed {
		return text + GuessMark
	}
	return text
}

// NumberText spells the rank's number.
func (r Rank) NumberText() string { return marked(strconv.Itoa(r.Number), r.Inferred) }

// PIDText spells the rank's pid.
func (r Rank) PIDText() string { return marked(humanize.Maybe(r.PID, strconv.Itoa), r.PIDInferred) }

// GPUText spells the rank's own GPUs.
func (r Rank) GPUText() string {
	return cmp.Or(strings.ReplaceAll(humanize.Ranges(r.SortedGPUs()), " ", ""), humanize.Unknown)
}

// Facts describes the job in short phrases, the least important last.
func (j *Job) Facts(now time.Time) []string {
	var facts []string
	add := func(applies bool, fact string) {
		if applies {
			facts = append(facts, fact)
		}
	}
	living := len(slices.DeleteFunc(slices.Clone(j.Ranks), func(r Rank) bool { return r.Gone && j.End == nil }))
	if world, known := j.WorldSize.Get(); known && world != living {
		add(true, fmt.Sprintf("%d of %s", living, humanize.Count(world, "rank")))
	} else {
		add(!j.Lone, humanize.Count(living, "rank"))
	}
	switch {
	case j.End != nil:
		add(true, Outcome(j.End.Cause)+" after "+humanize.Span(j.End.At.Sub(j.Started)))
	case j.Phase == Running:
		add(j.Started.Before(now), "up "+humanize.Span(now.Sub(j.Started)))
	default:
		add(true, string(j.Phase))
	}
	add(j.User != "", j.User)
	add(j.Attempt > 0, "attempt "+strconv.Itoa(j.Attempt))
	add(j.Container != "", "container "+j.Container)
	add(j.SlurmJob != "", "slurm "+j.SlurmJob)
	if pid, known := j.LauncherPID.Get(); known {
		add(true, j.Launcher+" "+strconv.Itoa(pid))
	} else {
		add(j.Launcher != launcher.Unknown.Name, j.Launcher)
	}
	return facts
}

// LastSeen is when the job ended, or else when one of its hosts was last read.
func (s *State) LastSeen(j *Job) time.Time {
	if j.End != nil {
		return j.End.At
	}
	var last time.Time
	for _, h := range s.Hosts {
		if h.SampledAt.After(last) && slices.ContainsFunc(j.Ranks, func(r Rank) bool { return r.Host == h.Name }) {
			last = h.SampledAt
		}
	}
	if last.IsZero() || last.After(s.Time) {
		return s.Time
	}
	return last
}

// Span returns the time that the job's history covers.
func (j *Job) Span(now time.Time) (from, to time.Time) {
	if to = now; j.End != nil {
		to = j.End.At
	}
	from = to
	for _, r := range j.Ranks {
		if start, known := r.HistoryMiB.Start(); known && start.Before(from) && start.Unix() < to.Unix() {
			from = start
		}
	}
	return from, to
}
