package detect

import (
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// streak measures for how long something has been so.
type streak struct {
	since opt.Value[time.Duration]
}

func (s *streak) update(at state.Moment, holds bool) time.Duration {
	s.since = opt.If(s.since.Or(at.Watched), holds)
	return at.Watched - s.since.Or(at.Watched)
}

// longStreak measures for how long something has been so, in looks that are close and many enough to tell.
type longStreak struct {
	streak
	looks int
}

func (s *longStreak) hasLasted(at state.Moment, holds bool, span time.Duration) bool {
	if !holds || at.Gap {
		*s = longStreak{}
	}
	if !holds {
		return false
	}
	s.looks++
	return s.update(at, true) >= span && s.looks >= threshold.SlownessMinLooks
}
