package ddp

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// pairHostPIDs guesses which local process is behind each host pid, in a container whose driver does not
// translate them. Both namespaces number upward, so sorted lists pair up; the GPU that each rank is expected
// on is the cross-check, and picks ours from among other tenants'.
func (l *layout) pairHostPIDs(before *layout) {
	if !l.host.last.Host.InContainer {
		return
	}
	l.paired = map[holderKey]holderKey{}
	if before != nil {
		for hostKey, localKey := range before.paired {
			if local := l.find(before.byKey[localKey].id()); local != nil && l.byKey[hostKey] != nil {
				l.pair(l.byKey[hostKey], local)
			}
		}
	}
	// A sandbox such as gVisor puts every rank's memory on pid 1.
	foreign := filter(l.nodes, func(n *node) bool { return n.isUnseenHolder() && n.PID != 1 })
	local := filter(l.nodes, (*node).mayBeHiddenHolder)
	if len(foreign) == 0 || len(local) == 0 {
		return
	}
	expected := mapped(local, l.expectedGPU)
	byGPU := pairByGPU(foreign, expected)
	if len(foreign) == len(local) && slices.Contains(byGPU, nil) {
		byGPU = foreign
	} else if run := closestRun(foreign, expected); run != nil {
		byGPU = run
	}
	for i, n := range byGPU {
		if n != nil {
			l.pair(n, local[i])
		}
	}
}

func (l *layout) pair(foreign, local *node) {
	l.paired[foreign.key] = local.key
	local.rows, local.pidGuessed = foreign.rows, true
	foreign.rows, foreign.placed = nil, true
}

// mayBeHiddenHolder leaves out the workers and launchers that have the device open without a context.
func (n *node) mayBeHiddenHolder() bool {
	if !n.OpensGPU || n.holds() || !n.mayBeRank() {
		return false
	}
	forked := func(child, parent *node) bool {
		return slices.Equal(child.Args, parent.Args) && slices.Equal(child.identities, parent.identities)
	}
	if n.parent != nil && n.parent.OpensGPU && n.parent.mayBeRank() && forked(n, n.parent) {
		return false
	}
	spawned := filter(n.children, func(child *node) bool {
		return child.OpensGPU && child.mayBeRank() && launcher.IsSpawned(child.Program)
	})
	return len(spawned) < 2
}

func (l *layout) expectedGPU(n *node) opt.Value[int] {
	local := 0
	if len(n.identities) > 0 {
		local = n.identities[0].LocalRank.Or(n.identities[0].Rank.Or(0))
	} else if n.parent != nil && launcher.IsSpawned(n.Program) {
		local = slices.Index(filter(n.parent.children, func(c *node) bool { return c.mayBeRank() && launcher.IsSpawned(c.Program) }), n)
	}
	return n.predictedGPU(local, l.host.last.GPUs)
}

// pairByGPU returns, for each expected GPU, the one host pid that is fullest there, or nil.
func pairByGPU(foreign []*node, expected []opt.Value[int]) []*node {
	return mapped(expected, func(gpu opt.Value[int]) *node {
		there := filter(foreign, func(n *node) bool { return gpu == opt.Of(n.fullestGPU()) })
		if len(there) > 1 { // leave out bare contexts, such as those of workers
			there = filter(there, func(n *node) bool { return n.mostBytes() > contextCeilingBytes })
		}
		if len(there) != 1 || len(filter(expected, func(other opt.Value[int]) bool { return other == gpu })) > 1 {
			return nil
		}
		return there[0]
	})
}

// closestRun returns the neighbouring host pids that lie on the expected GPUs in order, the closest-knit if
// several do. One pid alone is no run.
func closestRun(foreign []*node, expected []opt.Value[int]) []*node {
	var best []*node
	spread := func(run []*node) int { return run[len(run)-1].PID - run[0].PID }
	for i := 0; len(expected) > 1 && i+len(expected) <= len(foreign); i++ {
		run := foreign[i : i+len(expected)]
		fits := slices.EqualFunc(run, expected, func(n *node, gpu opt.Value[int]) bool { return gpu == opt.Of(n.fullestGPU()) })
		if fits && (best == nil || spread(run) < spread(best)) {
			best = run
		}
	}
	return best
}
