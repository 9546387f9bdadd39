package history

import (
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// stackReads takes each process's stacks from one writer at a time. That need not be the followed one, which the
// kernel may not allow to read them.
type stackReads struct {
	latest  map[int]takenRead // by pid
	waiting []sample.StackRead
}

type takenRead struct {
	from *writer
	at   time.Time
}

func (r *stackReads) take(from *writer, s sample.Sample) {
	if r.latest == nil {
		r.latest = map[int]takenRead{}
	}
	maps.DeleteFunc(r.latest, func(_ int, last takenRead) bool { return s.Time.Sub(last.at).Abs() > reserveLasts })
	for _, read := range s.Stacks {
		last, isRead := r.latest[read.PID]
		silence := read.At.Sub(last.at)
		givesWay := isRead && silence > 0 && (last.from.stream.ended() || from.seesMoreThan(last.from))
		if !isRead || last.from == from || silence > takeoverAfter || givesWay {
			r.latest[read.PID] = takenRead{from, read.At}
			r.waiting = append(r.waiting, read)
		}
	}
}

// handTo returns s with the reads that were taken since the Sample before, in place of its own.
func (r *stackReads) handTo(s sample.Sample) sample.Sample {
	if s.Err == "" {
		slices.SortStableFunc(r.waiting, sample.OldestReadFirst)
		s.Stacks = r.waiting
		s.UnreadStacks = list.Filter(s.UnreadStacks, func(one sample.UnreadStack) bool {
			last, isRead := r.latest[one.PID]
			return !isRead || last.from.stream.ended()
		})
	}
	r.waiting = nil
	return s
}
