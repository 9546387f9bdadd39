package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// takeoverAfter is how long a host's writer must be silent before another's Samples are used instead.
	takeoverAfter = 1500 * time.Millisecond
	// handoverAfter stands in for it once that writer's files have ended.
	handoverAfter = 500 * time.Millisecond
	// closeLooks is the most time between the looks of a writer that is preferred, as ddptop run is while a job starts.
	closeLooks = 400 * time.Millisecond
	// reserveLasts is how long a reserve's Sample holds good. It spans those of a thinned file.
	reserveLasts = 2 * thinWindow
)

// writers makes one run of Samples out of all that recorded a host. It follows one and keeps the others in
// reserve, so that nothing counts twice. A reserve adds only the processes that the followed one leaves out,
// as a recording of a single job does.
type writers struct {
	all      []*writer
	followed *writer
	// spareExits come from the reserves. One may have seen more of a log, and a repeat does no harm.
	spareExits []sample.Exit
	// ended keeps a reserve that lags from bringing a process back.
	ended  map[sample.ProcessID]time.Time
	stacks stackReads
}

type writer struct {
	stream *stream
	first  time.Time
	latest sample.Sample
	// repeating is true while the stream goes over a time that it has covered.
	repeating bool
	// looksClosely is true while its Samples are close enough to name the line that opens a context.
	looksClosely bool
}

// noteRepeat tells a second recording of the same time, joined to the first, from a clock that went back.
func (w *writer) noteRepeat(s sample.Sample) {
	if w.stream.decoder.Restarted && s.Host.BootID == w.latest.Host.BootID {
		w.repeating = !s.Time.Before(w.first) && !s.Time.After(w.latest.Time)
	}
	w.repeating = w.repeating && s.Time.Sub(w.latest.Time) < handoverAfter
}

func (w *writer) seesMoreThan(other *writer) bool { return w.looksClosely && !other.looksClosely }

// take returns false for a Sample whose time another writer covers.
func (h *writers) take(from *stream, s sample.Sample) (sample.Sample, bool) {
	at := slices.IndexFunc(h.all, func(w *writer) bool { return w.stream == from })
	if at < 0 {
		at = len(h.all)
		h.all = append(h.all, &writer{stream: from, first: s.Time})
	}
	w := h.all[at]
	w.noteRepeat(s)
	if w.repeating {
		return s, false
	}
	h.all = slices.DeleteFunc(h.all, func(w *writer) bool { return w.stream.ended() })
	if len(h.all) > 1 {
		h.noteEnded(w.latest, s)
	}
	w.looksClosely = s.Time.Sub(w.latest.Time) <= closeLooks
	w.latest = s
	h.stacks.take(w, s)
	if f := h.followed; f != nil && f != w && !w.seesMoreThan(f) {
		silence := s.Time.Sub(f.latest.Time)
		if silence < handoverAfter || silence < takeoverAfter && !f.stream.ended() {
			h.spareExits = append(h.spareExits, s.Exits...)
			return s, false
		}
	}
	s.Exits = slices.Concat(h.spareExits, s.Exits)
	h.followed = w
	h.spareExits = nil
	for _, other := range h.all {
		current := s.Time.Sub(other.latest.Time).Abs() < reserveLasts && other.latest.Host.BootID == s.Host.BootID
		if other != w && current && s.Err == "" {
			s = h.widened(s, other.latest)
			s.Outputs = withSpareOutputs(s.Outputs, other.latest.Outputs)
		}
	}
	return h.stacks.handTo(s), true
}

func (h *writers) noteEnded(before, now sample.Sample) {
	maps.DeleteFunc(h.ended, func(_ sample.ProcessID, at time.Time) bool { return now.Time.Sub(at).Abs() > reserveLasts })
	for _, p := range before.Processes {
		if now.Err == "" && !hasPID(now.Processes, p.PID) {
			h.ended[p.ProcessID] = now.Time
		}
	}
}

// widened returns s with the living processes that only the reserve has, with their rows and their limits on RAM.
func (h *writers) widened(s, reserve sample.Sample) sample.Sample {
	var more []sample.Process
	for _, p := range reserve.Processes {
		if _, ended := h.ended[p.ProcessID]; !ended && !hasPID(s.Processes, p.PID) {
			more = append(more, p)
		}
	}
	if more == nil {
		return s
	}
	s = withOwnGPUs(s)
	s.Processes = slices.Concat(s.Processes, more)
	slices.SortFunc(s.Processes, func(a, b sample.Process) int { return cmp.Compare(a.PID, b.PID) })
	isAdded := func(pid int) bool { return hasPID(more, pid) }
	s.Cgroups = slices.Concat(s.Cgroups, reserve.Cgroups.Narrow(isAdded))
	s.SharedMemory = slices.Concat(s.SharedMemory, reserve.SharedMemory.Narrow(isAdded))
	for _, g := range reserve.GPUs {
		rows := list.Filter(g.Rows, func(r sample.Row) bool { return isAdded(r.Owner) })
		at, found := slices.BinarySearchFunc(s.GPUs, g.Index, func(own sample.GPU, index int) int { return cmp.Compare(own.Index, index) })
		g.Rows = rows
		if found {
			s.GPUs[at].Rows = append(s.GPUs[at].Rows, rows...)
		} else {
			s.GPUs = slices.Insert(s.GPUs, at, g)
		}
	}
	return s
}

// withSpareOutputs adds those that only the reserve can read, as the job's owner or ddptop run can.
func withSpareOutputs(outputs, spare []sample.Output) []sample.Output {
	own := outputs
	for _, o := range spare {
		covers := func(read sample.Output) bool {
			return read.Source != "" && slices.ContainsFunc(o.PIDs, func(pid int) bool { return slices.Contains(read.PIDs, pid) })
		}
		if o.Source != "" && !slices.ContainsFunc(own, covers) {
			outputs = append(slices.Clip(outputs), o)
		}
	}
	return outputs
}

func hasPID(processes []sample.Process, pid int) bool {
	_, found := sample.FindProcess(processes, pid)
	return found
}
