package ddp

import (
	"cmp"
	"path"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// node is a process in one grouping of a host. A pid that names no process there gets a node too.
type node struct {
	sample.Process
	key      holderKey
	parent   *node
	children []*node // in order of start

	identities []launcher.Identity
	role       state.Role
	starter    *launcher.Launcher
	rows       []holding // those that count, the largest first
	pidGuessed bool
	seat       *seat
	placed     bool // it is in a part, as a rank or a helper
}

// seen is false for a pid that names no process on this host.
func (n *node) seen() bool { return n.key > 0 }

func (n *node) id() sample.ProcessID {
	return sample.ProcessID{PID: int(n.key), StartTicks: n.StartTicks}
}

func (n *node) holds() bool { return len(n.rows) > 0 }

// isUnseenHolder is true of a pid that names no process here, and is not known to have ended.
func (n *node) isUnseenHolder() bool { return !n.seen() && n.holds() && !n.rows[0].Dead }

// mostBytes is what it holds on its fullest GPU, or 0.
func (n *node) mostBytes() int64 {
	if !n.holds() {
		return 0
	}
	return n.rows[0].Bytes.Or(0)
}

// mayBeRank rules out the processes that are known to be something else.
func (n *node) mayBeRank() bool { return n.seen() && n.role == state.NoRole && n.starter == nil }

// isDedicatedStarter reports whether n, which may be nil, is a known launcher that serves one job.
func (n *node) isDedicatedStarter() bool { return n != nil && n.starter != nil && !n.starter.Shared }

// ancestors yields the parent first. buildTree leaves no loop.
func (n *node) ancestors(yield func(*node) bool) {
	for above := n.parent; above != nil && yield(above); {
		above = above.parent
	}
}

func (n *node) descendsFrom(other *node) bool {
	for above := range n.ancestors {
		if above == other {
			return true
		}
	}
	return false
}

func (n *node) addRow(row holding) {
	n.rows = append(n.rows, row)
	slices.SortStableFunc(n.rows, func(a, b holding) int { return cmp.Compare(b.Bytes.Or(0), a.Bytes.Or(0)) })
}

func (n *node) fullestGPU() int { return n.rows[0].slot.card.Index }

func byStart(a, b *node) int {
	return cmp.Or(cmp.Compare(a.StartTicks, b.StartTicks), cmp.Compare(a.PID, b.PID))
}

// tree holds a host's processes.
type tree struct {
	nodes []*node // in order of start
	byKey map[holderKey]*node
}

func buildTree(h *host) tree {
	t := tree{byKey: map[holderKey]*node{}}
	add := func(n *node) *node {
		t.nodes, t.byKey[n.key] = append(t.nodes, n), n
		return n
	}
	for _, p := range h.last.Processes {
		add(&node{
			Process: p, key: holderKey(p.PID),
			identities: launcher.Identify(p.Program), role: launcher.HelperRole(p.Program), starter: launcher.Starter(p.Program),
		})
	}
	for held := range h.holdings {
		if !held.counts() {
			continue
		}
		n := t.byKey[held.holder]
		if n == nil {
			program := &sample.Program{ProcessID: sample.ProcessID{PID: held.PID}, UID: -1, VarsAccess: sample.VarsDenied}
			if held.Name != "" {
				program.Name, program.Args = path.Base(held.Name), []string{held.Name}
			}
			n = add(&node{Process: sample.Process{Program: program}, key: held.holder})
		}
		n.addRow(*held)
	}
	slices.SortFunc(t.nodes, byStart)
	for _, n := range t.nodes {
		parent := t.byKey[holderKey(n.Parent)]
		if !n.seen() || parent == nil || !parent.seen() || parent.StartTicks > n.StartTicks || parent == n || parent.descendsFrom(n) {
			continue
		}
		n.parent, parent.children = parent, append(parent.children, n)
		if n.starter != nil && parent.starter != nil && slices.Equal(n.Args, parent.Args) && (n.holds() || !n.starter.Elastic) {
			n.starter = nil // forked from a launcher, to work or to watch over one rank
		}
	}
	return t
}

// find returns the process with this identity, if it still lives.
func (t tree) find(id sample.ProcessID) *node {
	if n := t.byKey[holderKey(id.PID)]; n != nil && n.id() == id {
		return n
	}
	return nil
}

// predictedGPU is where the rank with this local number is expected.
func (n *node) predictedGPU(localRank int, gpus []sample.GPU) opt.Value[int] {
	if n.VarsAccess != sample.VarsRead {
		return opt.Value[int]{}
	}
	return launcher.PredictGPU(n.Vars, localRank, gpus)
}

func filter[T any](items []T, passes func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if passes(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
