package prior

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Stray tells one stray of a host from all others.
type Stray struct {
	Holder   sample.ProcessID
	GPU      int
	Instance opt.Value[int]
}

// Opening is where a stray's holder was when it appeared. It stays true however old it is.
type Opening struct {
	Stray
	Appearance *state.Appearance
}

// OpeningOf returns nil if no line is known.
func (j Job) OpeningOf(stray Stray) *state.Appearance {
	at := slices.IndexFunc(j.Openings, func(o Opening) bool { return o.Stray == stray })
	if at < 0 {
		return nil
	}
	return j.Openings[at].Appearance
}

func openingsOf(j *state.Job) []Opening {
	var openings []Opening
	for _, c := range j.Strays {
		if c.Appearance == nil || len(c.Appearance.Sites) == 0 {
			continue
		}
		if holder := programOf(j, c.PID); holder != nil {
			openings = append(openings, Opening{Stray{holder.ProcessID, c.GPU, c.Instance}, c.Appearance})
		}
	}
	return openings
}

func programOf(j *state.Job, pid int) *sample.Program {
	for r := range j.PresentRanks {
		if r.Program != nil && r.Program.PID == pid {
			return r.Program
		}
	}
	for _, helper := range j.Helpers {
		if helper.Program.PID == pid {
			return helper.Program
		}
	}
	return nil
}
