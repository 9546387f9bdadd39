package state

import (
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/series"
)

// FigureOf returns any figure as it concerns a rank: its own, or that of its job, its fullest GPU or its host.
func (s *State) FigureOf(j *Job, r *Rank, id figure.ID) opt.Value[int64] {
	f := figure.Get(id)
	switch f.Scope() {
	case figure.OfJob:
		return f.InJob(&j.JobFigures).Get()
	case figure.OfRank:
		return f.InRank(&r.RankFigures).Get()
	case figure.OfGPU:
		if g := s.FullestGPU(r); g != nil {
			return f.InGPU(&g.GPU).Get()
		}
	case figure.OfHost:
		if h := s.Host(r.Host); h != nil {
			return f.InHost(&h.Load).Get()
		}
	}
	return opt.Value[int64]{}
}

// HistoryOf returns the past of what FigureOf gives.
func (s *State) HistoryOf(j *Job, r *Rank, id figure.ID) series.Series {
	switch figure.Get(id).Scope() {
	case figure.OfJob:
		return j.History.Of(id)
	case figure.OfRank:
		return r.History.Of(id)
	case figure.OfGPU:
		if g := s.FullestGPU(r); g != nil {
			return g.History.Of(id)
		}
	case figure.OfHost:
		if h := s.Host(r.Host); h != nil {
			return h.History.Of(id)
		}
	}
	return series.Series{}
}

// FullestGPU is the card on which a rank holds most, or nil.
func (s *State) FullestGPU(r *Rank) *GPU {
	if len(r.GPUs) == 0 {
		return nil
	}
	return s.GPU(r.Host, r.GPUs[0])
}
