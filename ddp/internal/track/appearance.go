package track

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/site"
)

// appearance is memory that a process was first seen with in one look, and so took since the look before.
type appearance struct {
	pid      int
	from, to time.Time
	position state.Position
	// isContext is true of a new context, whose creation holds its line for some tenths of a second.
	isContext bool
	// result is nil until the stacks that follow it have had time to come.
	result *state.Appearance
}

type contextKey struct {
	holder group.Key
	slot   slot
}

// noteAppearances keeps the latest stacks, and notes the contexts that are new since the previous Sample. That is
// done for every holder, since a process is often known as a rank only by its first context.
func (h *host) noteAppearances(previous time.Time) {
	now := h.last.Time
	stale := 0
	for stale < len(h.recentReads) && now.Sub(h.recentReads[stale].At).Abs() > threshold.RecentReadsLast {
		stale++
	}
	h.recentReads = append(slices.Delete(h.recentReads, 0, stale), h.last.Stacks...)
	// A rank's first context shows as a stray only once it takes another GPU, and by then these reads may be gone.
	for _, a := range h.contexts {
		a.settle(h)
	}
	if !h.regrouped { // a new context changes the grouping
		return
	}
	before := h.contexts
	h.contexts = map[contextKey]*appearance{}
	for i := range h.holdings {
		held := &h.holdings[i]
		if held.Row == nil || !held.IsContext() {
			continue
		}
		key := contextKey{held.Holder, held.slot}
		known, isOld := before[key]
		if !isOld && before != nil && held.Holder > 0 {
			known = &appearance{pid: held.Holder.PID(), from: previous, to: now, isContext: true}
		}
		h.contexts[key] = known
	}
}

// appearanceOf returns nil for what was there before ddptop looked, and while it is too early to tell.
func (j *job) appearanceOf(h *host, a *appearance) *state.Appearance {
	if a == nil {
		return nil
	}
	if h.last.Time.Equal(a.to) {
		a.position = state.Position{Epoch: j.Epoch, Step: j.Step}
	}
	a.settle(h)
	return a.result
}

// settle gives it its result, once that is due. a may be nil.
func (a *appearance) settle(h *host) {
	if a == nil || a.result != nil || h.last.Time.Sub(a.to) < threshold.AppearanceWaits {
		return
	}
	a.result = a.locate(list.Filter(h.recentReads, func(read sample.StackRead) bool { return read.PID == a.pid }))
}

// locate gives a site only where the reads support it. A wrong line is worse than none.
func (a *appearance) locate(reads []sample.StackRead) *state.Appearance {
	found := &state.Appearance{At: a.to, Position: a.position}
	first, last := nearest(reads, a.readsFrom()), nearest(reads, a.to)
	if !a.isContext {
		last++
	}
	if first < 0 || last < first || last >= len(reads) {
		return found
	}
	around := reads[first : last+1]
	gap := a.longestGap(around)
	if a.isContext && gap <= threshold.ContextHoldsItsLine { // no read can have missed that line
		found.Sites = distinctSites(around)
	}
	if len(found.Sites) > 0 {
		found.Doing = agreedDoing(around)
		return found
	}
	// Otherwise a line that the reads share counts only if it is something new, and not the loop that the rank lives in.
	if a.isContext { // they must enclose the time in which it appeared, or its line may lie just outside them
		for first > 0 && reads[first].At.After(a.from) {
			first--
		}
		for last < len(reads)-1 && reads[last].At.Before(a.to) {
			last++
		}
		around = reads[first : last+1]
	}
	shared := sharedFrames(around)
	where, known := site.Of(shared)
	if known && len(around) > 1 && gap <= threshold.ReadsAgreeWithin && isNew(where.Frame, reads[:first]) {
		found.Sites = []state.Site{where}
		found.Doing = agreedDoing(around)
	}
	return found
}

// readsFrom is when the reads that count begin. An allocation takes no time, so what led to it is what goes on just
// afterwards. Between distant looks, that may be long before the look that shows it.
func (a *appearance) readsFrom() time.Time {
	if a.isContext {
		return a.from
	}
	return a.from.Add(min(a.to.Sub(a.from), threshold.ReadsAgreeWithin))
}

// nearest returns the index of the read that is closest in time, or -1.
func nearest(reads []sample.StackRead, to time.Time) int {
	best := -1
	for i, read := range reads {
		if best < 0 || read.At.Sub(to).Abs() < reads[best].At.Sub(to).Abs() {
			best = i
		}
	}
	return best
}

// longestGap is the longest time without a read, among the reads and from them to the looks on either side.
func (a *appearance) longestGap(reads []sample.StackRead) time.Duration {
	gap := a.to.Sub(reads[len(reads)-1].At).Abs()
	gap = max(gap, a.readsFrom().Sub(reads[0].At).Abs())
	for i, read := range reads[1:] {
		gap = max(gap, read.At.Sub(reads[i].At))
	}
	return gap
}

// distinctSites returns nil if there are too many to help, or if a read has none.
func distinctSites(reads []sample.StackRead) []state.Site {
	const maxCandidates = 2
	var sites []state.Site
	for _, read := range reads {
		where, known := site.Of(read.Stack.Frames)
		if !known {
			return nil
		}
		if !slices.Contains(sites, where) {
			sites = append(sites, where)
		}
	}
	if len(sites) > maxCandidates {
		return nil
	}
	return sites
}

func agreedDoing(reads []sample.StackRead) state.Doing {
	doing := site.Doing(reads[0].Stack.Frames)
	if slices.ContainsFunc(reads, func(read sample.StackRead) bool { return site.Doing(read.Stack.Frames) != doing }) {
		return state.DoingUnknown
	}
	return doing
}

// sharedFrames returns the outer frames that all the reads have in common.
func sharedFrames(reads []sample.StackRead) []sample.Frame {
	shared := reads[0].Stack.Frames
	for _, read := range reads[1:] {
		other := read.Stack.Frames
		same := 0
		for same < min(len(shared), len(other)) && shared[len(shared)-1-same] == other[len(other)-1-same] {
			same++
		}
		shared = shared[len(shared)-same:]
	}
	return shared
}

// isNew reports whether a frame is in none of the earlier reads, but for an unbroken run of them at their end.
func isNew(frame sample.Frame, earlier []sample.StackRead) bool {
	hasIt := func(read sample.StackRead) bool { return slices.Contains(read.Stack.Frames, frame) }
	for len(earlier) > 0 && hasIt(earlier[len(earlier)-1]) {
		earlier = earlier[:len(earlier)-1]
	}
	return len(earlier) >= threshold.NewAfterReads && !slices.ContainsFunc(earlier, hasIt)
}

// followRises notes where the rank was at each step of its memory that may turn out to be a jump.
func (r *rank) followRises(previousBytes opt.Value[int64], previous time.Time) {
	rose := previousBytes.Known() && r.SizeBytes.Or(0)-previousBytes.Or(0) >= threshold.JumpFloorBytes/2
	if rose && r.rise == nil && r.Program != nil && len(r.host.recentReads) > 0 {
		r.rise = &appearance{pid: r.Program.PID, from: previous, to: r.host.last.Time}
	}
	if found := r.job.appearanceOf(r.host, r.rise); found != nil {
		const maxRises = 16
		r.Rises = withLatest(r.Rises, found, maxRises)
		r.rise = nil
	}
}
