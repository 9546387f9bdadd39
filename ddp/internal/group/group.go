// Package group sorts the processes of one Sample into launches and ranks. It keeps nothing: what it needs of
// the past comes with the previous Layout.
//
// It works in passes, from the surest evidence to the weakest, and each pass sees only what the earlier ones
// left. Take this host, where * marks a process that holds GPU memory:
//
//	10 torchrun
//	   11 bash run.sh         RANK=0
//	      12 python *         RANK=0
//	         13 pt_data_worker  RANK=0
//	   14 python *            RANK=1
//	20 python sweep.py
//	   21 python --multiprocessing-fork *
//	   22 python --multiprocessing-fork *
//	30 python notebook *
//
// and 40 *, a pid that the driver lists and /proc does not have.
//
//  1. pairHostPIDs: in a container, 40 might be the host's name for one of ours. Here it is not.
//  2. keepSurvivors: had a launch lost a member since the last look, the rest would keep their numbers.
//  3. addDeclared: 11 to 14 all declare a rank. Of each line of them the topmost holder is the rank, so 12
//     and 14 become ranks 0 and 1 of the launch that 10 leads.
//  4. addSiblings: 21 and 22 declare nothing, but one parent spawned both and both hold memory. They are a launch.
//  5. addUnderStarters: had the variables of 12 and 14 been unreadable, being under torchrun would have done.
//  6. addUnseen: pids such as 40 are linked to each other by their strays. It has none.
//  7. dropUnconvincing undoes launches that use no GPU, and the rest are numbered: 21 and 22 by order of start.
//  8. findRemnants: had 40 died and left workers that keep its memory, they would join its launch.
//  9. addHelpers: 13 works for rank 0, and 10 and 11 launch the job.
//  10. addLone: 30 and 40 are each a launch of one.
//  11. markServerless: had 30 been a vLLM engine that init has adopted, its launch would be orphaned.
package group

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Layout is what grouping makes of one Sample.
type Layout struct {
	// Grouping is shared with the previous Layout for as long as nothing changes that it depends on.
	*Grouping
	// Rows has each of the driver's rows once, in the order of the GPUs.
	Rows []Row

	processes []sample.Process
	logRuns   logRuns
}

// Grouping is one host's processes, sorted into launches.
type Grouping struct {
	tree
	Launches []*Launch

	host   sample.Host
	origin sample.Origin
	gpus   []sample.GPU
	// paired maps a pid of the host's namespace to the local process that is guessed to be behind it.
	paired map[Key]Key
}

// Host groups a Sample. The previous Layout is that of the same host, or the zero Layout.
func Host(s *sample.Sample, previous Layout) Layout {
	if previous.Grouping != nil && previous.host.BootID != s.Host.BootID {
		previous = Layout{}
	}
	layout := Layout{Grouping: previous.Grouping, processes: s.Processes}
	if s.Origin == sample.FromGPULog {
		layout.logRuns = previous.logRuns.next(s)
		layout.Rows = layout.logRuns.rows()
	} else {
		layout.Rows = rowsOf(s.GPUs)
	}
	if previous.Grouping == nil || !sameShape(layout, previous) {
		layout.Grouping = regroup(s, layout.Rows, previous.Grouping)
	}
	for i := range layout.Rows {
		row := &layout.Rows[i]
		if local, paired := layout.paired[row.listedAs]; paired {
			row.Holder = local
		}
	}
	return layout
}

// sameShape reports whether two Layouts agree in all that grouping depends on, as nearly all neighbours do.
func sameShape(a, b Layout) bool {
	sameProcess := func(a, b sample.Process) bool {
		return a.Program == b.Program && a.Parent == b.Parent && a.Children == b.Children
	}
	sameRow := func(a, b Row) bool {
		return a.GPU == b.GPU && a.listedAs == b.listedAs && a.logRun == b.logRun &&
			a.IsContext() == b.IsContext() && a.IsLarge() == b.IsLarge()
	}
	return slices.EqualFunc(a.processes, b.processes, sameProcess) && slices.EqualFunc(a.Rows, b.Rows, sameRow)
}

func regroup(s *sample.Sample, rows []Row, before *Grouping) *Grouping {
	if before == nil {
		before = &Grouping{}
	}
	g := &Grouping{tree: buildTree(s.Processes, rows), host: s.Host, origin: s.Origin, gpus: s.GPUs}
	g.pairHostPIDs(before)
	g.keepSurvivors(before)
	g.addDeclared()
	g.addSiblings()
	g.addUnderStarters()
	g.addUnseen()
	g.dropUnconvincing(before)
	for _, l := range g.Launches {
		l.number()
	}
	g.findRemnants(before)
	g.addHelpers()
	g.addLone(before)
	g.markServerless(before)
	for _, l := range g.Launches {
		for _, r := range l.Ranks {
			r.PredictedGPU = r.Process.predictedGPU(r.Local, g.gpus)
		}
	}
	return g
}

// PairsHostPIDs reports whether some processes were matched with the driver's pids by a guess.
func (g *Grouping) PairsHostPIDs() bool { return len(g.paired) > 0 }

// HasUnseenHolders reports whether a living holder's pid names no process here.
func (g *Grouping) HasUnseenHolders() bool {
	return slices.ContainsFunc(g.all, (*Process).isUnseenHolder)
}

// GuessesRanks reports whether some rank's number is a guess because of this access to its variables.
func (g *Grouping) GuessesRanks(access sample.VarsAccess) bool {
	return slices.ContainsFunc(g.all, func(p *Process) bool {
		return p.Seen() && p.rank != nil && p.rank.Inferred && p.VarsAccess == access && !p.rank.Launch.Launcher.Serves
	})
}
