package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// levels holds the last minutes of one rank's size, to find a step in.
type levels struct {
	recent []level          // the last JumpBaseline and JumpStays
	least  opt.Value[int64] // since the latest of those
}

// level is the least that a rank held during one jumpResolution.
type level struct {
	watched time.Duration
	bytes   int64
}

func (l *levels) add(size opt.Value[int64], at state.Moment) {
	if !size.Known() || at.Gap {
		*l = levels{recent: l.recent[:0]}
	}
	if bytes, known := size.Get(); known {
		l.least = opt.Of(min(bytes, l.least.Or(bytes)))
	}
}

func (l *levels) advance(at state.Moment) {
	if least, known := l.least.Get(); known {
		l.recent = append(l.recent, level{at.Watched, least})
		l.least = opt.Value[int64]{}
	}
	// Three levels are the least that can show a step, however far apart the samples are.
	for len(l.recent) > 3 && at.Watched-l.recent[0].watched > threshold.JumpBaseline+threshold.JumpStays {
		l.recent = slices.Delete(l.recent, 0, 1)
	}
}

// step compares the least of the last minute with the median of the time before.
func (l *levels) step(at state.Moment) (fromBytes, toBytes int64, ok bool) {
	split := slices.IndexFunc(l.recent, func(one level) bool { return at.Watched-one.watched < threshold.JumpStays }) - 1
	if split < 1 {
		return 0, 0, false
	}
	byBytes := func(a, b level) int { return cmp.Compare(a.bytes, b.bytes) }
	toBytes = slices.MinFunc(l.recent[split:], byBytes).bytes
	if toBytes-slices.MinFunc(l.recent[:split], byBytes).bytes < threshold.JumpFloorBytes {
		return toBytes, toBytes, true // the common case needs no median
	}
	before := slices.SortedFunc(slices.Values(l.recent[:split]), byBytes)
	return before[(len(before)-1)/2].bytes, toBytes, true
}

// reachedAt returns since when the rank has held this much.
func (l *levels) reachedAt(bytes int64) time.Duration {
	i := len(l.recent) - 1
	for i > 0 && l.recent[i-1].bytes >= bytes {
		i--
	}
	return l.recent[i].watched
}

func (l *levels) countSince(watched time.Duration) int {
	return len(l.recent) - slices.IndexFunc(l.recent, func(one level) bool { return one.watched >= watched })
}

// lastTwoAreBelow may be asked once step has found enough levels.
func (l *levels) lastTwoAreBelow(bytes int64) bool {
	last := len(l.recent) - 1
	return max(l.recent[last].bytes, l.recent[last-1].bytes) < bytes
}

func isJump(fromBytes, toBytes int64) bool {
	step := toBytes - fromBytes
	return step >= threshold.JumpFloorBytes && float64(step) >= threshold.JumpShare*float64(fromBytes)
}
