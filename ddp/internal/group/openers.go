package group

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// hiddenHolders returns the processes that have the device open and may be behind a host pid: those that a
// launcher started, and the others. What a rank started, or merely has its variables, is neither.
func (g *Grouping) hiddenHolders() (ranks, others []*Process) {
	var earlier []*Process // the ranks so far, paired or not
	for _, p := range g.all {
		switch {
		case p.holds() && p.mayBeRank() && p.looksLaunched():
			earlier = append(earlier, p)
		case !p.mayBeHiddenHolder() || slices.ContainsFunc(earlier, p.worksFor):
		case slices.ContainsFunc(earlier, p.echoes):
			p.onlooker = true
		case p.looksLaunched():
			earlier = append(earlier, p)
			ranks = append(ranks, p)
		default:
			others = append(others, p)
		}
	}
	return ranks, others
}

// mayBeHiddenHolder leaves out the workers and launchers that have the device open without a context.
func (p *Process) mayBeHiddenHolder() bool {
	if !p.OpensGPU || p.holds() || !p.mayBeRank() {
		return false
	}
	parent := p.parent
	isFork := parent != nil && p.hasSameArgsAs(parent) && slices.Equal(p.identities, parent.identities)
	if isFork && parent.OpensGPU && parent.mayBeRank() {
		return false
	}
	if slices.ContainsFunc(p.children, func(child *Process) bool { return launcher.IsEnginePart(child.Program) }) {
		return false // a server, or an engine core that has workers
	}
	spawnedOpeners := list.Filter(p.spawnedChildren(), func(child *Process) bool { return child.OpensGPU })
	return len(spawnedOpeners) < 2
}

func (p *Process) spawnedChildren() []*Process {
	return list.Filter(p.children, func(child *Process) bool { return child.mayBeRank() && launcher.IsSpawned(child.Program) })
}

// looksLaunched reports whether p's variables, title or place in the tree make it one of a job's ranks.
func (p *Process) looksLaunched() bool {
	if len(p.identities) > 0 || slices.ContainsFunc(p.children, p.startedAsPeer) {
		return true
	}
	for above := range p.ancestors {
		if above.isDedicatedStarter() && !above.starter.Serves {
			return true
		}
	}
	if p.parent == nil {
		return false
	}
	isTwin := func(sibling *Process) bool { return sibling != p && sibling.OpensGPU && p.startedWith(sibling) }
	return p.parent.startedAsPeer(p) || slices.ContainsFunc(p.parent.children, isTwin)
}

// startedAsPeer reports whether p may be a rank 0 that started this child as another rank, as Lightning does.
func (p *Process) startedAsPeer(child *Process) bool {
	if !p.OpensGPU || !child.OpensGPU || !p.isPython() {
		return false
	}
	if len(child.identities) == 0 {
		return launcher.Reruns(child.Program, p.Program) && !child.hasSameArgsAs(p)
	}
	isFirst := func(sibling *Process) bool {
		return len(sibling.identities) > 0 && !p.declares(sibling.identities[0]) && sibling.declaredLocal() == 0
	}
	return !p.declares(child.identities[0]) && !slices.ContainsFunc(p.children, isFirst)
}

// declaredLocal is the local rank that p's innermost identity suggests.
func (p *Process) declaredLocal() int {
	return p.identities[0].LocalRank.Or(p.identities[0].Rank.Or(0))
}

// startedWith reports whether one parent spawned or forked both.
func (p *Process) startedWith(other *Process) bool {
	if p.parent == nil || p.parent != other.parent {
		return false
	}
	bothSpawned := launcher.IsSpawned(p.Program) && launcher.IsSpawned(other.Program)
	return bothSpawned || p.hasSameArgsAs(p.parent) && other.hasSameArgsAs(p.parent)
}

// worksFor reports whether p runs below a rank, and is no rank of its own.
func (p *Process) worksFor(rank *Process) bool {
	declaresAnother := len(p.identities) > 0 && p.identities[0].Numbered() && !rank.declares(p.identities[0])
	return p.descendsFrom(rank) && !declaresAnother && !rank.startedAsPeer(p)
}

// echoes reports whether p only repeats an earlier rank's variables, as all that runs in a Kubeflow pod does.
func (p *Process) echoes(rank *Process) bool {
	if len(p.identities) == 0 || p.startedWith(rank) {
		return false
	}
	id := p.identities[0]
	return !id.Launcher.Elastic && id.JobKey != "" && id.WorldSize.Or(0) > 1 && rank.declares(id)
}

// mayBeLoneTrainer is true of a Python program that no other such opener started.
func (p *Process) mayBeLoneTrainer() bool {
	for above := range p.ancestors {
		if above.isPython() && (above.holds() || above.mayBeHiddenHolder()) {
			return false
		}
	}
	return p.isPython()
}
