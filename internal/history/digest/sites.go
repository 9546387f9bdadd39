package digest

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// site is a state.Site's frame, and then the one that it is from, if any. It is empty where none is known.
type site []frame

type frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function,omitempty"`
}

type opening struct {
	PID        int       `json:"pid"`
	StartTicks uint64    `json:"start_ticks"`
	GPU        int       `json:"gpu"`
	Instance   *int      `json:"instance,omitempty"`
	At         time.Time `json:"at"`
	Epoch      *int      `json:"epoch,omitempty"`
	Step       *int      `json:"step,omitempty"`
	Sites      []site    `json:"sites"`
	Doing      string    `json:"doing,omitempty"`
}

var doingNames = map[state.Doing]string{
	state.Importing: "import", state.LoadingCheckpoint: "load", state.InBarrier: "barrier", state.GatheringObjects: "gather",
	state.EmptyingCache: "empty_cache", state.StartingLoader: "loader", state.Validating: "validation",
}

func siteOf(value opt.Value[state.Site]) site {
	s, known := value.Get()
	if !known {
		return nil
	}
	if from, hasFrom := s.From.Get(); hasFrom {
		return site{frame(s.Frame), frame(from)}
	}
	return site{frame(s.Frame)}
}

func (s site) decode() opt.Value[state.Site] {
	if len(s) == 0 {
		return opt.Value[state.Site]{}
	}
	return opt.Of(state.Site{Frame: s[0].decode(), From: opt.If(s[len(s)-1].decode(), len(s) > 1)})
}

func (f frame) decode() sample.Frame {
	return sample.Frame{File: sanitize.Clean(f.File), Line: f.Line, Function: sanitize.Clean(f.Function)}
}

func openingOf(o prior.Opening) opening {
	a := o.Appearance
	return opening{
		PID: o.Holder.PID, StartTicks: o.Holder.StartTicks, GPU: o.GPU, Instance: o.Instance.Pointer(),
		At: a.At.UTC(), Epoch: a.Epoch.Pointer(), Step: a.Step.Pointer(), Doing: doingNames[a.Doing],
		Sites: list.Map(a.Sites, func(s state.Site) site { return siteOf(opt.Of(s)) }),
	}
}

func (o opening) decode() prior.Opening {
	a := &state.Appearance{At: o.At.Local(), Position: state.Position{Epoch: opt.FromPointer(o.Epoch), Step: opt.FromPointer(o.Step)}}
	for _, one := range o.Sites {
		if s, known := one.decode().Get(); known {
			a.Sites = append(a.Sites, s)
		}
	}
	for doing, name := range doingNames {
		if name == o.Doing {
			a.Doing = doing
		}
	}
	holder := sample.ProcessID{PID: o.PID, StartTicks: o.StartTicks}
	return prior.Opening{Stray: prior.Stray{Holder: holder, GPU: o.GPU, Instance: opt.FromPointer(o.Instance)}, Appearance: a}
}
