package ddp

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// seatUnseen groups the pids that name no process here: all those of a table, and those that a container
// or hidepid hides. One pid on several GPUs shows a stray in any namespace.
func (l *layout) seatUnseen() {
	unseen := filter(l.nodes, func(n *node) bool { return !n.placed && n.isUnseenHolder() })
	if l.host.last.Origin == sample.FromGPULog {
		for _, n := range unseen {
			l.part(fmt.Sprintf("run %d", n.rows[0].run), launcher.Unknown, nil).seat(n, launcher.Identity{Order: n.fullestGPU() + 1})
		}
		return
	}
	for _, linked := range linkByStrays(unseen) {
		l.seatTogether(linked)
	}
	if l.host.last.Origin == sample.FromTable {
		for _, alike := range lookAlikes(filter(unseen, func(n *node) bool { return !n.placed })) {
			l.seatTogether(alike).loose = true
		}
	}
}

func (l *layout) seatTogether(nodes []*node) *part {
	p := l.part("pids "+leaderKey(nodes[0]), launcher.Unknown, nil)
	for _, n := range nodes {
		p.seat(n, launcher.Identity{})
	}
	return p
}

// linkByStrays returns the sets of same-named pids in which some keep a context on another's GPU.
func linkByStrays(nodes []*node) [][]*node {
	set := map[*node]*[]*node{}
	for _, n := range nodes {
		set[n] = &[]*node{n}
	}
	link := func(a, b *node) {
		if into, from := set[a], set[b]; into != from {
			*into = append(*into, *from...)
			for _, n := range *from {
				set[n] = into
			}
		}
	}
	for _, n := range filter(nodes, func(n *node) bool { return len(n.rows) > 1 }) {
		for i, row := range n.rows {
			for _, other := range strayPartners(n, row, i > 0, nodes) {
				link(n, other)
			}
		}
	}
	var sets [][]*node
	for _, n := range nodes {
		if members := *set[n]; len(members) > 1 && n == slices.MinFunc(members, byStart) {
			sets = append(sets, slices.SortedFunc(slices.Values(members), byStart))
		}
	}
	return sets
}

// strayPartners returns, if n's row looks like a stray, the pids with a like stray on that GPU and the pid
// whose GPU it is. Strays of one job are equal to the MiB, which tells a large one from a split model.
func strayPartners(n *node, row holding, lesser bool, nodes []*node) []*node {
	var partners []*node
	var victim *node
	distance := func(other *node) int { return max(other.PID-n.PID, n.PID-other.PID) }
	for _, other := range nodes {
		at := slices.IndexFunc(other.rows, func(r holding) bool { return r.slot == row.slot })
		switch {
		case other == n || other.Name != n.Name || at < 0:
		case len(other.rows) > 1 && other.rows[at].Bytes == row.Bytes && row.Bytes.Known():
			partners = append(partners, other)
		case at == 0 && (victim == nil || distance(other) < distance(victim)):
			victim = other
		}
	}
	small := row.Bytes.Or(contextCeilingBytes+1) <= contextCeilingBytes
	if !small && (!lesser || len(partners) == 0) {
		return nil
	}
	if victim != nil && (len(partners) > 0 || distance(victim) <= tableSiblingPIDs) {
		partners = append(partners, victim)
	}
	return partners
}

// lookAlikes returns the runs of same-named pids that were started together, each on a GPU of its own.
func lookAlikes(nodes []*node) [][]*node {
	var runs [][]*node
	for _, n := range filter(nodes, func(n *node) bool { return len(n.rows) == 1 }) {
		at := slices.IndexFunc(runs, func(run []*node) bool {
			last := run[len(run)-1]
			return last.Name == n.Name && n.PID-last.PID <= tableLookAlikePIDs &&
				!slices.ContainsFunc(run, func(other *node) bool { return other.fullestGPU() == n.fullestGPU() })
		})
		if at < 0 {
			at, runs = len(runs), append(runs, nil)
		}
		runs[at] = append(runs[at], n)
	}
	return filter(runs, func(run []*node) bool { return len(run) > 1 })
}
