package screen

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
)

// follows reports whether a run began once another job had ended.
func follows(run, ended *state.Job) bool {
	const noticeDelay = 2 * time.Second // an end is seen a look after it happens
	if ended.End == nil || !run.Started.After(ended.Started) {
		return false
	}
	return run.Started.After(ended.End.At.Add(-noticeDelay)) || run.Previous != nil && run.Previous.ID == ended.ID
}

// isSuperseded reports whether a newer run of the same owner, or of the viewer, is under way.
func (sc *Scene) isSuperseded(ended *state.Job, jobs []*state.Job) bool {
	return slices.ContainsFunc(jobs, func(run *state.Job) bool {
		return run.End == nil && follows(run, ended) && (run.User == ended.User || sc.jobOwner(run).isViewer)
	})
}

// newRunOf is the latest of the jobs that came after another, a living one if there is one, or nil. On a shared
// machine only the viewer's count, or the selection would go to whatever anybody starts.
func (sc *Scene) newRunOf(jobs []*state.Job) *state.Job {
	ended := list.Filter(jobs, func(j *state.Job) bool { return j.End != nil })
	runs := list.Filter(jobs, func(run *state.Job) bool {
		cameAfter := run.Previous != nil || slices.ContainsFunc(ended, func(j *state.Job) bool { return follows(run, j) })
		return cameAfter && (!sc.shared || sc.jobOwner(run).isViewer)
	})
	if len(runs) == 0 {
		return nil
	}
	return slices.MinFunc(runs, func(a, b *state.Job) int {
		return cmp.Or(list.TrueFirst(a.End == nil, b.End == nil), b.Started.Compare(a.Started))
	})
}

// yieldToNewRun gives up the user's choice of a job that has ended, when a run begins that the user had not seen.
func (s *Session) yieldToNewRun(sc *Scene) {
	run := sc.newRun
	if !s.chosen || s.reading || sc.isPast() || run == nil || run.End != nil || run.ID == s.newRunAtChoice {
		return
	}
	if j := sc.Job(s.selection.job); j != nil && j.End != nil {
		s.chosen = false
		delete(s.unfolded, s.selection.job)
	}
}

// rowToSelect follows the chosen process, then its job. It falls back on the worst finding, but a new run goes before
// those that are older than it. Last come the viewer's own first row, and the first of all.
func (s *Session) rowToSelect(sc *Scene) int {
	var wishes, lesser []func(row) bool
	if s.chosen {
		wishes = append(wishes,
			func(r row) bool { return r.key == s.selection },
			func(r row) bool { return r.key.job == s.selection.job })
	}
	for _, f := range sc.findings {
		worst := sc.worstRankOf(f)
		wish := func(r row) bool {
			return r.key == worst || r.key == rowKey{kind: foldRow, job: f.JobID} && r.job.End != nil
		}
		if sc.predatesNewRun(f) {
			lesser = append(lesser, wish)
		} else {
			wishes = append(wishes, wish)
		}
	}
	if sc.newRun != nil {
		wishes = append(wishes, func(r row) bool { return r.job == sc.newRun })
	}
	lesser = append(lesser,
		func(r row) bool { return r.job != nil && r.job.End == nil && sc.jobOwner(r.job).isViewer },
		func(row) bool { return true })
	for _, wanted := range slices.Concat(wishes, lesser) {
		at := slices.IndexFunc(sc.rows, func(r row) bool { return r.key.kind != noRow && wanted(r) })
		if at >= 0 {
			return at
		}
	}
	return -1
}

func (sc *Scene) predatesNewRun(f state.Finding) bool {
	run := sc.newRun
	if run == nil || f.JobID == run.ID {
		return false
	}
	j := sc.Job(f.JobID)
	if j != nil && j.End != nil {
		return follows(run, j)
	}
	return run.End == nil && f.FirstSeen.Before(run.Started)
}

// worstRankOf is the row of the rank that is full soonest, or else has most at stake.
func (sc *Scene) worstRankOf(f state.Finding) rowKey {
	key := rowKey{kind: rankRow, job: f.JobID}
	if len(f.Where) == 0 {
		return key
	}
	worst := slices.MaxFunc(f.Where, func(a, b state.Place) int {
		if !a.FullAt.IsZero() && !b.FullAt.IsZero() {
			return b.FullAt.Compare(a.FullAt)
		}
		return cmp.Compare(a.Bytes.Or(0), b.Bytes.Or(0))
	})
	if f.Traits.OfGPU {
		return sc.rankOn(worst.Host, worst.GPU.Or(-1))
	}
	key.number = worst.Rank.Or(0)
	return key
}

// rankOn is the row of the fullest living rank whose own GPU this is, or no row.
func (sc *Scene) rankOn(host string, gpu int) rowKey {
	var key rowKey
	var maxBytes int64 = -1
	for i := range sc.Jobs {
		j := &sc.Jobs[i]
		for r := range j.PresentRanks {
			if r.Host == host && slices.Contains(r.GPUs, gpu) && r.Bytes.Or(0) > maxBytes {
				key = keyOfRank(j, r)
				maxBytes = r.Bytes.Or(0)
			}
		}
	}
	return key
}
