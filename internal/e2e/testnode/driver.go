package testnode

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// GPU is one card of the stand-in.
type GPU struct {
	Name        string
	TotalMiB    int // 0 for unified memory, which has no total
	UnlistedMiB int // used, but by no row
	UtilPercent int
	Watts       int
	SMClockMHz  int // 0 for a card that does not tell
	State       State
	ECCErrors   int // uncorrected
	Reasons     int // NVML's bit set of why the clock is low
	Xid         int // reported once, each time it changes
	Instances   int // MIG slices of equal size, numbered from 1; at most 4
	Error       int // NVML's code, which every call on its handle returns
	Links       Links
}

// Links is how a card is joined to its host and its peers. The zero value is generation 5 x16, and nothing else told.
type Links struct {
	PCIeGeneration, PCIeWidth int // at present; 0 for the most
	NVLinks, NVLinksDown      int
	FarEnd                    FarEnd
	// Traffic is in MB/s each way. A card with none has no such counters.
	PCIeMBps, NVLinkMBps int
	WidePCIeCounters     bool // of 64 bits, not 32
	NVLink5              bool // it has only the counters for each link
	FieldError           int  // NVML's code for each field
	Blocked              bool // calls for NVLinks and fields block until this changes
}

func (l Links) String() string {
	return fmt.Sprintf("gen=%d width=%d nvlinks=%d down=%d pcie=%d nvlink=%d wide=%t nvlink5=%t field=%d blocked=%t end=%d",
		cmp.Or(l.PCIeGeneration, 5), cmp.Or(l.PCIeWidth, 16), l.NVLinks, l.NVLinksDown, l.PCIeMBps, l.NVLinkMBps,
		l.WidePCIeCounters, l.NVLink5, l.FieldError, l.Blocked, l.FarEnd)
}

// FarEnd is where a card's NVLinks go.
type FarEnd int

// The far ends.
const (
	Switch    FarEnd = iota
	Neighbour        // GPU 0 is joined to 1, 2 to 3, and so on
	Untold
)

// State is how a GPU misbehaves.
type State string

// The states of a GPU.
const (
	Healthy State = ""
	Lost    State = "lost"    // every call fails
	Hung    State = "hung"    // every call blocks until the state changes
	Denied  State = "denied"  // the user may not open it
	Gone    State = "gone"    // it is not counted, and the cards after it move up
	Growing State = "growing" // the process list is longer each time it is asked for again
	Endless State = "endless" // no buffer is ever large enough for the process list
)

// ReservedMiB is the part of each card that the stand-in counts as neither used nor free.
const ReservedMiB = 480

// Row is an entry of a GPU's process lists. GPU is the card's position among those that are not Gone.
type Row struct {
	GPU, PID  int
	MiB       int  // -1 for "not available"
	List      byte // 'C' compute, which is the default; 'G' graphics; 'M' MPS client
	SMPercent int
	Instance  int
}

// Hold sets what a pid holds on a GPU.
func (n *Node) Hold(pid, gpu, mib int) {
	n.Rows = slices.DeleteFunc(n.Rows, func(r Row) bool { return r.PID == pid && r.GPU == gpu })
	n.Rows = append(n.Rows, Row{GPU: gpu, PID: pid, MiB: mib, SMPercent: 97})
}

// Place puts the first rank on GPU 0, the next on GPU 1 and so on. The last size serves for all further ranks.
func (n *Node) Place(ranks []*Proc, mib ...int) {
	for i, rank := range ranks {
		n.Hold(rank.PID, i, mib[min(i, len(mib)-1)])
	}
}

// Leak gives each rank but the first a context of 520 MiB on GPU 0.
func (n *Node) Leak(ranks []*Proc) {
	for _, rank := range ranks[1:] {
		n.Hold(rank.PID, 0, 520)
	}
}

// Publish makes a running ddptop see the Node's fields as they are now. Starting one publishes them too.
func (n *Node) Publish() {
	n.t.Helper()
	var state strings.Builder
	fmt.Fprintf(&state, "driver %s\ninit %d\ndelay %d\nloads %d\n", n.Driver, n.InitCode, n.CallMillis, n.Reloads)
	for id, g := range n.GPUs {
		if g.State == Gone {
			continue
		}
		fmt.Fprintf(&state, "gpu id=%d error=%d total=%d extra=%d util=%d watts=%d clock=%d ecc=%d reasons=%d xid=%d mig=%d %v state=%s name=%s\n",
			id, g.Error, g.TotalMiB, g.UnlistedMiB, g.UtilPercent, g.Watts, g.SMClockMHz, g.ECCErrors, g.Reasons, g.Xid, g.Instances, g.Links, cmp.Or(g.State, "ok"), g.Name)
	}
	for _, r := range n.Rows {
		fmt.Fprintf(&state, "proc gpu=%d pid=%d mib=%d sm=%d instance=%d type=%c\n", r.GPU, r.PID, r.MiB, r.SMPercent, r.Instance, cmp.Or(r.List, 'C'))
	}
	// The library notices a new inode or time. Each state keeps its own file, so that no inode comes twice.
	must(n.t, os.WriteFile(n.newPath("state"), []byte(state.String()), 0o644))
	next := filepath.Join(n.Dir, "next")
	must(n.t, os.Symlink(fmt.Sprint("state", n.files), next))
	must(n.t, os.Rename(next, filepath.Join(n.Dir, "state")))
}

// ListCalls counts the process lists that have been asked for. On a real driver each takes the global lock.
func (n *Node) ListCalls() int { return n.countCalls(".") }

// LinkCalls counts the calls for NVLinks and fields that have begun.
func (n *Node) LinkCalls() int { return n.countCalls("l") }

func (n *Node) countCalls(mark string) int {
	calls, _ := os.ReadFile(filepath.Join(n.Dir, "calls"))
	return strings.Count(string(calls), mark)
}
