package group

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// pairHostPIDs guesses which local process is behind each host pid, in a container whose driver does not
// translate them. Both namespaces number upward, so sorted lists pair up; the GPU that each rank is expected
// on is the cross-check, and picks ours from among other tenants'.
func (g *Grouping) pairHostPIDs(before *Grouping) {
	if !g.host.InContainer {
		return
	}
	g.paired = map[Key]Key{}
	for hostKey, localKey := range before.paired {
		local := g.Find(before.byKey[localKey].ID())
		if local != nil && g.byKey[hostKey] != nil {
			g.pair(g.byKey[hostKey], local)
		}
	}
	// Ranks choose first, and nobody else while one of theirs may be among the host pids that are left.
	ranks, others := g.hiddenHolders()
	if g.pairAll(ranks) < len(ranks) {
		return
	}
	g.pairAll(list.Filter(others, (*Process).mayBeLoneTrainer))
	if len(g.paired) == 0 {
		g.pairAll(others)
	}
}

// pairAll pairs these with the host pids that are left, and returns how many found one.
func (g *Grouping) pairAll(local []*Process) (paired int) {
	// A sandbox such as gVisor puts every rank's memory on pid 1.
	foreign := list.Filter(g.all, func(p *Process) bool { return p.isUnseenHolder() && p.PID != 1 })
	for i, match := range matchHostPIDs(foreign, list.Map(local, g.expectedGPU)) {
		if match != nil {
			g.pair(match, local[i])
			paired++
		}
	}
	return paired
}

// matchHostPIDs returns, for each expected GPU, the host pid that belongs there, or nil.
func matchHostPIDs(foreign []*Process, expected []opt.Value[int]) []*Process {
	byGPU := matchByGPU(foreign, expected)
	if len(foreign) == len(expected) && slices.Contains(byGPU, nil) {
		return foreign
	}
	if run := closestRun(foreign, expected); run != nil {
		return run
	}
	return byGPU
}

func (g *Grouping) pair(foreign, local *Process) {
	g.paired[foreign.Key] = local.Key
	local.contexts = foreign.contexts
	local.PIDGuessed = true
	foreign.contexts = nil
	foreign.assigned = true
}

func (g *Grouping) expectedGPU(p *Process) opt.Value[int] {
	local := 0
	if len(p.identities) > 0 {
		local = p.declaredLocal()
	} else if p.parent != nil && launcher.IsSpawned(p.Program) {
		local = slices.Index(p.parent.spawnedChildren(), p)
	}
	return p.predictedGPU(local, g.gpus)
}

// matchByGPU returns, for each expected GPU, the one host pid that is fullest there, or nil.
func matchByGPU(foreign []*Process, expected []opt.Value[int]) []*Process {
	return list.Map(expected, func(gpu opt.Value[int]) *Process {
		there := list.Filter(foreign, func(p *Process) bool { return gpu == opt.Of(p.fullestGPU()) })
		if len(there) > 1 { // leave out bare contexts, such as those of workers
			there = list.Filter(there, (*Process).holdsMoreThanAContext)
		}
		claims := list.Filter(expected, func(other opt.Value[int]) bool { return other == gpu })
		if len(there) != 1 || len(claims) > 1 {
			return nil
		}
		return there[0]
	})
}

// closestRun returns the neighbouring host pids that lie on the expected GPUs in order, the closest-knit if
// several do. One pid alone is no run.
func closestRun(foreign []*Process, expected []opt.Value[int]) []*Process {
	if len(expected) < 2 {
		return nil
	}
	spread := func(run []*Process) int { return run[len(run)-1].PID - run[0].PID }
	isOn := func(p *Process, gpu opt.Value[int]) bool { return gpu == opt.Of(p.fullestGPU()) }
	var best []*Process
	for i := 0; i+len(expected) <= len(foreign); i++ {
		run := foreign[i : i+len(expected)]
		if slices.EqualFunc(run, expected, isOn) && (best == nil || spread(run) < spread(best)) {
			best = run
		}
	}
	return best
}
