package group

import "github.com/ddptop/ddptop/internal/pytorch/launcher"

// engine returns the part of an inference engine, at or above p, that the server itself started. It is nil if p
// is no such part.
func (p *Process) engine() *Process {
	var top *Process
	for part := p; part != nil && launcher.IsEnginePart(part.Program); part = part.parent {
		top = part
	}
	return top
}

// markServerless marks the engines that have outlived their server, be they many workers or one lone core.
func (g *Grouping) markServerless(before *Grouping) {
	for _, l := range g.Launches {
		for _, r := range l.Ranks {
			l.Orphaned = l.Orphaned || r.Process.lostServer(before)
		}
	}
}

func (p *Process) lostServer(before *Grouping) bool {
	engine := p.engine()
	if engine == nil {
		return false
	}
	// A Python program that adopts an engine looks like its server. Only the change of parent tells.
	if old := before.Find(engine.ID()); old != nil && old.Parent != engine.Parent {
		return true
	}
	old := before.Find(p.ID())
	return engine.wasAdopted() || old != nil && old.rank != nil && old.rank.Launch.Orphaned
}
