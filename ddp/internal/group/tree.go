package group

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Process is a process in one Grouping. A pid that the driver lists and that names no process here gets one too.
type Process struct {
	sample.Process
	Key Key
	// Command is its arguments, or else its name.
	Command string
	// PIDGuessed is true where its rows are those of a host pid that was paired with it.
	PIDGuessed bool

	parent   *Process
	children []*Process // in order of start

	identities []launcher.Identity
	role       state.Role
	starter    *launcher.Launcher // whose own process this is
	onlooker   bool               // has a GPU open only to watch it
	contexts   []Row              // the largest first
	rank       *Rank
	assigned   bool // to a launch, as a rank or a helper
}

// Seen is false for a pid that names no process on this host.
func (p *Process) Seen() bool { return p.Key > 0 }

// ID tells it from every other process, seen or not, in any Grouping of its host.
func (p *Process) ID() sample.ProcessID {
	return sample.ProcessID{PID: int(p.Key), StartTicks: p.StartTicks}
}

// IsUnderRun reports whether ddptop run started it, or one of its ancestors.
func (p *Process) IsUnderRun() bool {
	for above := range p.ancestors {
		if above.Name == launcher.Keeper {
			return true
		}
	}
	return false
}

func (p *Process) holds() bool { return len(p.contexts) > 0 }

// isUnseenHolder is true of a pid that names no process here, and is not known to have ended.
func (p *Process) isUnseenHolder() bool { return !p.Seen() && p.holds() && !p.contexts[0].Dead }

// maxBytes is what it holds on its fullest GPU, or 0.
func (p *Process) maxBytes() int64 {
	if !p.holds() {
		return 0
	}
	return p.contexts[0].Bytes.Or(0)
}

func (p *Process) holdsMoreThanAContext() bool { return p.holds() && p.contexts[0].IsLarge() }

func (p *Process) fullestGPU() int { return p.contexts[0].GPU }

// mayBeRank rules out the processes that are known to be something else.
func (p *Process) mayBeRank() bool {
	return p.Seen() && p.role == state.NoRole && p.starter == nil && (!p.onlooker || p.holds())
}

// isDedicatedStarter reports whether p, which may be nil, is a known launcher that serves one job.
func (p *Process) isDedicatedStarter() bool { return p != nil && p.starter != nil && !p.starter.Shared }

func (p *Process) isPython() bool { return p != nil && launcher.IsPython(p.Program) }

func (p *Process) hasSameArgsAs(other *Process) bool {
	return len(p.Args) > 0 && slices.Equal(p.Args, other.Args)
}

// ancestors yields the parent first. buildTree leaves no loop.
func (p *Process) ancestors(yield func(*Process) bool) {
	for above := p.parent; above != nil; above = above.parent {
		if !yield(above) {
			return
		}
	}
}

func (p *Process) descendsFrom(other *Process) bool {
	for above := range p.ancestors {
		if above == other {
			return true
		}
	}
	return false
}

// predictedGPU is where the rank with this local number is expected.
func (p *Process) predictedGPU(localRank int, gpus []sample.GPU) opt.Value[int] {
	if p.VarsAccess != sample.VarsRead {
		return opt.Value[int]{}
	}
	return launcher.PredictGPU(p.Vars, localRank, gpus)
}

func byStart(a, b *Process) int {
	return cmp.Or(cmp.Compare(a.StartTicks, b.StartTicks), cmp.Compare(a.PID, b.PID))
}

// tree holds a host's processes.
type tree struct {
	all   []*Process // in order of start
	byKey map[Key]*Process
}

func buildTree(processes []sample.Process, rows []Row) tree {
	t := tree{byKey: map[Key]*Process{}}
	for _, p := range processes {
		t.add(&Process{
			Process: p, Key: Key(p.PID), Command: cmp.Or(strings.Join(p.Args, " "), p.Name),
			identities: launcher.Identify(p.Program), role: launcher.HelperRole(p.Program), starter: launcher.Starter(p.Program),
			onlooker: launcher.IsMonitor(p.Program),
		})
	}
	for _, row := range rows {
		if !row.IsContext() {
			continue
		}
		if t.byKey[row.Holder] == nil {
			t.add(unseenHolder(row))
		}
		holder := t.byKey[row.Holder]
		holder.contexts = append(holder.contexts, row)
	}
	slices.SortFunc(t.all, byStart)
	for _, p := range t.all {
		slices.SortStableFunc(p.contexts, func(a, b Row) int { return cmp.Compare(b.Bytes.Or(0), a.Bytes.Or(0)) })
		t.linkToParent(p)
	}
	return t
}

func (t *tree) add(p *Process) {
	t.all = append(t.all, p)
	t.byKey[p.Key] = p
}

func unseenHolder(row Row) *Process {
	program := &sample.Program{ProcessID: sample.ProcessID{PID: row.PID}, UID: -1, VarsAccess: sample.VarsDenied}
	if row.Name != "" {
		program.Name = path.Base(row.Name)
		program.Args = []string{row.Name}
	}
	return &Process{Process: sample.Process{Program: program}, Key: row.Holder, Command: row.Name}
}

func (t *tree) linkToParent(p *Process) {
	parent := t.byKey[Key(p.Parent)]
	if !p.Seen() || parent == nil || !parent.Seen() {
		return
	}
	pidWasReused := parent.StartTicks > p.StartTicks
	if pidWasReused || parent == p || parent.descendsFrom(p) {
		return
	}
	p.parent = parent
	parent.children = append(parent.children, p)
	forkedFromLauncher := p.starter != nil && parent.starter != nil && p.hasSameArgsAs(parent)
	if forkedFromLauncher && (p.holds() || !p.starter.Elastic) { // to work, or to watch over one rank
		p.starter = nil
	}
}

// Holder returns the process that a row's Holder names, or nil.
func (t *tree) Holder(key Key) *Process { return t.byKey[key] }

// Find returns the process with this identity, if it still lives.
func (t *tree) Find(id sample.ProcessID) *Process {
	p := t.byKey[Key(id.PID)]
	if p == nil || p.ID() != id {
		return nil
	}
	return p
}
