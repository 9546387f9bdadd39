package screen

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// owner is whose a process is. Its name is empty if that cannot be seen.
type owner struct {
	name     string
	isViewer bool
}

func (sc *Scene) isViewer(host string, uid opt.Value[int]) bool {
	h := sc.Host(host)
	return h != nil && uid == opt.Of(h.ViewerUID)
}

func (sc *Scene) jobOwner(j *state.Job) owner {
	var host string
	if len(j.Ranks) > 0 {
		host = j.Ranks[0].Host
	} else if len(j.Helpers) > 0 {
		host = j.Helpers[0].Host
	}
	return owner{j.User, j.User != "" && sc.isViewer(host, j.UID)}
}

func (sc *Scene) processOwner(p *otherProcess) owner {
	if p.Program == nil || p.Program.User == "" {
		return owner{}
	}
	return owner{p.Program.User, sc.isViewer(p.host, opt.Of(p.Program.UID))}
}

// isShared reports whether the viewer has a job here, and somebody else too. Only then is there a need to tell them apart.
func (sc *Scene) isShared() bool {
	var viewers, others bool
	for i := range sc.Jobs {
		isViewer := sc.jobOwner(&sc.Jobs[i]).isViewer
		viewers = viewers || isViewer
		others = others || !isViewer
	}
	return viewers && others
}

func (sc *Scene) spellOwner(o owner) (draw.Style, string) {
	switch {
	case o.name == "":
		return draw.Muted, humanize.Unknown
	case !sc.shared || !o.isViewer:
		return draw.Plain, o.name
	case sc.width < narrowWidth:
		return draw.Accent, o.name
	}
	return draw.Accent, o.name + " (you)"
}

func (sc *Scene) ownerOf(held state.Holding) (user string, uid opt.Value[int]) {
	if held.Program != nil && held.Program.User != "" {
		return held.Program.User, opt.Of(held.Program.UID)
	}
	if j := sc.Job(held.JobID); j != nil {
		return j.User, j.UID
	}
	return "", uid
}
