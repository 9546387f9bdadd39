package jsondoc

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

type end struct {
	At       time.Time `json:"at"`
	Cause    string    `json:"cause"`
	Rank     *int      `json:"rank"`
	Evidence *string   `json:"evidence"`
	Signal   *string   `json:"signal"`
	ExitCode *int      `json:"exit_code"`
	Epoch    *int      `json:"epoch"`
	Step     *int      `json:"step"`
	Site     *site     `json:"site"`
	OOM      *oom      `json:"oom"`
}

type oom struct {
	RequestedBytes   *int64  `json:"requested_bytes"`
	FreeBytes        *int64  `json:"free_bytes"`
	AllocatedBytes   *int64  `json:"allocated_bytes"`
	UnallocatedBytes *int64  `json:"unallocated_bytes"`
	Reason           *string `json:"reason"`
}

type site struct {
	frame
	From *frame `json:"from"`
}

type frame struct {
	File     string  `json:"file"`
	Line     int     `json:"line"`
	Function *string `json:"function"`
}

func endOf(e *state.End) *end {
	if e == nil {
		return nil
	}
	out := &end{
		At: stamp(e.At), Cause: string(e.Cause), Rank: e.Rank.Pointer(), Evidence: text(e.Evidence), Signal: text(e.Signal),
		ExitCode: e.ExitCode.Pointer(), Epoch: e.Epoch.Pointer(), Step: e.Step.Pointer(), Site: siteOf(e.Site),
	}
	if o, known := e.OOM.Get(); known {
		out.OOM = &oom{
			RequestedBytes: o.RequestedBytes.Pointer(), FreeBytes: o.FreeBytes.Pointer(), AllocatedBytes: o.AllocatedBytes.Pointer(),
			UnallocatedBytes: o.UnallocatedBytes.Pointer(), Reason: text(string(o.Reason)),
		}
	}
	return out
}

func siteOf(value opt.Value[state.Site]) *site {
	s, known := value.Get()
	if !known {
		return nil
	}
	from, hasFrom := s.From.Get()
	return &site{frame: frameOf(s.Frame), From: opt.If(frameOf(from), hasFrom).Pointer()}
}

func frameOf(f sample.Frame) frame {
	return frame{File: f.File, Line: f.Line, Function: text(f.Function)}
}
