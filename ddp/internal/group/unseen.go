package group

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// addUnseen groups the pids that name no process here: all those of a table, and those that a container
// or hidepid hides. One pid on several GPUs shows a stray in any namespace.
func (g *Grouping) addUnseen() {
	unseen := list.Filter(g.all, func(p *Process) bool { return !p.assigned && p.isUnseenHolder() })
	if g.origin == sample.FromGPULog {
		for _, p := range unseen {
			l := g.launch(fmt.Sprintf("run %d", p.contexts[0].logRun), launcher.Unknown, nil)
			l.addRank(p, launcher.Identity{Order: p.fullestGPU() + 1})
		}
		return
	}
	for _, linked := range linkByStrays(unseen) {
		for _, run := range splitLaunches(linked) {
			g.addTogether(run)
		}
	}
	if g.origin == sample.FromTable {
		unlinked := list.Filter(unseen, func(p *Process) bool { return !p.assigned })
		for _, alike := range lookAlikes(unlinked) {
			g.addTogether(alike).Assumed = true
		}
	}
}

func (g *Grouping) addTogether(ranks []*Process) *Launch {
	l := g.launch("pids "+keyOf(ranks[0]), launcher.Unknown, nil)
	for _, p := range ranks {
		l.addRank(p, launcher.Identity{})
	}
	return l
}

// linkByStrays returns the sets of same-named pids in which some keep a context on another's GPU.
func linkByStrays(holders []*Process) [][]*Process {
	setOf := map[*Process]int{}
	for i, p := range holders {
		setOf[p] = i
	}
	merge := func(into, from int) {
		for p, set := range setOf {
			if set == from {
				setOf[p] = into
			}
		}
	}
	for _, p := range holders {
		if len(p.contexts) < 2 {
			continue
		}
		for i := range p.contexts {
			for _, partner := range strayPartners(p, i, holders) {
				if setOf[p] != setOf[partner] {
					merge(setOf[p], setOf[partner])
				}
			}
		}
	}
	members := map[int][]*Process{}
	for _, p := range holders {
		members[setOf[p]] = append(members[setOf[p]], p)
	}
	var sets [][]*Process
	for _, p := range holders {
		set := members[setOf[p]]
		if len(set) > 1 && set[0] == p {
			sets = append(sets, set)
		}
	}
	return sets
}

// strayPartners returns, if p's nth largest context looks like a stray, the pids with a like stray on that GPU and
// the pid whose GPU it is. Strays of one job are equal to the MiB, which tells a large one from a split model.
func strayPartners(p *Process, nth int, holders []*Process) []*Process {
	row := &p.contexts[nth]
	distance := func(other *Process) int { return max(other.PID-p.PID, p.PID-other.PID) }
	var partners []*Process
	var victim *Process
	for _, other := range holders {
		at := slices.IndexFunc(other.contexts, func(r Row) bool { return r.sharesMemoryWith(row) })
		switch {
		case other == p || !p.hasSameNameAs(other) || at < 0:
		case len(other.contexts) > 1 && other.contexts[at].Bytes == row.Bytes && row.Bytes.Known():
			partners = append(partners, other)
		case at == 0 && (victim == nil || distance(other) < distance(victim)):
			victim = other
		}
	}
	isSmall := row.Bytes.Known() && !row.IsLarge()
	if !isSmall && (nth == 0 || len(partners) == 0) {
		return nil
	}
	if victim != nil && (len(partners) > 0 || distance(victim) <= threshold.TableSiblingPIDs) {
		partners = append(partners, victim)
	}
	return partners
}

// splitLaunches parts linked pids, which are in order, at each gap that is out of all proportion to the usual one:
// if it is wide, or if the pids after it start again on the same GPUs. One pid alone is no launch.
func splitLaunches(linked []*Process) [][]*Process {
	gaps := make([]int, len(linked)-1)
	for i := range gaps {
		gaps[i] = linked[i+1].PID - linked[i].PID
	}
	usual := list.LowerMedian(slices.Clone(gaps))
	var runs [][]*Process
	run := []*Process{linked[0]}
	for i, p := range linked[1:] {
		standsOut := gaps[i] > max(threshold.TableGapFactor*usual, threshold.TableGapFloorPIDs)
		spansGPUs := slices.ContainsFunc(run, func(other *Process) bool { return !p.sharesGPUWith(other) })
		startsAgain := spansGPUs && slices.ContainsFunc(run, p.sharesGPUWith)
		if standsOut && (startsAgain || gaps[i] > threshold.TableSiblingPIDs) {
			runs = append(runs, run)
			run = nil
		}
		run = append(run, p)
	}
	return list.Filter(append(runs, run), func(run []*Process) bool { return len(run) > 1 })
}

func (p *Process) sharesGPUWith(other *Process) bool { return p.fullestGPU() == other.fullestGPU() }

// hasSameNameAs compares whole paths, since each environment has a python of its own. nvidia-smi puts dots for the
// start of a long one.
func (p *Process) hasSameNameAs(other *Process) bool {
	abbreviates := func(short, long string) bool {
		end, isCut := strings.CutPrefix(short, "...")
		return isCut && strings.HasSuffix(long, end)
	}
	return p.Command == other.Command || abbreviates(p.Command, other.Command) || abbreviates(other.Command, p.Command)
}

// lookAlikes returns the runs of same-named pids that were started together, each on a GPU of its own.
func lookAlikes(holders []*Process) [][]*Process {
	var runs [][]*Process
	for _, p := range holders {
		if len(p.contexts) != 1 {
			continue
		}
		at := slices.IndexFunc(runs, p.continues)
		if at < 0 {
			runs = append(runs, []*Process{p})
		} else {
			runs[at] = append(runs[at], p)
		}
	}
	return list.Filter(runs, func(run []*Process) bool { return len(run) > 1 })
}

func (p *Process) continues(run []*Process) bool {
	last := run[len(run)-1]
	sharesGPU := slices.ContainsFunc(run, p.sharesGPUWith)
	return p.hasSameNameAs(last) && p.PID-last.PID <= threshold.TableLookAlikePIDs && !sharesGPU
}
